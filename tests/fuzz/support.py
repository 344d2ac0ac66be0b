"""Seeded inputs. `TIDINGS_TEST_FUZZ=20` tries twenty times as many."""

import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

DEPTH = int(os.environ.get("TIDINGS_TEST_FUZZ", 1))
MB = 2**20
MEMORY, CPU_SECONDS = 512 * MB, 60
"""What the process may use in the tests of limits."""

AWKWARD = [
    " ",
    "\n",
    "\r\n",
    "\t",
    "\0",
    "\ud83d",
    "\u2028",
    "\xa0",
    "\ufeff",
    "é",
    "İ",
    "ß",
    "東",
    "😀",
]
NUMBERS = ["0", "1", "-1", "2", "1.5", "1e400", "nan", "²", "٣", str(2**63), "9" * 5000]


def for_any(*strategies, examples=100, **named):
    """Fixtures are shared by a test's examples."""
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=examples * DEPTH,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seeded(given(*strategies, **named)(test))


def made_of(*pieces, most=12, awkward=AWKWARD):
    """Text from a parser's own vocabulary gets further into it than random characters do."""
    return st.lists(st.sampled_from([*pieces, *awkward]), max_size=most).map("".join)


def json_values(texts):
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | texts
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
        max_leaves=4,
    )


def nearly(**fields):
    """Objects with these fields, of which one at times is missing or holds any JSON at all."""

    def spoil(record, name, value):
        return {key: value if key == name else one for key, one in record.items()}

    whole, names = st.fixed_dictionaries(fields), st.sampled_from([*fields])
    return st.one_of(
        whole,
        st.builds(spoil, whole, names, json_values(made_of("a", most=3))),
        st.builds(
            lambda record, name: {k: v for k, v in record.items() if k != name}, whole, names
        ),
    )


TIMES = st.sampled_from(
    [
        *["2026-12-08T09:00:00Z", "2026-12-08 09:00", "2026-12-08", "2026-13-01", "soon", ""],
        *[
            "0001-01-01T00:00:00+23:00",
            "9999-12-31T23:59:59-23:00",
            "0001-01-01",
            "9999-12-31 23:59",
        ],
    ]
)


def is_storable(text):
    return "\0" not in text and text == text.encode(errors="replace").decode()


def encoded(text):
    """Half a surrogate pair becomes bytes that are not valid UTF-8."""
    return text.encode(errors="surrogatepass")
