"""Holding the model's form to the line that it is for. A small model invents and drops things."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bot.heartbeat.tasks import doubts, wording
from bot.heartbeat.tasks.forms import Form
from bot.schedule import languages
from bot.schedule.languages import DAYS, plain
from bot.schedule.phrases import find_phrases
from bot.schedule.vocabulary import NUMBERS, fold

TIMED = (
    "schedule",
    "day_brief",
    "expectation",
    "before_event",
    "i_owe_reply",
    "they_owe_reply",
    "pause",
)
SEARCHING = ("filter", "expectation", "before_event", "i_owe_reply", "they_owe_reply", "mute")
LARGEST_TIME_NUMBER = 60
NEGATION = re.compile(
    r"n't\b|\b(?:no|not|never|nothing|nobody|none|without|un\w+ed|fails?|missing|expect\w*|stop|silent)\b"
)
CUES = {
    "expectation": NEGATION,
    "i_owe_reply": NEGATION,
    "they_owe_reply": NEGATION,
    "mute": re.compile(rf"{NEGATION.pattern}|ignore|mute|skip|enough"),
    "before_event": re.compile(r"before|ahead|prior|advance|earl"),
    "clashes": re.compile(r"clash|conflict|overlap|double|same time|colli|coincid"),
    "day_brief": re.compile(r"\b(?:day|daily|today|agenda)\b"),
}
"""What the line's English must hold for a kind to be believed."""


def grounded(form: Form, line: str) -> Form | None:
    """Without the parts that its kind does not use. None if it does not fit the line."""
    if not doubts.is_foreign(line) and line.isascii():
        form = replace(form, english=line)
    if form.kind not in TIMED:
        form = replace(form, when="")
    if form.kind not in SEARCHING:
        form = replace(form, sender="", topic="")
    if form.kind == "filter" and not _is_literal(form, line):
        return Form("watch", english=form.english)
    return form if all(_checks(form, line)) else None


def _is_literal(form: Form, line: str) -> bool:
    """A filter looks for letters, and "the landlord" is not what stands in their address."""
    is_address = "@" in form.sender and form.sender in line
    is_quoted = re.search(rf"[\"“„«「] ?{re.escape(form.topic)} ?[\"”“»」]", line)
    return bool(is_address if form.sender else form.topic) and bool(is_quoted or not form.topic)


def _checks(form: Form, line: str) -> Iterator[bool]:
    english = fold(form.english)
    yield all(plain(word) in plain(line) for word in f"{form.sender} {form.topic}".split())
    if cue := CUES.get(form.kind):
        yield cue.search(english) is not None
    if form.kind == "guidance":
        yield not wording.asks(english) or wording.is_conduct(english)
    if form.kind == "watch":
        yield not wording.is_conduct(english)
    if form.kind in TIMED:
        yield _numbers_agree(form, line)
        yield _days_agree(form.when, line)
    if form.kind in ("schedule", "day_brief", "expectation"):
        yield _repeats(form.when) == _repeats(english)


def _numbers_agree(form: Form, line: str) -> bool:
    """No number of the time is new, and no small number of the line is lost. 4 pm is 16."""
    used, written = _digits(form.when), _digits(line)
    said = written | _spelled(form.english) | (set() if written else _digits(form.english))
    hours = {clock.hour for one in find_phrases(form.when) for clock in one.when.clocks or ()}
    kept = used | hours | _spelled(form.when) | _digits(f"{form.sender} {form.topic}")
    kept |= {one.when.month for one in find_phrases(form.when) if one.when.month}
    is_new = (
        number not in said and number + 12 not in said and number - 12 not in said
        for number in used
    )
    is_lost = (
        number not in kept and number + 12 not in hours
        for number in written
        if number <= LARGEST_TIME_NUMBER
    )
    return not any(is_new) and not any(is_lost)


def _days_agree(when: str, line: str) -> bool:
    used = _weekdays(when)
    named = _weekdays(line) | {
        DAYS.index(day) for _, day in languages.days_named(line) if day in DAYS
    }
    # "Weekdays" and "weekends" have no one name in every language.
    return named <= used if len(used) > 1 else named == used or (not named and "weekend" in when)


def _weekdays(text: str) -> set[int]:
    return {day for phrase in find_phrases(text) for day in phrase.when.weekdays or ()}


def _repeats(text: str) -> bool:
    return any(phrase.when.recurring for phrase in find_phrases(text))


def _digits(text: str) -> set[int]:
    with suppress(ValueError):
        return {int(digits) for digits in re.findall(r"\d+", fold(text))} - {0}
    return set()


def _spelled(text: str) -> set[int]:
    words = wording.words_of(text)
    return {NUMBERS[word] for word in words if word in NUMBERS} | (
        {30} if "half" in words else set()
    )
