import codecs

import pytest

from bot.text.decode import decode_content
from bot.text.html import article_text, plain_text


@pytest.mark.parametrize(
    ("data", "charset", "ending"),
    [
        (codecs.BOM_UTF8 + "café".encode(), "koi8-r", "café"),
        ("café".encode("utf-16"), None, "café"),
        ('<meta charset="utf-8">мир'.encode("koi8-r"), "koi8-r", "мир"),
        (
            "<META http-equiv=content-type content='text/html; charset=Shift_JIS'>①".encode(
                "cp932"
            ),
            None,
            "①",
        ),
        ('<?xml version="1.0" encoding="windows-1251"?>мир'.encode("cp1251"), "nonsense", "мир"),
        ('<meta charset="utf-16">café'.encode(), None, "café"),
        ("“€5”".encode("cp1252"), "iso-8859-1", "“€5”"),
        ("café au lait".encode("cp1252"), None, "café au lait"),
        ("café é".encode()[:-1], None, "café \ufffd"),
        (b"+ADw-", "utf-7", "+ADw-"),
        (b"text", "base64", "text"),
    ],
)
def test_decodes_as_a_browser_would(data, charset, ending):
    assert decode_content(data, charset and f"text/html; charset={charset}").endswith(ending)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("", ""),
        ("<!-- nothing -->", ""),
        ("just &amp; words\0", "just & words"),
        ('<?xml version="1.0" encoding="koi8-r"?><p>café</p>', "café"),
        ("<style>p{}</style><script>x</script><p>a<br>b</p><p>c</p>", "a\nb\n\nc"),
        ('<p style="color: red; display: none !important">hidden</p>shown', "shown"),
        ('<a href="https://site.test/track">Open</a> <span>4</span><span>2</span>', "Open 42"),
        ("<table><tr><th>Tea<th>Cake<tr><td><b>2</b><td>3<span>0</span></table>", "Tea Cake\n2 30"),
        ("<pre>if x:\n    y</pre>", "if x:\n    y"),
        ("<font>" * 400 + "deep", "deep"),
    ],
)
def test_plain_text(html, text):
    assert plain_text(html) == text


def test_layout_does_not_inflate_the_text():
    table = f"<table><tr><td>{'x' * 5000}<td>y" + "<tr><td>a<td>b" * 500 + "</table>"
    html = table + '<p style="margin-top: 99999em; padding-left: 99999em">c</p>' * 20
    assert len(plain_text(html)) < len(html)
    lists = "<ul>" * 150 + "<li>x" * 1000
    assert len(plain_text(lists)) < 5 * len(lists)


def test_an_article_loses_its_menus_and_keeps_its_links():
    story = "".join(f"<p>On day {n} the river rose and the town held on.</p>" for n in range(120))
    html = f"""<html><body><nav><a href="/">Home menu</a></nav><article><h1>Flood</h1>{story}
        <p>The council has since published <a href="report">its report</a> on the matter.</p>
        </article><footer>Cookie notice</footer></body></html>"""
    text = article_text(html, "https://site.test/news/flood")
    assert "On day 119" in text
    assert "[its report](https://site.test/news/report)" in text
    assert "Home menu" not in text and "Cookie notice" not in text


def test_a_short_page_is_kept_whole():
    html = """<html><body><nav><a href="/status">All systems are working today</a></nav>
        <p>Shop</p><footer>Open from Monday to Friday, 9 to 5</footer></body></html>"""
    text = article_text(html, "https://site.test/")
    assert "Monday to Friday" in text and "(https://site.test/status)" in text


@pytest.mark.parametrize(
    "html",
    ["", '<a href="http://[">x</a>', '<ol><li value="x">a<li value="²">b', "<li>\x01<td>\ud800"],
)
def test_odd_pages_do_not_fail(html):
    assert isinstance(article_text(html, "https://site.test/"), str)
