"""Templates, and the headers that every answer carries."""

import secrets
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32
from zoneinfo import ZoneInfo

from starlette.responses import HTMLResponse, Response

from bot.agent.hooks import dollars
from bot.conversation.indexing import source_name
from bot.memory.documents.lines import unbulleted
from bot.text.markdown import plural, shorten
from channels.markup.spans import Spans, plain
from channels.registry import SERVICES

if TYPE_CHECKING:
    from jinja2 import Environment

ROOT = "/dashboard"
FOLDER = Path(__file__).parent
STYLES = ("style.css", "content.css")
ASSETS = dict.fromkeys(STYLES, "text/css") | {"icon.svg": "image/svg+xml"}
HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}


def render_page(template: str, status: int = 200, /, **values: object) -> Response:
    """`once` tells the forms of this showing of the page from those of any other."""
    values["once"] = secrets.token_hex(16)
    return HTMLResponse(_jinja().get_template(f"{template}.html").render(values), status)


@cache
def _jinja() -> "Environment":
    """Jinja is loaded at first use, since most processes never show a page."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    jinja = Environment(
        loader=FileSystemLoader(FOLDER / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    styles = {name: crc32((FOLDER / name).read_bytes()) for name in STYLES}
    jinja.globals |= {"root": ROOT, "styles": styles}
    jinja.globals["chat_services"] = SERVICES.values()
    jinja.filters |= {
        "dollars": dollars,
        "plural": plural,
        "shorten": shorten,
        "source_name": source_name,
        "unbulleted": unbulleted,
        "plain": plain_text,
        "spans": _spans,
        "sentence": lambda text: text[:1].upper() + text[1:],
    }
    return jinja


async def asset(name: str, _: object) -> Response:
    kept = {"cache-control": "max-age=86400"}
    return Response((FOLDER / name).read_bytes(), headers=kept, media_type=ASSETS[name])


def moment(when: datetime | str | int, now: datetime, zone: ZoneInfo) -> str:
    """From a time, its ISO form or Unix milliseconds. The page's footer names the zone."""
    try:
        if isinstance(when, int):
            when = datetime.fromtimestamp(when / 1000, zone)
        local = (datetime.fromisoformat(when) if isinstance(when, str) else when).astimezone(zone)
    except (OverflowError, ValueError):
        return "an impossible date"  # An outside item may claim any.
    today = now.astimezone(zone).date()
    near = {-1: "yesterday", 0: "today", 1: "tomorrow"}.get((local.date() - today).days)
    year = "" if local.year == today.year else f" {local.year}"
    return f"{near or f'{local.day} {local:%b}{year}'}, {local:%H:%M}"


def _spans(markdown: str) -> Spans:
    """A chat message, for the `message` macro."""
    from channels.markup.render import render

    return render(markdown)


def plain_text(markdown: str) -> str:
    return plain(_spans(markdown))
