"""Choosing a search service, and trying one."""

import asyncio
from typing import cast

from bot.cli.setup.asking import Rejected, checked
from bot.cli.setup.session import Session
from bot.net.search import SearchError, search
from bot.settings import values
from bot.settings.search import LIST_PRICES, Engine, SearchService

SEARCH, SEARCH_URL, SEARCH_KEY = "TIDINGS_SEARCH", "TIDINGS_SEARCH_URL", "TIDINGS_SEARCH_KEY"
ENGINES = {
    "off": "No web search",
    "searxng": "SearXNG, on a server of your own (free)",
    "brave": "Brave Search (needs a key; about $0.005 a search)",
    "tavily": "Tavily (needs a key; about $0.008 a search)",
    "ddgs": "ddgs (free and keyless; it scrapes public search engines, which may block it)",
}


def ask_search(session: Session) -> None:
    def choose() -> None:
        names, now = list(ENGINES), session.settings.search or "off"
        chosen = session.ask.choose("Which search", list(ENGINES.values()), names.index(now))
        set_search(session, names[chosen], None)

    session.ask.until_accepted(choose, optional=True)


def set_search(session: Session, engine: str, url: str | None) -> None:
    """Try it, and only then save it."""
    if engine not in ENGINES:
        raise Rejected(f"--search must be one of {', '.join(ENGINES)}.")
    if engine == "off":
        session.save(dict.fromkeys((SEARCH, SEARCH_URL, SEARCH_KEY)))
        return
    places = session.places
    # An address or a key that was saved for another engine must not be sent to this one.
    known = places.values() if session.settings.search == engine else places.overrides()
    url = url or known.get(SEARCH_URL)
    if engine == "searxng" and not session.ask.scripted:
        url = session.ask.text("Its address", url or "")
    key = known.get(SEARCH_KEY)
    if engine in LIST_PRICES:
        key = session.secret("API key", SEARCH_KEY, known=known)
    service = SearchService(
        cast(Engine, engine), url and checked("The address", values.url, url), key
    )
    if problem := service.problem or asyncio.run(problem_of(service)):
        raise Rejected(problem)
    session.save({SEARCH: engine, SEARCH_URL: url, SEARCH_KEY: key})
    session.ask.say(f"{engine} answers.")


async def problem_of(service: SearchService) -> str | None:
    try:
        await search(service.engine, service.url, service.key, "weather")
    except SearchError as error:
        return str(error)
    return None
