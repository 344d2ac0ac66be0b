"""Task lines, filters, the model's typed forms, and the times that are not schedules."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import get_args
from zoneinfo import ZoneInfo

from hypothesis import strategies as st

from bot.heartbeat.tasks.forms import Form, FormKind
from bot.heartbeat.tasks.grounding import grounded
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.tasks.rule import read_rule, searchable
from bot.heartbeat.tasks.sentences import split_expectation
from bot.memory.periods import named_in
from bot.schedule import pause
from bot.schedule.quiet import QuietHours
from bot.schedule.schedule import dump, load
from bot.schedule.when import UnclearTime
from bot.schedule.words import parse_moment, split_when
from bot.schedule.zones import find_zone
from tests.fuzz.support import NUMBERS, for_any, made_of

NOW, ZONE = datetime(2026, 12, 7, 9, tzinfo=UTC), ZoneInfo("Europe/Berlin")
TIME_WORDS = [
    *["by", "until", "for", "in", "within", "at", "on", "from", "to", "every", "each", "next"],
    *["Thursday", "weekends", "day", "days", "hours", "weeks", "years", "tomorrow", "May", "31st"],
    *["7", "9am", "24:00", "22:00-08:00", "2027-02-29", "9999-12-31", "0001-01-01", "99999999999"],
    *NUMBERS[:-1],
]
FOREIGN = [
    "morgen",
    "um",
    "jeden",
    "Uhr",
    "mañana",
    "a las",
    "cada",
    "明天",
    "下午",
    "三点",
    "每",
    "天后",
]
FILTER_WORDS = [
    "from:",
    "subject:",
    "source:",
    "-",
    "dana",
    "Dana Reyes",
    " OR ",
    " and ",
    ",",
    "*",
]
OPENINGS = [
    *[
        "Tell me if Dana hasn't replied",
        "Expect from:dana",
        "Remind me",
        "Pause alerts",
        "Quiet hours:",
    ],
    *["Tell me about mail I have not answered", "Never tell me about", "Brief me on my day", ""],
]


def words(*pieces, most=5):
    return st.lists(st.sampled_from(pieces), max_size=most).map(" ".join)


TIMES = words(*TIME_WORDS)
FILTERS = made_of(*FILTER_WORDS, '"', "“", "”", "'", "\u0301", "\xad", "(", "|", most=8)
LINES = st.builds(
    "{} {} {}".format,
    st.sampled_from(OPENINGS),
    TIMES,
    FILTERS | st.sampled_from(["", "before each meeting", ", check the weather"]),
)


def check_usable(tasks):
    """Whatever a tick or /tasks goes on to do with them."""
    for task in tasks.lines:
        if task.rule:
            assert task.rule.describe()
            task.rule.matches(searchable(author="Dana", title="a", text="b"))
        if task.schedule:
            assert task.schedule.describe(ZONE) and load(dump(task.schedule)) == task.schedule
            following = task.schedule.next_after(NOW, ZONE)
            assert following is None or following > NOW
        if task.pause:
            assert pause.load(str(task.pause)) == task.pause


@for_any(line=LINES, examples=1000)
def test_any_line_is_a_usable_task_or_guidance(line):
    check_usable(parse(f"- {line}", NOW, ZONE))


@for_any(text=FILTERS, examples=1000)
def test_a_filter_matches_the_item_that_is_made_of_its_terms(text):
    if (rule := read_rule(text)) and not rule.excluded:
        values = " ".join(term.value for term in rule.terms())
        assert rule.matches(searchable(author=values, title=values, source=values, text=values))
        assert not rule.matches(searchable())


@for_any(wanted=FILTERS, when=TIMES, examples=300)
def test_an_expectation_is_split_into_a_filter_and_a_time(wanted, when):
    if form := split_expectation(" ".join(f"{wanted} {when}".split())):
        assert read_rule(form.filter) and form.when


@for_any(
    kind=st.sampled_from(get_args(FormKind)),
    when=TIMES,
    sender=FILTERS.map(lambda text: " ".join(text.split())),
    topic=FILTERS.map(lambda text: " ".join(text.split())),
    english=LINES,
    examples=700,
)
def test_any_form_from_the_model_is_usable_or_dropped(kind, when, sender, topic, english):
    line = " ".join(f"Sag mir bitte Bescheid, wenn {sender} {topic} nicht {when} kommt".split())
    form = grounded(Form(kind, when, sender, topic, f"{english} not"), line)
    forms = {question.key: form for question in parse(f"- {line}", NOW, ZONE).unanswered}
    check_usable(parse(f"- {line}", NOW, ZONE, forms))


@for_any(text=TIMES, examples=1000)
def test_a_pause_a_moment_and_quiet_hours_are_read_or_explained(text):
    with suppress(UnclearTime):
        found = pause.read_pause(text, NOW, ZONE)
        assert pause.load(str(found)) == found
        assert (pause.quiet_until([found], NOW, ZONE) or NOW) >= NOW
    with suppress(UnclearTime):
        assert parse_moment(text, NOW, ZONE) > NOW
    with suppress(ValueError):
        hours = QuietHours.parse(text)
        assert QuietHours.parse(str(hours)) == hours


@for_any(text=words(*FOREIGN, *NUMBERS[:-1], "99999999999", "25:61", "十", "〇"), examples=1000)
def test_a_time_in_another_language_is_coming_or_explained(text):
    for spelled in (text, text.replace(" ", "")):
        with suppress(UnclearTime):
            assert split_when(spelled, NOW, ZONE)[0].next_after(NOW, ZONE) > NOW


@for_any(
    text=made_of("UTC", "GMT", "+", "-", ":", "30", "Europe", "/", "Berlin", "..", *NUMBERS, most=4)
)
def test_a_zone_that_is_found_can_be_loaded(text):
    assert (name := find_zone(text)) is None or ZoneInfo(name)


@for_any(text=TIMES, examples=300)
def test_any_query_names_periods_or_none(text):
    assert isinstance(named_in(text), set)
