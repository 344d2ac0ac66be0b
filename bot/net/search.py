"""Searching the web through the owner's choice of service."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from bot.net.fetch import FetchError, exchange
from bot.text.html import plain_text
from bot.text.markdown import shorten
from bot.text.storable import storable

MOST_RESULTS = 8
MOST_BYTES = 2 * 2**20
SECONDS = 20
LONGEST_URL = 500
BAD_KEY = "The search service refused the key, so check TIDINGS_SEARCH_KEY."
NO_CREDIT = "The search service's plan or credit is used up."
REFUSALS = {
    **dict.fromkeys((401, 403, 422), BAD_KEY),
    **dict.fromkeys((402, 432, 433), NO_CREDIT),
    429: "The search service is getting too many requests, so try again in a minute.",
}


class SearchError(Exception):
    """One sentence that quotes neither the key nor the server."""


@dataclass(frozen=True)
class Result:
    title: str
    url: str
    snippet: str


async def search(engine: str, url: str | None, key: str | None, query: str) -> list[Result]:
    try:
        return await ENGINES[engine](url and url.rstrip("/"), key, query)
    except FetchError as error:
        raise SearchError(f"The search failed. {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        problem = "The search service's answer is not a list of results"
        raise SearchError(f"{problem}, so check TIDINGS_SEARCH_URL.") from None


async def _searxng(url: str | None, key: str | None, query: str) -> list[Result]:
    # SearXNG reads a word that starts with ! as an order, and may send the query anywhere.
    words = " ".join(word.lstrip("!") for word in query.split())
    address = (
        f"{(url or '').removesuffix('/search')}/search?{urlencode({'q': words, 'format': 'json'})}"
    )
    no_json = "SearXNG refuses JSON, so add json to search.formats in its settings.yml."
    headers = {"authorization": f"Bearer {key}"} if key else {}
    answer = await _ask(address, headers, refusals=REFUSALS | {403: no_json})
    if not answer["results"] and answer.get("unresponsive_engines"):
        raise SearchError("SearXNG found nothing, and some of its engines did not answer.")
    return _results(answer["results"], "url", "content")


async def _brave(url: str | None, key: str | None, query: str) -> list[Result]:
    asked = urlencode({"q": query, "count": MOST_RESULTS})
    address = f"{_at(url or 'https://api.search.brave.com', '/res/v1/web/search')}?{asked}"
    answer = await _ask(address, {"x-subscription-token": key or ""})
    found = _results(answer.get("web", {"results": []})["results"], "url", "description")
    return [Result(plain_text(one.title), one.url, plain_text(one.snippet)) for one in found]


async def _tavily(url: str | None, key: str | None, query: str) -> list[Result]:
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    body = json.dumps({"query": query, "max_results": MOST_RESULTS}).encode()
    answer = await _ask(_at(url or "https://api.tavily.com", "/search"), headers, body)
    return _results(answer["results"], "url", "content")


async def _ddgs(url: str | None, key: str | None, query: str) -> list[Result]:
    return await asyncio.to_thread(_scraped, query)


def _scraped(query: str) -> list[Result]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        return _results(DDGS().text(query, max_results=MOST_RESULTS), "href", "body")
    except DDGSException:
        # It raises the same for a search that found nothing as for engines that refused it.
        raise SearchError("The search engines found nothing, or did not answer.") from None


ENGINES = {"searxng": _searxng, "brave": _brave, "tavily": _tavily, "ddgs": _ddgs}


def _at(url: str, path: str) -> str:
    """People give the address with its path or without."""
    return url.removesuffix(path) + path


async def _ask(
    url: str,
    headers: Mapping[str, str],
    body: bytes | None = None,
    refusals: Mapping[int, str] = REFUSALS,
) -> Any:
    """Without the guard, since the owner chose this address. It follows no redirect."""
    method, headers = "POST" if body else "GET", {"accept": "application/json", **headers}
    answer = await exchange(
        method, url, headers, body, guard=None, max_bytes=MOST_BYTES, seconds=SECONDS
    )
    if answer.status != 200:
        otherwise = f"The search service answered with HTTP status {answer.status}."
        raise SearchError(refusals.get(answer.status, otherwise))
    return json.loads(answer.body)


def _results(found: Iterable[Mapping[str, Any]], link: str, snippet: str) -> list[Result]:
    def line(text: object, most: int) -> str:
        return shorten(storable(str(text or "")), most)

    results = [
        Result(line(one.get("title"), 200), storable(url), line(one.get(snippet), 500))
        for one in found
        if (url := str(one.get(link))).startswith(("http://", "https://"))
        and len(url) <= LONGEST_URL
    ]
    return results[:MOST_RESULTS]
