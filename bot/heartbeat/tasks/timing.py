"""Which time words in a task are its schedule, and which only describe its subject."""

import re
from dataclasses import dataclass, replace
from itertools import islice

from bot.heartbeat.tasks import wording
from bot.heartbeat.tasks.caching import cached_by_line
from bot.heartbeat.tasks.rule import QUOTED, TYPED_FIELD
from bot.schedule.english import EXCEPT, ORDINAL, SKIPPED_DAYS
from bot.schedule.phrases import Phrase, find_phrases
from bot.schedule.vocabulary import MONTH, WEEKDAY, fold
from bot.schedule.when import Span, When
from bot.schedule.words import UNREAD_AFTER

MOST_PHRASES = 12
VERBATIM = re.compile(rf"{QUOTED}|{TYPED_FIELD.pattern}|https?://\S+", re.IGNORECASE)
OPENING = re.compile(r"[^\w*@]*(?:(?:please|also|and),? |请)?")
PAUSE = re.compile(r"\s*(?:[-,:;.!)\]|→]|$)")
ENDING = re.compile(r"[\s)\]]*(?:[.!:;。]|$)")
SET_APART = re.compile(r"(?:[(\[,|]|\s-)\s*(?:check(?:ed)? )?$|[(\[]\w+ $")
DESCRIBES = re.compile(r"\b(?:the|an?|my|our|for|of|about|due|until|by|from|since|before|after) $")
DAYPART_NAME = re.compile(r"\W*(morning|afternoon|evening|night)s?\b")
EXCEPT_BEFORE = re.compile(rf"\b{EXCEPT}(?: for| on| at| the)* $")
# Narrower than for a reminder: "for the next 3 days" or "until noon" may be what to report on.
LAST_DAY = re.compile(
    rf"\b(?:until|till|{EXCEPT})(?: on| the| next| public| bank)* "
    rf"(?:{WEEKDAY}|holidays|{ORDINAL}|(?:\d\w* )?{MONTH}(?: \d\w*)?)(?=[.!)]*$)"
)
POSSESSIVE = re.compile(r"(?<=[每毎][日天周週月])[的の]")  # In a title, "毎週の見直し" is weekly.
LONE_DAYPARTS = {"朝": "morning", "夜": "night"}


@dataclass(frozen=True)
class Timing:
    when: When
    words: str
    firm: bool = True  # False for a heading such as "Friday release", which may be a topic.
    unread: str = ""  # Words in which the time goes on, and which were not understood.

    def plus(self, inner: "Timing") -> "Timing":
        """A heading's time and a line's: "Mondays" and "at 9" add up, or else the line wins."""
        when = self.when.completed_by(inner.when)
        if when is None:
            return inner
        return Timing(when, f"{self.words} {inner.words}", unread=self.unread or inner.unread)

    @property
    def is_daily_or_rarer(self) -> bool:
        return self.when.period is not None or self.when.daypart is not None

    def repeating(self) -> "Timing":
        """In a standing list, "08:00" means every day and "Monday" every week."""
        when = self.when
        if when.delay or when.offset or when.days or when.weeks_ahead or when.not_today:
            return self
        return replace(self, when=replace(when, recurring=True))

    @property
    def only_polls(self) -> bool:
        """Whether it says how often, but neither on which day nor at what time."""
        when = self.when
        if when.cron:
            return not when.cron.split()[1].replace(",", "").isdigit()
        stated = when.names_time or (when.names_day and not when.interval)
        return when.recurring and not (stated and self.firm)


def time_in_task(text: str, *, exceptions: bool = False) -> tuple[Timing | None, str]:
    """A task's own schedule, and its other words.

    "Except Sunday" is read only on request: the time words that a title hands down to its tasks
    are part of their keys, and so must stay as they are.
    """
    folded = masked(text)
    opening = OPENING.match(folded)
    phrases = _phrases(folded, exceptions=exceptions)
    chosen = []
    start = 0
    if phrases and opening and phrases[0].start <= opening.end() and _opens(phrases[0], folded):
        chosen.append(phrases.pop(0))
        start = chosen[0].end
    chosen += [phrase for phrase in phrases if _schedules(phrase, folded, start)][:1]
    if len(chosen) == 2 and not chosen[0].when.completed_by(chosen[1].when):
        chosen.pop()
    timing = _timing(text, chosen)
    if timing and not timing.unread:
        timing = replace(timing, unread=text[_stray_part(timing.when, chosen, phrases, folded)])
    return timing, _without(text, chosen)


def time_of_errand(text: str) -> str | None:
    """In a task with no schedule, the time at which its writer expects something to be done."""
    folded = masked(wording.sentences(text)[0])
    for phrase in _phrases(folded):
        rest = _without(folded, [phrase])
        if DESCRIBES.search(folded[: phrase.start][-20:]) or wording.CONDITION.search(rest):
            continue
        if wording.ERRAND.match(rest) and (not phrase.weak or ENDING.match(folded, phrase.end)):
            return text[phrase.start : phrase.end]
    return None


