"""Reading a web page."""

import asyncio
import re

from bot.agent.tool import Approval, Arguments, Tool, ToolContext, ToolError
from bot.net.fetch import Fetched, FetchError, fetch
from bot.net.guard import Guard
from bot.text.html import article_text, decode_html
from bot.text.storable import storable

CAP = 50_000
MOST_BYTES = 2 * 2**20
ACCEPT = {"accept": "text/html, text/*;q=0.9, */*;q=0.5"}
HTML_TYPES = ("text/html", "application/xhtml+xml")
UNKNOWN_TYPES = ("", "application/octet-stream")
TEXT_TYPE = re.compile(r"text/.*|.*[/+-](?:json|ndjson|xml|javascript|yaml|toml|sh)")
HTML_START = re.compile(r"\s*<(?:!doctype html|html|head|body)", re.IGNORECASE)
BINARY_START = re.compile(r"\A%PDF-|[\0-\x08]")


class Page(Arguments):
    url: str


def web_fetch(guard: Guard, seconds: float = 30) -> Tool[Page]:
    async def run(page: Page, context: ToolContext) -> str:
        url = page.url.strip().partition("#")[0]
        try:
            fetched = await fetch(
                url if re.match(r"[\w+.-]+://", url) else f"https://{url}",
                guard=guard,
                max_bytes=MOST_BYTES,
                seconds=seconds,
                headers=ACCEPT,
                truncate=True,
            )
        except FetchError as error:
            raise ToolError(str(error)) from None
        if not 200 <= fetched.status < 300:
            raise ToolError(f"The server answered with HTTP status {fetched.status}.")
        text = await asyncio.to_thread(_readable, fetched)
        context.work.taint.quotable.append(text[:CAP])
        if fetched.truncated:  # First, where the cap cannot remove it.
            return f"[only the first {MOST_BYTES // 2**20} MB were downloaded]\n{text}"
        return text

    return Tool(
        "web_fetch",
        "Read a web page as text.",
        Page,
        run,
        cap=CAP,
        concurrent=True,
        approval=_approval,
        read_only=True,
    )


def _approval(page: Page, context: ToolContext) -> Approval:
    """A URL that the model composed could carry the user's data to whoever steered it."""
    return Approval.NEVER if context.work.taint.has_seen(page.url) else Approval.WHEN_TAINTED


def _readable(fetched: Fetched) -> str:
    kind = fetched.media_type
    text = decode_html(fetched.body, fetched.charset)
    may_be_text = kind in UNKNOWN_TYPES or TEXT_TYPE.fullmatch(kind)
    if not may_be_text or BINARY_START.search(text, 0, 1024):
        raise ToolError("The URL leads to a binary file, such as a PDF or an image, not to text.")
    if kind in HTML_TYPES or (kind in UNKNOWN_TYPES and HTML_START.match(text)):
        text = article_text(text, fetched.url)
    if not text.strip():
        raise ToolError("The page has no text. It may need JavaScript.")
    return storable(text)
