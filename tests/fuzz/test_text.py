import codecs
import re
from contextlib import suppress

import pytest
from hypothesis import assume, example
from hypothesis import strategies as st

from bot.text import size
from bot.text.decode import NotText, decode
from bot.text.fence import fenced
from bot.text.markdown import code_block, escape
from bot.text.phrase import ERASED, Phrase
from bot.text.storable import storable
from channels.markup.spans import Style, visible
from channels.markup.split import split
from channels.slack import formatting as slack
from channels.telegram import formatting as telegram
from tests.fuzz.support import for_any, is_storable, made_of

ENCODINGS = [
    *[(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8")],
    *[(codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")],
    *[(codecs.BOM_UTF32_LE, "utf-32-le"), (codecs.BOM_UTF32_BE, "utf-32-be")],
]
PROSE = made_of("door", "Code", "a", ". ", "。", "!", "4711", most=40)
MARKDOWN = made_of(
    *"*_`~[]()<>&|\\#!+-=:.",
    *[
        "**",
        "```",
        "---",
        "1.",
        "2)",
        "&amp;",
        "&#35;",
        "<!here>",
        "<@U1>",
        "a",
        "b",
        "    ",
        "\n\n",
    ],
    awkward=[" ", " ", "\n", "\n", "\r", "\t", "é", "東"],
)


@for_any(st.lists(st.binary(max_size=4) | st.sampled_from([mark for mark, _ in ENCODINGS])))
def test_any_bytes_are_storable_text_or_refused(pieces):
    with suppress(NotText):
        text = decode(b"".join(pieces))
        assert is_storable(text) and "\r" not in text


@for_any(st.text(), st.sampled_from(ENCODINGS), st.sampled_from(["\n", "\r\n", "\r"]))
def test_a_text_reads_the_same_however_it_was_saved(text, saved_as, newline):
    text = re.sub("[\0\r\ufeff]", "\n", text)
    mark, encoding = saved_as
    assert decode(mark + text.replace("\n", newline).encode(encoding)) == text


@for_any(PROSE, PROSE, made_of("door", "code", ".", "(", most=3), st.sampled_from(" \n\xa0"))
def test_an_erased_phrase_is_gone_and_other_lines_stay(before, after, words, gap):
    assume(words.strip())
    phrase = Phrase(words)
    erased = phrase.erase(f"kept\n{before}{gap.join(words.split())}{after}\nkept")
    assert ERASED in erased and not phrase.found_in(erased)
    assert erased.startswith("kept\n") and erased.endswith("\nkept")


@for_any(PROSE, st.integers(1, 30), st.integers(size.CUT_MARK_TOKENS, 80))
def test_a_cut_fits_and_says_what_is_missing(text, times, most):
    text = storable(text * times)
    shown = size.cut(text, most)
    assert size.tokens(shown) <= most
    if shown != text:
        head, missing, tail = re.split(r"\n\[cut to fit: (\d+) chars not shown\]\n", shown)
        assert text == head + text[len(head) :][: int(missing)] + tail


@for_any(PROSE, st.integers(2, 20))
def test_pieces_fit_and_add_up_to_the_text(text, most):
    found = size.pieces(storable(text), most)
    assert "".join(found) == storable(text)
    assert all(0 < size.tokens(piece) <= most for piece in found)


@for_any(st.lists(st.integers(0, 100), min_size=1), st.integers(0, 500))
def test_a_fair_share_is_the_highest_that_fits(sizes, total):
    cap = size.fair_share(sizes, total)
    assert sum(min(one, cap) for one in sizes) <= total
    assert cap == max(sizes) or sum(min(one, cap + 1) for one in sizes) > total


@for_any(made_of("<", "/", ">", "outside", "OUTSIDE", "</outside>"))
def test_no_text_closes_its_fence(text):
    assert len(re.findall(r"(?i)<\s*/?\s*outside", fenced(text))) == 2


@pytest.mark.parametrize("fits", [telegram.fits, slack.fits], ids=["telegram", "slack"])
@for_any(text=MARKDOWN, examples=200)
@example(text="a\n\n    *b*")
@example(text="a\r# b")
@example(text="2)")
def test_escaped_text_shows_as_it_was_written(fits, text):
    assume(text.strip())
    [part] = split(escape(text), fits)
    assert visible(part).split() == text.split()
    assert {span.style for span in part} == {Style()}
    assert telegram.entities(part) == []
    [section] = slack.rich_text(part)["elements"]
    assert section["elements"] == [{"type": "text", "text": visible(part)}]


@pytest.mark.parametrize("fits", [telegram.fits, slack.fits], ids=["telegram", "slack"])
@for_any(text=MARKDOWN)
def test_no_text_leaves_its_code_block(fits, text):
    assume(text.strip())
    [part] = split(code_block(text), fits)
    assert visible(part).split() == text.split()
    assert all(span.style.preformatted for span in part)
