"""How Markdown looks on each platform."""

import pytest

from channels.markup.render import render
from channels.markup.spans import plain


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("# Title\ntext\nmore\n\n---", "Title\n\ntext\nmore\n\n———"),
        ("Do:\n- a\n  - b\n- c\n\nDone", "Do:\n\n• a\n    • b\n• c\n\nDone"),
        ("1. a\n1. b\n1. c", "1. a\n2. b\n3. c"),
        ("3. a\n7. b", "3. a\n7. b"),
        ("42.", "42. "),
        ("snake_case_name, 2 * 3 * 4, <b>", "snake_case_name, 2 * 3 * 4, <b>"),
        ("[me](tg://user?id=1) <a@b.org>", "me (tg://user?id=1) a@b.org"),
        ("![a cat](https://b.org/c.png)", "a cat (https://b.org/c.png)"),
        (
            "[a][1]\n\n[1]: https://b.org\n[2]: https://c.org",
            "a (https://b.org)\n\n[2]: https://c.org",
        ),
        ("```first line\nsecond\n```", "first line\nsecond"),
        ("|a|b|\n|-|-|\n|名前|1|\n|x|22|", "a     b\n────  ──\n名前  1\nx     22"),
        ("|a|b|\n|-|-|\n|1<br>2||", "a: 1\n2\nb: –"),
        ("|a|\n|-|\n|1|surplus|", "|a|\n|-|\n|1|surplus|"),
        (">" * 60 + " deep", ">" * 60 + " deep"),
    ],
)
def test_layout(markdown, shown):
    assert plain(render(markdown)) == shown


async def test_styles_cover_the_right_text(platform):
    await platform.reply(
        "😀 **bold** *it* ~~gone~~ `x<y` [site](https://b.org/?a=1&b=2)\n\n"
        "> wise\n> words\n\n```python\nif a:\n    b()\n```"
    )
    assert platform.sent[0].styled == [
        ("bold", "bold", None),
        ("italic", "it", None),
        ("strikethrough", "gone", None),
        ("code", "x<y", None),
        ("text_link", "site", "https://b.org/?a=1&b=2"),
        ("blockquote", "wise\nwords", None),
        ("pre", "if a:\n    b()", "python"),
    ]


async def test_a_bare_address_is_a_link_on_slack(slack):
    await slack.reply("See https://b.org/a_(b), or (https://c.org/x).")
    assert [url for _, _, url in slack.sent[0].styled] == ["https://b.org/a_(b)", "https://c.org/x"]


async def test_a_long_reply_with_code_arrives_whole_and_in_order(platform):
    code = "\n".join(f"    total += price[{n}] * 2  # <{n}>" for n in range(250))
    await platform.reply(f"Before.\n\n```python\n{code}\n```\n\nAfter.")
    blocks = [style for message in platform.sent for style in message.styled]
    assert len(blocks) > 2
    assert {(kind, language) for kind, _, language in blocks} == {("pre", "python")}
    assert "\n".join(text for _, text, _ in blocks) == code
    assert platform.screen.startswith("Before.")
    assert platform.screen.endswith("After.")


async def test_parts_end_between_paragraphs(platform):
    await platform.reply("\n\n".join(["Start " + "word " * 100 + "end."] * 30))
    assert len(platform.sent) > 1
    assert all(m.text.startswith("Start") and m.text.endswith("end.") for m in platform.sent)


async def test_a_part_never_ends_inside_a_character(platform):
    family, accented = "👩‍👩‍👧", "e\u0301\u0323"
    for unit in (family, accented):
        before = len(platform.sent)
        await platform.reply(unit * 2000, resent=True)
        assert {m.text.replace(unit, "") for m in platform.sent[before:]} == {"↻ "}
    assert not platform.fake.rejections


async def test_a_table_keeps_every_cell_and_link(platform):
    await platform.reply(
        "| Plan | Note |\n|---|---|\n| **Basic** | `a < b & c` |\n| Pro | [terms](https://b.org) |"
    )
    assert platform.screen == "Plan: Basic\nNote: a < b & c\n\nPlan: Pro\nNote: terms"
    assert ("text_link", "terms", "https://b.org") in platform.sent[0].styled


async def test_each_part_of_a_long_table_has_the_header(platform):
    rows = "\n".join(f"| item number {n} | {n * 3} |" for n in range(500))
    await platform.reply(f"| Name | Count |\n|-|-|\n{rows}")
    assert len(platform.sent) > 1
    assert all(message.text.startswith("Name") for message in platform.sent)
    assert platform.screen.count("item number") == 500


@pytest.mark.parametrize("styled", ["**a** b ", "`a` b "])
async def test_thousands_of_styles_do_not_make_dozens_of_messages(platform, styled):
    await platform.reply(styled * 2000)
    assert len(platform.sent) <= 3
    assert " ".join(message.text for message in platform.sent).split() == ["a", "b"] * 2000
