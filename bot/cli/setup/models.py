"""Choosing a model, and trying one."""

import asyncio
from dataclasses import replace
from typing import cast, get_args

from bot.agent.models.connect import connect
from bot.agent.models.messages import UserMessage
from bot.agent.models.ollama import DEFAULT_URL
from bot.agent.models.prices import FREE, is_free
from bot.agent.models.protocol import ModelError, Request
from bot.cli.setup import ollama
from bot.cli.setup.asking import Rejected, checked
from bot.cli.setup.session import Session
from bot.settings import Settings, values
from bot.settings.loading import USUAL_KEYS
from bot.settings.models import ModelSpec, Provider

MODEL, URL, KEY, PRICE = NAMES = tuple(
    f"TIDINGS_MODEL{end}" for end in ("", "_URL", "_KEY", "_PRICE")
)
BUDGET = "TIDINGS_TOTAL_BUDGET_USD"
PROVIDERS: dict[Provider, tuple[str, str]] = {
    "ollama": ("Another Ollama model, which is pulled now (free, local)", "qwen3:8b"),
    "openai": ("OpenAI", "gpt-6.1-terra"),
    "anthropic": ("Anthropic", "claude-sonnet-5-5"),
    "openrouter": ("OpenRouter", "openai/gpt-6.1-terra"),
    "compat": ("Another server that speaks OpenAI's Chat Completions", ""),
}
"""How each is offered, and the model that is suggested."""

SMALL_MODELS = (
    "Do not rely on a small local model alone to judge your mail. On people it had not seen, a 3B "
    "one found 73% of what mattered, and 57% of its alerts were needless. Use filters for what you "
    "must not miss, and score your own model with `tidings heartbeat eval`."
)


async def problem_of(spec: ModelSpec, settings: Settings) -> str | None:
    """A real call of a few tokens, since a listing proves neither access nor credit."""
    model = connect(
        spec, context_tokens=settings.context_tokens, timeout_seconds=settings.timeout_for(spec)
    )
    try:
        await model.complete(Request("", [UserMessage("Say OK.")], max_output_tokens=16))
    except ModelError as error:
        return str(error)
    finally:
        await model.close()
    return None


def ask_model(session: Session) -> None:
    ask, spec = session.ask, session.settings.models.main
    if spec is None or not ask.confirm(f"Keep {spec}?", default=True) or not _works(session, spec):
        spec = ask.until_accepted(lambda: _choose(session))
    if spec and not is_free(spec) and session.settings.total_budget is None:
        question = "Most to spend in a month, in USD, for all users together (or none)"
        ask.until_accepted(lambda: set_budget(session, ask.text(question, "20")))


def set_model(session: Session, model: str, url: str | None) -> None:
    """For scripts."""
    provider, _, name = model.partition(":")
    if model == "none":
        session.save(dict.fromkeys(NAMES))
    elif provider not in get_args(Provider) or not name.strip():
        raise Rejected(f"--model must be provider:name, with one of {', '.join(PROVIDERS)}.")
    else:
        _adopt(session, cast(Provider, provider), name.strip(), url)


def set_budget(session: Session, dollars: str) -> None:
    amount = None if dollars.lower() == "none" else dollars.removeprefix("$")
    if amount is not None:
        checked("The budget", values.positive, amount)
    session.save({BUDGET: amount})


def _works(session: Session, spec: ModelSpec) -> bool:
    problem = asyncio.run(problem_of(spec, session.settings))
    session.ask.say(f"That did not work. {problem}" if problem else f"{spec} answers.")
    return problem is None


def _choose(session: Session) -> ModelSpec | None:
    ask = session.ask
    local_url = _url_for(session, "ollama") or DEFAULT_URL
    installed = ollama.models_at(local_url, _known(session, "ollama", local_url).get(KEY))
    options: list[tuple[str, Provider, str]] = [
        (f"{name}, in Ollama (free, local)", "ollama", name) for name in installed or []
    ]
    options += [(label, provider, "") for provider, (label, _) in PROVIDERS.items()]
    labels = [label for label, _, _ in options]
    if installed is None:
        labels[0] = f"Ollama (free, local): none answers at {local_url}, see https://ollama.com"
    labels.append("Leave this for later: filters, reminders and search need no model")
    chosen = ask.choose("Which model", labels, len(options) if installed is None else 0)
    if chosen == len(options):
        return None
    _, provider, name = options[chosen]
    url = None
    if provider == "compat":
        url = ask.text("Its address, usually ending in /v1", _url_for(session, provider) or "")
    elif provider == "ollama" and installed is None:
        url = ask.text("Ollama's address", local_url)
    if not (name := name or ask.text("Model name", PROVIDERS[provider][1])):
        raise Rejected("The model needs a name.")
    return _adopt(session, provider, name, url)


def _adopt(session: Session, provider: Provider, name: str, url: str | None) -> ModelSpec:
    """Check the model, and only then save it."""
    url = url or _url_for(session, provider)
    if url or provider == "compat":
        checked("The model's address", values.url, url or "")
    known = _known(session, provider, url)
    spec = ModelSpec(provider, name, url, _key(session, provider, known))
    if provider == "ollama":
        _have_pulled(spec)
    session.ask.say(f"Trying {spec}…")
    if problem := asyncio.run(problem_of(spec, session.settings)):
        raise Rejected(problem)
    price = known.get(PRICE) if known.get(MODEL) == str(spec) else None
    if provider == "compat" and not price and not session.ask.scripted:
        price = "0,0" if session.ask.confirm("Is it free to use?", default=not spec.key) else None
    is_usual = provider == "ollama" and url == DEFAULT_URL
    session.save({MODEL: str(spec), URL: None if is_usual else url, KEY: spec.key, PRICE: price})
    session.ask.say(f"{spec} answers.")
    if provider == "ollama":
        session.ask.say(SMALL_MODELS)
    return replace(spec, price=FREE if price == "0,0" else None)


def _known(session: Session, provider: Provider, url: str | None) -> dict[str, str]:
    """The present settings, less a key that was given for another server."""
    overrides, known = session.places.overrides(), session.places.values()
    is_for_any = KEY in overrides and MODEL not in overrides
    same_provider = known.get(MODEL, "").startswith(f"{provider}:")
    if not is_for_any and not (same_provider and known.get(URL) == url):
        known.pop(KEY, None)
    return known


def _url_for(session: Session, provider: Provider) -> str | None:
    """A saved address belongs to the saved provider. One from outside would apply to any."""
    overrides, saved = session.places.overrides(), session.places.file.values()
    if URL in overrides and overrides.get(MODEL, f"{provider}:").startswith(f"{provider}:"):
        return overrides[URL]
    if URL in saved and saved.get(MODEL, "").startswith(f"{provider}:"):
        return saved[URL]
    return ollama.usual_url(session.places.environment) if provider == "ollama" else None


def _key(session: Session, provider: Provider, known: dict[str, str]) -> str | None:
    if provider in USUAL_KEYS:
        if key := session.secret("API key", KEY, USUAL_KEYS[provider], known=known):
            return key
        raise Rejected("This provider needs an API key.")
    if provider == "compat" and not session.ask.scripted:
        return session.secret("API key, if it needs one", KEY, known=known) or None
    return known.get(KEY)


def _have_pulled(spec: ModelSpec) -> None:
    url = spec.url or DEFAULT_URL
    installed = ollama.models_at(url, spec.key)
    if installed is None:
        raise Rejected(f"No Ollama answers at {url}: start it with `ollama serve`.")
    if spec.name.removesuffix(":latest") not in installed:
        ollama.pull(url, spec.key, spec.name)
