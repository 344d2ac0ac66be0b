import pytest

from bot.agent.taint import Approval
from bot.agent.tool import OwnText, ToolError
from bot.net.guard import Guard
from bot.sources.isolation import parser
from bot.sources.isolation.protocol import Limits
from bot.tools.web import MOST_BYTES, Page, web_fetch
from tests.net.site import Site

tool = web_fetch(Guard(frozenset({"127.0.0.1"})))


@pytest.fixture
async def site():
    async with Site() as site:
        yield site


async def test_a_page_becomes_outside_text(call, site):
    html = "<script>track()</script><p>Привет, мир</p>".encode("koi8-r")
    result = await call(tool, url=site.serve("/", html, content_type="text/html; charset=koi8-r"))
    assert result == "Привет, мир" and not isinstance(result, OwnText)
    assert (tool.cap, tool.read_only, tool.concurrent) == (50_000, True, True)


async def test_a_link_on_a_page_needs_no_tap_but_a_composed_url_does(call, site, context):
    html = '<p>Read <a href="next">on</a>, or go <a href="#top">up</a> or <a href="">again</a>.</p>'
    composed = site.serve("/a/page", html, content_type="text/html") + "?q=words"
    await call(tool, url=composed)
    context.work.taint.read_outside_text()
    assert tool.approval(Page(url=f"{site.url}/a/next"), context) == Approval.NEVER
    for url in (composed, f"{site.url}/a/next?q=words"):
        assert tool.approval(Page(url=url), context) == Approval.WHEN_TAINTED


@pytest.mark.parametrize("kind", ["application/json", "text/plain", "application/octet-stream"])
async def test_other_text_is_left_as_it_is(call, site, kind):
    assert (
        await call(tool, url=site.serve("/", '{"a": "<b>"}', content_type=kind)) == '{"a": "<b>"}'
    )


async def test_a_huge_page_says_that_it_was_cut(call, site):
    url = site.serve("/", "x" * (MOST_BYTES + 1), content_type="text/plain")
    assert (await call(tool, url=url)).startswith("[only the first 2 MB were downloaded]\nxxx")


async def test_errors_hold_no_outside_text(call, site, context):
    cases = {
        f"{site.url}/missing": "HTTP status 404",
        site.serve("/typed", "words", content_type="image/words"): "binary",
        site.serve("/pdf", "%PDF-1.7 words"): "binary",
        site.serve("/mislabelled", b"\x89PNG\0words", content_type="text/html"): "binary",
        site.serve("/app", "<script>words</script>", content_type="text/html"): "no text",
        "file:///words": "Only http",
    }
    for url, cause in cases.items():
        with pytest.raises(ToolError, match=cause) as caught:
            await call(tool, url=url)
        assert "words" not in str(caught.value)
    assert not context.work.taint.links.pages


async def test_a_host_that_is_not_listed_is_refused(call, site):
    for url in (site.serve("/", "words"), f"127.0.0.1:{site.port}"):
        with pytest.raises(ToolError, match="TIDINGS_FETCH_ALLOW"):
            await call(web_fetch(Guard()), url=url)
    assert not site.requests


async def test_a_heavy_page_is_refused_with_the_limit(call, site, monkeypatch):
    monkeypatch.setattr(parser, "LIMITS", Limits(seconds=1))
    with pytest.raises(ToolError, match="takes more than 1 second"):
        await call(tool, url=site.serve("/", "<p>a" * 500_000, content_type="text/html"))
