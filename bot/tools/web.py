"""Reading a web page."""

import re

from bot.agent.links import FETCH_TOOL, FetchedPage
from bot.agent.taint import Approval
from bot.agent.tool import Arguments, Tool, ToolContext, ToolError, read_only_tool
from bot.net.fetch import Fetched, FetchError, fetch
from bot.net.guard import Guard
from bot.net.sites import OtherSite, SiteGuard, with_scheme
from bot.sources.isolation.parser import Parser
from bot.sources.unreadable import Unreadable
from bot.text.decode import decode_content
from bot.text.html import article_text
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
        links = context.work.taint.links
        within_sites = SiteGuard(guard.allowed_hosts, guard.resolve, links.allowed_sites)
        try:
            fetched = await fetch(
                with_scheme(page.url.partition("#")[0]),
                guard=within_sites if page.url in links.confined else guard,
                max_bytes=MOST_BYTES,
                seconds=seconds,
                headers=ACCEPT,
                truncate=True,
            )
        except FetchError as error:
            raise ToolError(str(error)) from None
        except OtherSite:
            raise ToolError("It redirects to another site. Call again to ask the user.") from None
        if not 200 <= fetched.status < 300:
            raise ToolError(f"The server answered with HTTP status {fetched.status}.")
        text = await _readable(fetched, Parser(context.work.user.id))
        links.pages.append(FetchedPage(page.url, text[:CAP]))
        if fetched.truncated:  # First, where the cap cannot remove it.
            return f"[only the first {MOST_BYTES // 2**20} MB were downloaded]\n{text}"
        return text

    return read_only_tool(
        FETCH_TOOL, "Read a web page as text.", Page, run, CAP, approval=_approval
    )


def _approval(page: Page, context: ToolContext) -> Approval:
    taint = context.work.taint
    if not taint.in_prompt or taint.links.admit(page.url):
        return Approval.NEVER
    return Approval.WHEN_TAINTED


async def _readable(fetched: Fetched, parser: Parser) -> str:
    kind = fetched.media_type
    text = decode_content(fetched.body, fetched.headers.get("content-type"))
    may_be_text = kind in UNKNOWN_TYPES or TEXT_TYPE.fullmatch(kind)
    if not may_be_text or BINARY_START.search(text, 0, 1024):
        raise ToolError("The URL leads to a binary file, such as a PDF or an image, not to text.")
    if kind in HTML_TYPES or (kind in UNKNOWN_TYPES and HTML_START.match(text)):
        try:
            text = await parser.run(article_text, text, fetched.url)
        except Unreadable as error:
            raise ToolError(f"The page cannot be read: {error}.") from None
    if not text.strip():
        raise ToolError("The page has no text. It may need JavaScript.")
    return storable(text)
