"""Holding the model's form to the line that it is for.

A small model translates well, but then picks a neighbouring kind, drops a name or adds "pm". What
its own English settles is mended here, and any other misfit makes the answer invalid.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from bot.heartbeat.tasks import doubts, wording
from bot.heartbeat.tasks.forms import OUTSIDERS, Form, FormKind
from bot.heartbeat.tasks.sentences import NOT_A_NAME, form_of
from bot.schedule import languages
from bot.schedule.english import DURATION
from bot.schedule.languages import DAYS, plain
from bot.schedule.phrases import find_phrases
from bot.schedule.vocabulary import CLEAR_CLOCK, NUMBERS, fold, pattern

LOOPS = ("i_owe_reply", "they_owe_reply")
WITH_LENGTH = ("before_event", *LOOPS)
SCHEDULED = ("schedule", "day_brief", "expectation")
TIMED = (*SCHEDULED, *WITH_LENGTH, "pause")
SEARCHING = ("filter", "expectation", "mute", *WITH_LENGTH)
LARGEST_TIME_NUMBER = 60

NEGATION = r"n't\b|\b(?:no|not|never|nothing|nobody|none|without|un\w+ed|fails?|missing|ignor\w+)\b"
CUES: dict[FormKind, re.Pattern[str]] = {
    "expectation": re.compile(rf"{NEGATION}|expect"),
    "i_owe_reply": re.compile(r"\bi\b(?! sen[dt])|\bmy (?:reply|answer|response)"),
    "they_owe_reply": re.compile(
        r"\bmy (?:sent )?(?:e-?)?(?:mail|message)|of mine|\bi sen[dt]"
        r"|\b(?:nobody|no one|someone|anyone|people|they)\b"
    ),
    "mute": re.compile(rf"{NEGATION}|stop|mute|skip|enough"),
    "pause": re.compile(rf"{NEGATION}|stop|mute|pause|hold|quiet|silen|alone|peace"),
    "before_event": re.compile(r"before|ahead|prior|advance|earl"),
    "clashes": re.compile(r"clash|conflict|overlap|double|same time|colli|coincid"),
    "day_brief": re.compile(r"\b(?:my|the) day\b|\b(?:today|day)'s\b|daily (?:brief|agenda)"),
}
"""What the line's English must hold for a kind to be believed."""

BEFORE_EVENTS = pattern(rf"{DURATION} (?:before|ahead of|prior to) (?:each|every|any|all|my|an?)\b")
EVENTS = pattern(
    rf"{BEFORE_EVENTS.pattern}(?: of)?(?: my)?(?: ([\w-]+))??"
    r"(?: (?:meeting|event|appointment|call|session|visit|lesson|class)s?)?(?= with |[,.:]|$)"
)
"""In an English line, the word that says which events are meant."""

LENGTH = pattern(rf"\b{DURATION}")
HOURS = pattern(rf"(?:from|between) {CLEAR_CLOCK} (?:to|and|until) {CLEAR_CLOCK}")
THIS = re.compile(
    r"\b(?:this|tonight|today|tomorrow|diese[sm]?|heute|morgen|est[ae]|hoy|ce|cette|demain)\b|[这本今明]"
)
UNTIL = re.compile(r"\b(?:until|till) [\w :]+")
AFTER_NOON = re.compile(
    r"\d ?p\.?m|noon|evening|night|abend|nachmittag|nacht|tarde|noche|noite|soir|midi|sera"
    r"|pomeriggio|вечер|дня|下午|晚|中午|午後|夜"
)
EVERY_EVENT = re.compile(
    r"\b(?:each|every|any|all|my|an?|the) (?:meeting|event|appointment)s?\b(?! with)"
)
ANYTHING = re.compile(
    r"(?i)(?:meeting|event|appointment|termin|reuni[oó]n|cita|r[ée]union|rendez-?vous|(?:e-?)?mail"
    r"|message|nachricht|correo|reply|answer)(?:e?s|en?)?|开?会议?|日程|邮件"
)
"""As a topic, these narrow nothing, and are not in every item that is meant."""


def grounded(form: Form, line: str) -> Form | None:
    """Without the parts that its kind does not use. None if it does not fit the line."""
    if not doubts.is_foreign(line):
        form = replace(form, english=line)
    if ANYTHING.fullmatch(form.topic):
        form = replace(form, topic="")
    if form.kind == "pause" and form.topic and _stands_in(form.topic, line):
        return None  # A pause holds every alert, and this line is about some.
    form = _with_time_mended(_with_kind_mended(form, line), line)
    if (
        form.kind == "before_event"
        and form.english == line
        and (named := EVENTS.search(fold(line)))
    ):
        form = replace(form, topic=line[slice(*named.span(1))] if named[1] else "")
    if form.kind not in SEARCHING:
        form = replace(form, sender="", topic="")
    if form.kind == "filter" and not _is_literal(form, line):
        form = Form("watch", english=form.english)
    return form if all(_checks(form, line)) else None


