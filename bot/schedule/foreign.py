"""Reading a reminder's time in another language, and noticing a day that was not read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain

from bot.schedule import languages
from bot.schedule.languages import DAYS, WORD, plain
from bot.schedule.phrases import find_phrases
from bot.schedule.when import UnclearTime, When
from bot.text.i18n import N_

MOST_WORDS = 9
CLOCK_UNITS = re.compile(r"(?i)\d|\b(?:uhr|uur|horas?|heures?|часов|часа)\b")
NO_DAYS = ("sundae", "sundry")
ENGLISH_DAYS = (*DAYS, "tomorrow", "tonight")
MAY_BE_A_DAY = re.compile(
    r"(?<![\w.$€£])\d\d?\.\d\d?\.(?!\w)|\b(?:(?:2|to?)m+[oa]?r+[oaw]*|2m[rz]w?|tmw|2n(?:ite|ight)"
    r"|(?:new year's|christmas|xmas) (?:eve|day)|nye|payday|next (?:wk|mo|yr)|(?:this|the) weekend"
    r"|(?:on|at) (?:christmas|xmas|easter|halloween|thanksgiving|(?:my|his|her|\w+'s) \w*day)"
    r"|silvester|heiligabend|wochenende|nochebuena|nochevieja|fin de semana|week-end|выходн\w+)\b"
)
MAY_BE_AN_HOUR = re.compile(r"\b\d\d? ?(?:uhr|h)\b|\b(?:um|a las|alle|as|в) \d+")
FRACTION = re.compile(
    r"halb|half|viertel|media|cuarto|menos|demie?|quart|moins|meia|mezza|половин\w+"
)
CHANGES_A_TIME = re.compile(
    r"\d.*|y|et|e|am|an|el|le|bis|vor|nach|ab|hasta|antes|despues|avant|apres|до|после|ubernachste\w*|letzte\w*|pasado"
)
"""Next to a time, these may be part of it."""


@dataclass(frozen=True)
class Reading:
    when: When
    rest: str


def read(text: str) -> Reading | None:
    """The longest time at the start or the end that is not plain English. Raises `UnclearTime`."""
    words = list(re.finditer(r"\S+", text))
    possible, english = languages.candidates(text), list(find_phrases(text))
    for count in range(min(len(words), MOST_WORDS), 0, -1) if possible else ():
        for part, opens in ((words[:count], True), (words[-count:], False)):
            start, end = part[0].start(), part[-1].end()
            if any(one.start <= start and end <= one.end for one in english):
                continue
            if found := _whens(text[start:end], possible):
                if len(found) > 1:
                    raise UnclearTime(
                        N_("“{time}” can mean two times. Give the date.", time=text[start:end])
                    )
                # The "und" of "morgen um 8 und Oma anrufen" is passed over, but is not the time's.
                last = part[-1]
                if opens and count > 1 and not CLOCK_UNITS.search(last[0]):
                    is_idle = _whens(text[start : last.start()], possible) == found
                    end = last.start() if is_idle else end
                rest = (text[end:] if opens else text[:start]).strip(" ,:-")
                _check_rest(text[start:end].strip(), rest, opens)
                return Reading(found.pop(), rest)
    return None


def unread_day(text: str) -> str | None:
    """A word that may name a day, and that the English parser does not take for one."""
    for phrase in reversed(list(find_phrases(text))):
        text = f"{text[: phrase.start]} {text[phrase.end :]}"
    return next(_possible_days(plain(text)), None)


def _possible_days(text: str) -> Iterator[str]:
    yield from (found[0] for found in MAY_BE_A_DAY.finditer(text) if found[0] != "tomorrow")
    yield from (word for word, _ in languages.days_named(text))
    for word in (word for word in WORD.findall(text)[:50] if word not in NO_DAYS):
        if word.removesuffix("s") not in ENGLISH_DAYS and len(word) > 4:
            misspelt = get_close_matches(word, ENGLISH_DAYS, 1, 0.8)
            swapped = any(
                sorted(word) == sorted(name)
                for name in languages.day_names()
                if name[0] == word[0] and name[-1] == word[-1]
            )
            if misspelt or swapped or get_close_matches(word, languages.day_names(), 1, 0.88):
                yield word


def _whens(words: str, possible: list[languages.Language]) -> set[When]:
    words = words.strip(" ,:")
    is_slight = ":" not in words and all(len(word) == 1 for word in WORD.findall(words))
    if not WORD.search(words) or _whole(words) or (is_slight and not re.search(r"\dh|[àв]", words)):
        return set()
    translations = filter(None, (language.to_english(words) for language in possible))
    return set(filter(None, map(_whole, translations)))


def _whole(english: str) -> When | None:
    phrase = next(find_phrases(english), None)
    return phrase.when if phrase and (phrase.start, phrase.end) == (0, len(english)) else None


def _check_rest(time: str, rest: str, opens: bool) -> None:
    neighbours = plain(rest).split()[:: 1 if opens else -1]
    changing = [
        *filter(CHANGES_A_TIME.fullmatch, neighbours[:1]),
        *filter(FRACTION.fullmatch, neighbours[:3]),
    ]
    added = (found[0] for found in languages.ADDED.finditer(plain(rest)) if len(found[0]) > 4)
    clocks = MAY_BE_AN_HOUR.findall(plain(rest))
    english = (rest[one.start : one.end] for one in find_phrases(rest) if not one.weak)
    if unread := unread_day(rest) or next(chain(changing, clocks, added, english), None):
        raise UnclearTime(
            N_(
                "I understood “{time}”, but not “{unread}”, which may be part of the time. Put "
                "all of the time at the start, as in “1 April 09:00”, or ask me in your own words.",
                time=time,
                unread=unread,
            )
        )
