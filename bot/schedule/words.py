"""Reading the time out of a reminder request."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.schedule import foreign
from bot.schedule.english import DURATION, EXCEPT, ORDINAL
from bot.schedule.phrases import Phrase, find_phrases
from bot.schedule.resolve import resolve
from bot.schedule.schedule import Once, Schedule
from bot.schedule.vocabulary import CLOCK, MONTH, NUMBER, WEEKDAY, fold, pattern
from bot.schedule.when import Span, UnclearTime, When
from bot.text.i18n import N_

__all__ = ["UnclearTime", "parse_moment", "parse_when", "read_when", "split_when"]

EXAMPLES = N_("Try “in 20 min”, “tomorrow 9am” or “every weekday at 8”.")
NO_TIME = N_("I found no time at the start or the end. {fix}", fix=EXAMPLES)
SCATTERED = N_("Part of the time is in the middle. Put all of it at the start or at the end.")

ADDRESS = pattern(r" ?(?:me\b(?!['-])[,:]? ?)?")
LEAD_IN = pattern(r" ?(?:[,:;.]|-(?=\s))? ?(?:me )?(?:to(?: |$))?")
CLOSING = pattern(r"[\s.!?,)。]*+(?:please[.!]?)?")
LOOK_BACK = 40

TIME_WORD = (
    rf"(?:(?:the )?{ORDINAL}|{CLOCK}|{WEEKDAY}s?|{MONTH}|(?:the )?week(?:end|day)s?|holidays"
    r"|today|tomorrow|tonight|next|morning|afternoon|evening|night)\b"
)
# Words that change the meaning of a time next to them, in ways that no schedule can hold.
LIMIT = (
    rf"(?:(?:until|till|through|except|excluding|but not|starting|beginning|ending|from)"
    rf"(?: on| at| from| in)? {TIME_WORD}(?: {MONTH})?"
    rf"|for (?:the next )?{DURATION}|{NUMBER} times\b"
    r"|during (?:work(?:ing)? hours|business hours|office hours|the (?:day|week))\b)"
)
UNREAD_AFTER = pattern(
    rf",? ?(?:{LIMIT}|(?:and|or|then|before|after|by|between|at|on|of)(?: at| on)? {TIME_WORD}"
    rf"|(?:in|of) {MONTH}|(?:before|after|every|each|{EXCEPT})\b(?: \w+(?::\d\d)?)?"
    r"|(?:ago|ish|[ap]m)\b|at \d+)|-(?:\d+|ish)"
)
UNREAD_BEFORE = pattern(
    r"\b(?:before|after|until|till|by|since|from|except|between|last|next|every|each|other|past"
    rf"|starting|within|(?:first|second|third|fourth|{ORDINAL}|half)"
    rf"|{TIME_WORD},? (?:and|or|to)|(?:at|on|in|every) \d\S*) $"
)
ENDS_WITH_LIMIT = pattern(rf"\b{LIMIT}(?: \S+)?[.!]?$")
STRAY_NUMBER = pattern(r" \d+\b")
NEEDS_NO_NUMBER = pattern(r"(?::\d\d|m|m\.|min|mins|minutes?|noon|\*)$")
# After these, a time is what the reminder is about: "plan for tomorrow", "the 3pm call".
TOPIC_BEFORE = pattern(r"\b(?:for|about|of|the|an?|my|our|your|his|her|their|until|by|from) $")


def parse_when(text: str, now: datetime, zone: ZoneInfo) -> Schedule:
    """Read text that is a time phrase and nothing else."""
    return _coming(read_when(text), now, zone)


def parse_moment(text: str, now: datetime, zone: ZoneInfo) -> datetime:
    """One coming time, also as "until Friday" or "for 2 hours"."""
    words = re.sub(r"(?i)^for\b", "in", re.sub(r"(?i)^(?:until|till) ", "", text.strip()))
    if not isinstance(schedule := parse_when(words, now, zone), Once):
        raise UnclearTime(N_("Give one time, such as “tomorrow 9am” or “in 2 hours”."))
    return schedule.at


def read_when(text: str) -> When:
    """Like `parse_when`, but gives the parts of the phrase without working out a date."""
    try:
        return _in_english(text)
    except UnclearTime:
        if (found := foreign.read(text)) and not found.rest:
            return found.when
        raise


def split_when(text: str, now: datetime, zone: ZoneInfo) -> tuple[Schedule, str]:
    """The time at the start or the end of a request, and the other words as they were typed."""
    try:
        when, rest = _split_english(text)
    except UnclearTime:
        if (found := foreign.read(text)) is None:
            raise
        return _coming(found.when, now, zone), found.rest
    has_day = when.names_day or when.recurring
    if not (when.delay or (has_day and (when.names_time or when.interval or when.cron))):
        try:
            found = foreign.read(text)
        except UnclearTime:
            if has_day or not foreign.unread_day(rest):
                raise
            found = None
        if found and found.when != when and len(found.rest) < len(rest):
            when, rest = found.when, found.rest
        elif not has_day and (word := foreign.unread_day(rest)):
            raise UnclearTime(
                N_(
                    "Is “{word}” the day? I do not know it. Give a date, such as “5 January”, or "
                    "say “today”.",
                    word=word,
                )
            )
    return _coming(when, now, zone), rest


def _in_english(text: str) -> When:
    text = text.strip()
    phrase = next(find_phrases(text), None)
    if phrase is None and not text[:1].isalpha():
        text = f"in {text}"  # A bare length, such as "20m".
        phrase = next(find_phrases(text), None)
    if phrase is None:
        raise UnclearTime(N_("I could not read that as a time. {fix}", fix=EXAMPLES))
    if phrase.start or not CLOSING.fullmatch(text, phrase.end):
        raise _partly_read(text, phrase, text[: phrase.start] or text[phrase.end :])
    return phrase.when


def _split_english(text: str) -> tuple[When, str]:
    folded = fold(text)
    address = ADDRESS.match(folded)
    start, end = address.end() if address else 0, len(text)
    phrases = list(find_phrases(text))
    first, last = _outer_phrases(folded, start, phrases)
    main = first or last
    if main is None:
        raise UnclearTime(NO_TIME)
    when = main.when
    if first:
        start = first.end
    if last:
        end = last.start
        if first:
            when = first.when.completed_by(last.when) or when
    inner = [phrase for phrase in phrases if phrase not in (first, last)]
    _check_edges(text, first, last, inner)
    if any(_belongs_to(when, phrase, folded) for phrase in inner):
        raise UnclearTime(SCATTERED)
    ending = folded[start:end].rstrip()[-LOOK_BACK:]
    if when.recurring and (limit := ENDS_WITH_LIMIT.search(ending)):
        raise UnclearTime(
            N_("I cannot limit a repeat with “{limit}”. Leave that out.", limit=limit[0])
        )
    lead_in = LEAD_IN.match(folded, start, end)
    rest = text[lead_in.end() if lead_in else start : end].strip()
    return when, rest.rstrip(" ,(") if last else rest


def _outer_phrases(
    folded: str, start: int, phrases: list[Phrase]
) -> tuple[Phrase | None, Phrase | None]:
    """The opening and the closing phrase. Both, only if they are halves of one time."""
    if not phrases:
        return None, None
    first = phrases[0] if phrases[0].start == start else None
    last = phrases[-1]
    if last is first or not CLOSING.fullmatch(folded, last.end) or _is_topic(last, folded):
        return first, None
    if first is None or first.when.completed_by(last.when):
        return first, last
    return (None, last) if first.weak else (first, None)


def _check_edges(text: str, first: Phrase | None, last: Phrase | None, inner: list[Phrase]) -> None:
    """Refuse a time that goes on beyond the part that was understood."""
    folded = fold(text)
    strong = [phrase for phrase in inner if not phrase.weak and not _is_topic(phrase, folded)]
    if first:
        unread = UNREAD_AFTER.match(folded, first.end)
        if not unread and not NEEDS_NO_NUMBER.search(_before(folded, first.end)):
            unread = STRAY_NUMBER.match(folded, first.end)
        if unread:
            raise _partly_read(text, first, text[first.end : unread.end()])
        if strong and not folded[first.end : strong[0].start].strip():
            raise _partly_read(text, first, text[first.end : strong[0].end])
    if last:
        if unread := UNREAD_BEFORE.search(_before(folded, last.start)):
            raise _partly_read(text, last, text[last.start - len(unread[0]) : last.start])
        if strong and not folded[strong[-1].end : last.start].strip():
            raise _partly_read(text, last, text[strong[-1].start : last.start])


def _belongs_to(when: When, phrase: Phrase, folded: str) -> bool:
    if phrase.weak or phrase.when.window or _is_topic(phrase, folded):
        return False
    return when.completed_by(phrase.when) is not None


def _is_topic(phrase: Phrase, folded: str) -> bool:
    """Only a bare time can be a topic: "ask what it is for at 5pm" ends with a real one."""
    if folded.startswith(("at ", "on ", "in ", "every "), phrase.start):
        return False
    return TOPIC_BEFORE.search(_before(folded, phrase.start)) is not None


def _before(text: str, position: int) -> str:
    return text[max(0, position - LOOK_BACK) : position]


def _partly_read(text: str, phrase: Phrase, unread: str) -> UnclearTime:
    understood, unread = text[phrase.start : phrase.end], unread.strip(" ,")
    return UnclearTime(
        phrase.when.problem
        or N_(
            "I understood “{understood}”, but not “{unread}” next to it. {fix}",
            understood=understood,
            unread=unread,
            fix=EXAMPLES,
        )
    )


def _coming(when: When, now: datetime, zone: ZoneInfo) -> Schedule:
    schedule = resolve(when, now, zone)
    if schedule.next_after(now, zone) is None:
        if when.offset == Span(0) and not when.names_time:
            raise UnclearTime(N_("Say what time today, such as “today at 5pm”."))
        raise UnclearTime(N_("{when} has passed. Give a later time.", when=schedule.describe(zone)))
    return schedule