def _with_kind_mended(form: Form, line: str) -> Form:
    english = fold(form.english)
    if known := form_of(form.english):
        sender = known.sender if _stands_in(known.sender, line) else ""
        topic = known.topic if _stands_in(known.topic, line) else ""
        # A name that was translated stays in the form, and so makes it invalid.
        sender, topic = sender or form.sender or known.sender, topic or form.topic or known.topic
        return replace(known, sender=sender, topic=topic)
    if form.kind in ("schedule", "watch") and (lead := BEFORE_EVENTS.search(english)):
        return replace(form, kind="before_event", when=lead[0])
    if form.kind == "mute" and form.when and not (form.sender or form.topic):
        return replace(form, kind="pause")
    if form.kind == "day_brief" and not CUES["day_brief"].search(english):
        return replace(form, kind="schedule")
    if form.kind == "watch" and form.when and not wording.CONDITION.search(english):
        return replace(form, kind="schedule") if wording.ERRAND.match(english) else form
    fitting = [kind for kind in CUES if kind in LOOPS and CUES[kind].search(english)]
    is_any_mail = form.kind == "expectation" and not (form.sender or form.topic)
    is_loop = form.kind in LOOPS or (is_any_mail and LENGTH.search(fold(form.when) or english))
    return replace(form, kind=fitting[0]) if is_loop and len(fitting) == 1 else form


def _with_time_mended(form: Form, line: str) -> Form:
    when = fold(form.when) if form.kind in TIMED else ""
    if form.kind in WITH_LENGTH and (length := LENGTH.search(when or fold(form.english))):
        when = length[0]
    if form.kind == "pause" and not THIS.search(plain(line)):
        # The model adds "this" and "tonight", which would end a standing pause after one use.
        hours = HOURS.search(re.sub(r" (?:tonight|tomorrow)", "", fold(form.english)))
        when = (
            hours[0] if hours else re.sub(r"^(?:\w+ )?(?:this|the) weekend$", "on weekends", when)
        )
    if form.kind == "pause" and not when and (until := UNTIL.search(fold(form.english))):
        when = until[0]
    if not AFTER_NOON.search(plain(line)):  # Then "a las 8" is not 8 pm, but "20 Uhr" is.
        written = _digits(line)
        when = re.sub(
            r"\b(\d\d?)(:\d\d)? ?p\.?m\b\.?",
            lambda hour: hour[0] if int(hour[1]) + 12 in written else hour[1] + (hour[2] or ""),
            when,
        )
    return replace(form, when=when)


def _is_literal(form: Form, line: str) -> bool:
    """A filter looks for letters, and "the landlord" is not what stands in their address."""
    is_address = "@" in form.sender and form.sender in line
    is_quoted = re.search(rf"[\"“„«「] ?{re.escape(form.topic)} ?[\"”“»」]", line)
    return bool(is_address if form.sender else form.topic) and bool(is_quoted or not form.topic)


def _checks(form: Form, line: str) -> Iterator[bool]:
    english = fold(form.english)
    yield _stands_in(f"{form.sender} {form.topic}", line)
    yield not (NOT_A_NAME.match(fold(form.sender)) or " and " in form.sender)
    if form.kind in (*SEARCHING, "pause"):
        yield not re.search(r"\b(?:except|unless|apart from|other than|but)\b", english)
    if cue := CUES.get(form.kind):
        yield cue.search(english) is not None
    if form.kind == "guidance":
        yield not wording.asks(english) or wording.is_conduct(english)
    if form.kind == "watch":
        yield not wording.is_conduct(english)
    if form.kind == "before_event" and not (form.topic or form.sender):
        yield bool(EVERY_EVENT.search(english) or OUTSIDERS.search(english))
    if form.kind == "schedule":
        yield not (doubts.ABSENCE.search(english) or wording.is_conduct(english))
    if form.kind in TIMED:
        yield _numbers_agree(form, line)
        yield _days_agree(form.when, line)
        # "Halb neun" is 8:30.
        yield not re.search(r"\b(?:halb|viertel|dreiviertel) \w", plain(line))
    if form.kind in SCHEDULED:
        yield _repeats(form.when) == _repeats(english)
        yield _repeats(form.when) or not doubts.REPEATS.search(plain(line))


def _stands_in(words: str, line: str) -> bool:
    return all(plain(word) in plain(line) for word in words.split())


def _numbers_agree(form: Form, line: str) -> bool:
    """No number of the time is new, and no small number of the line is lost. 4 pm is 16."""
    used, written = _digits(form.when), _digits(line)
    said = written | _spelled(form.english) | (set() if written else _digits(form.english))
    said |= {number - 12 for number in said}
    times = [phrase.when for phrase in find_phrases(form.when)]
    hours = {clock.hour for when in times for clock in (*(when.clocks or ()), *(when.window or ()))}
    if AFTER_NOON.search(plain(line)):
        said |= {number + 12 for number in said}
        hours |= {hour - 12 for hour in hours}
    dates = {number for when in times for number in (when.month, *(when.days or ()))}
    kept = used | hours | dates | _spelled(form.when) | _digits(f"{form.sender} {form.topic}")
    return used <= said and {one for one in written if one <= LARGEST_TIME_NUMBER} <= kept


def _days_agree(when: str, line: str) -> bool:
    used = _weekdays(when)
    days = {day for _, day in languages.days_named(line)}
    if "in 2 day" in days:
        return "after tomorrow" in when
    foreign = {DAYS.index(day) for day in days if day in DAYS}
    named = _weekdays(line) | foreign
    # "Weekdays" and "weekends" have no one name in every language.
    return named <= used if len(used) > 1 or "weekend" in when else named == used


def _weekdays(text: str) -> set[int]:
    return {day for phrase in find_phrases(text) for day in phrase.when.weekdays or ()}


def _repeats(text: str) -> bool:
    return any(phrase.when.recurring for phrase in find_phrases(text))


def _digits(text: str) -> set[int]:
    return {int(digits) for digits in re.findall(r"[0-9]{1,9}", fold(text))} - {0}


def _spelled(text: str) -> set[int]:
    fractions = {"half": 30, "quarter": 15}
    return set(filter(None, map((NUMBERS | fractions).get, wording.words_of(text))))