def time_in_title(title: str) -> tuple[Timing | None, str]:
    """The schedule in a heading or a label, where even a lone word counts, and its other words."""
    if wording.is_sentence(title) and not title.endswith((":", ")")):
        return None, title
    chosen = _phrases(POSSESSIVE.sub(" ", title))[:2]
    if len(chosen) == 2 and not chosen[0].when.completed_by(chosen[1].when):
        chosen = chosen[:1] if "(" in fold(title[chosen[0].end : chosen[1].start]) else chosen
    rest = _without(title, chosen)
    timing = _timing(title, chosen)
    name = DAYPART_NAME.match(fold(rest))
    if daypart := name[1] if name else LONE_DAYPARTS.get(rest):
        rest = rest[name.end() :].strip() if name else ""
        named = Timing(When(daypart=daypart), daypart)
        timing = named.plus(timing) if timing else named
    if timing is None:
        return None, title
    alone = wording.is_generic(rest)
    timing = replace(timing.repeating(), firm=alone or not all(each.weak for each in chosen))
    when = timing.when
    # "Today" and "Added on 3 May" sort tasks; they do not schedule them.
    if not when.recurring and not when.clocks and not (alone and when.days):
        return None, rest if alone else title
    return timing, rest


def time_in_field(value: str) -> Timing | None:
    """The schedule in a cell or a setting that holds nothing else, such as "30m"."""
    for words in (value, f"every {value}"):
        timing, rest = time_in_title(words)
        if timing and wording.is_generic(rest):
            return timing
    return None


def masked(text: str) -> str:
    """Folded, with quotes, filter terms and links blanked out."""
    return fold(VERBATIM.sub(lambda match: "_" * len(match[0]), text))


def _phrases(text: str, *, exceptions: bool = False) -> list[Phrase]:
    found = _find(text, exceptions and SKIPPED_DAYS.pattern.search(fold(text)) is not None)
    return [phrase for phrase in found if phrase.when.interval or not phrase.when.window]


@cached_by_line
def _find(text: str, exceptions: bool) -> tuple[Phrase, ...]:
    """Most of the work of reading a line, which asks for it several times."""
    return tuple(islice(find_phrases(text, exceptions=exceptions), MOST_PHRASES))


def _opens(phrase: Phrase, text: str) -> bool:
    when, rest = phrase.when, text[phrase.end :]
    if wording.WATCHES.match(rest) and not (when.recurring or when.clocks):
        return False  # Today, watch for the parcel
    if PAUSE.match(rest) or wording.asks(rest):
        return True
    if not text[phrase.start].isascii():
        if wording.CONDITION.search(rest) and (phrase.weak or not when.recurring):
            return False
        return when.recurring or not phrase.weak
    if phrase.weak:
        return False  # Daily report failures
    return when.recurring or (bool(when.clocks) and not wording.CONDITION.search(rest))


def _schedules(phrase: Phrase, text: str, start: int) -> bool:
    """Whether a phrase after the opening says when to do the task."""
    when, before = phrase.when, text[start : phrase.start]
    at_end = ENDING.match(text, phrase.end) is not None
    set_apart = bool(SET_APART.search(before[-20:]) and PAUSE.match(text, phrase.end))
    if len(wording.sentences(before + "x")) > 1 and not (set_apart and at_end):
        return False
    if DESCRIBES.search(before[-20:]):
        return False
    if phrase.weak and not (at_end or set_apart or text.startswith(" for ", phrase.end)):
        return False
    how_often = bool(when.interval or when.cron or (when.period and not when.names_day))
    if wording.CONDITION.search(before):
        checks = wording.CHECKS.match(before) is not None
        return at_end and (checks or set_apart) and (how_often or (checks and when.recurring))
    if wording.WATCHES.match(before):
        return how_often
    if when.recurring or when.skipped:
        return set_apart or at_end or wording.asks_anywhere(before)
    if wording.REMINDS.search(before):
        return at_end or before.rstrip().endswith(" me")
    is_exact = when.names_time or (when.offset == Span(1) and not wording.CHECKS.match(before))
    return is_exact and at_end and (set_apart or wording.asks(before))


def _timing(text: str, phrases: list[Phrase]) -> Timing | None:
    timing = None
    for phrase in phrases:
        found = Timing(phrase.when, text[phrase.start : phrase.end], unread=_unread(text, phrase))
        timing = timing.plus(found) if timing else found
    return timing


def _unread(text: str, phrase: Phrase) -> str:
    """The words next to a phrase that change its meaning."""
    if before := EXCEPT_BEFORE.search(fold(text[: phrase.start])):
        return text[before.start() : phrase.end]
    after = UNREAD_AFTER.match(fold(text), phrase.end)
    return text[phrase.end : after.end()].strip(" ,") if after else ""


def _stray_part(when: When, chosen: list[Phrase], others: list[Phrase], text: str) -> slice:
    """Where a piece of the time stands apart from the rest: "Every day brief me at 8 on news"."""
    sentence = wording.sentences(text)[0]
    if condition := wording.CONDITION.search(sentence, chosen[-1].end):
        sentence = sentence[: condition.start()]
    lacks_hour = not (when.clocks or when.interval or when.cron or when.delay)
    repeats = when.recurring or not when.names_day
    for phrase in (phrase for phrase in others if phrase not in chosen):
        before, inside = text[: phrase.start], phrase.end <= len(sentence)
        is_hour = phrase.when.clocks and text.startswith("at ", phrase.start)
        if (inside and lacks_hour and is_hour and " about " not in before) or (
            repeats and phrase.when.skipped and (inside or before.endswith(". "))
        ):
            return slice(phrase.start, phrase.end)
    limit = LAST_DAY.search(sentence) if repeats else None
    if limit and not any(phrase.start <= limit.start() < phrase.end for phrase in chosen):
        return slice(*limit.span())
    return slice(0)


def _without(text: str, phrases: list[Phrase]) -> str:
    for phrase in reversed(phrases):
        text = f"{text[: phrase.start]} {text[phrase.end :]}"
    text = " ".join(text.split()).replace("( )", "").replace("[ ]", "")
    return text.strip(" ,:;-–—，：、（）") if phrases else text
