import pytest

from bot.heartbeat.tasks.rule import read_rule, searchable

MAIL = {
    "author": "Zoë Müller <zoe@bank.example>",
    "title": "Payment  FAILED: invoices overdue",
    "source": "email inbox Work mail",
    "text": "Your direct\ndebit bounced. 请尽快\n付款。",
}


@pytest.mark.parametrize(
    ("words", "matches"),
    [
        ("from:zoe", True),
        ("From: Zoe Muller", True),
        ("from:@bank.example", True),
        ("from:oe", False),
        ('from:"zoë müller" subject:“payment failed”', True),
        ("from:zoe subject:refund", False),
        ("subject:invoice", True),
        ("subject:debit", False),
        ("source:work", True),
        ("source:feed", False),
        ("source:mai", True),
        ("source:box", True),
        ("Tell me about “Direct Debit”.", True),
        ("Alert me when anything mentions 'direct debit'", True),
        ("「尽快付款」", True),
        ("from:ola OR from:zoe", True),
        ("from:ola or zoe", True),
        ('from:ola OR from:zoe AND "refund"', False),
        ("from:zoe -bounced", False),
        ('from:zoe -"card payment" -subject:refund', True),
        ("`from:zoe`", True),
    ],
)
def test_matching(words, matches):
    assert read_rule(words).matches(searchable(**MAIL)) is matches


@pytest.mark.parametrize(
    "words",
    [
        "Tell me about invoices",
        'Tell me if the "big launch" is late',
        'Never tell me about "sales"',
        "from:zoe if she sounds cross",
        "-newsletter",
        "from:a subject:x, from:b subject:y",
        "subject:1,000",
        '"Dune", cheap',
        "from:a -from:b, c",
        "from:",
        '" "',
        'subject:"unclosed',
    ],
)
def test_what_is_not_a_filter(words):
    assert read_rule(words) is None


def test_describing():
    assert read_rule('from:a OR from:b subject:x -"y z"').describe() == (
        "from “a” or from “b”, and subject has “x”, unless mentions “y z”"
    )


@pytest.mark.parametrize(
    ("words", "same_as"),
    [
        ("from:ada@example.org, from:bob@example.org", "from:ada@example.org OR bob@example.org"),
        ("from:a,b", "from:a OR from:b"),
        ("from:a and from:b", "from:a OR from:b"),
        ("from:a subject:x from:b", "from:a OR from:b subject:x"),
        ("from: Ada, Bob", "from:Ada OR from:Bob"),
        ('"a", "b"', '"a" OR "b"'),
        ('"a", "b" and "c"', '"a" OR "b" OR "c"'),
        ('"a", "b", or "c"', '"a" OR "b" OR "c"'),
        ("「甲」、「乙」", '"甲" OR "乙"'),
        ("from:a, from:b, subject:x, y", "from:a OR from:b subject:x OR subject:y"),
        ('"a" and "b"', '"a" "b"'),
        ('"a", "b" AND "c"', '"a" OR "b" "c"'),
        ('Tell me about "a", when it mentions "b"', '"a" "b"'),
        ('"a", -"b", -"c"', '"a" -"b" -"c"'),
    ],
)
def test_lists_and_several_senders_are_alternatives(words, same_as):
    assert read_rule(words) == read_rule(same_as) is not None
