"""The words and numbers that time phrases are made of, and how to read each."""

import re
import string
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bot.schedule.when import Clock, When
from bot.text.dates import MONTHS, WEEKDAYS

PLAIN_FORMS = str.maketrans(
    {chr(code + 0xFEE0): chr(code).lower() for code in range(0x21, 0x7F)}  # Full-width forms.
    | {letter: letter.lower() for letter in string.ascii_uppercase}
    | dict.fromkeys("\u00a0\u2009\u202f\u3000", " ")
    | {"’": "'", "–": "-", "—": "-", "〜": "~", "、": ","}
)


def fold(text: str) -> str:
    """Lower-case, plain text of the same length, so that positions hold for the original."""
    return text.translate(PLAIN_FORMS)


def pattern(source: str) -> re.Pattern[str]:
    """Compile a pattern for folded text, in which a space stands for any run of white space."""
    return re.compile(source.replace(" ?", r"\s*+").replace(" ", r"\s++"), re.ASCII)


Match = re.Match[str]
Reader = Callable[[Match], When]


class Part(NamedTuple):
    """One building block of a time phrase, such as a date, and how to read it."""

    pattern: re.Pattern[str]
    read: Reader


def register(parts: list[Part], ending: str, source: str) -> Callable[[Reader], Reader]:
    """A decorator that adds its function to `parts`, to read `source` followed by `ending`."""

    def add(read: Reader) -> Reader:
        parts.append(Part(pattern(f"(?:{source}){ending}"), read))
        return read

    return add


def any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words, key=len, reverse=True))})"


def list_of(item: str) -> str:
    return rf"{item}(?:(?:,? and | ?[,&/] ?){item}){{0,11}}"


SMALL_NUMBERS = "one two three four five six seven eight nine ten eleven twelve"
NUMBERS = {word: value for value, word in enumerate(SMALL_NUMBERS.split(), 1)}
HOUR_WORD = any_of(NUMBERS)
NUMBERS |= {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60}
NUMBERS |= {"twenty five": 25, "forty five": 45, "ninety": 90, "a": 1, "an": 1, "a couple of": 2}
NUMBER = rf"(?:\d{{1,30}}(?:\.\d{{1,9}})?|{any_of(NUMBERS).replace(' five', '(?:-| )five')}\b)"

WEEKDAY_NUMBERS = {name[:3].lower(): value for value, name in enumerate(WEEKDAYS)}
WEEKDAY = any_of([*map(str.lower, WEEKDAYS), *WEEKDAY_NUMBERS, "tues", "weds", "thur", "thurs"])
MONTH_NUMBERS = {name[:3].lower(): value for value, name in enumerate(MONTHS, 1)}
MONTH = any_of([*map(str.lower, MONTHS), *MONTH_NUMBERS, "sept"]) + r"\b"

MERIDIEM = r"(?:[ap]\.m\b\.?|[ap]m\b)"
# Plainly a time of day, even with no "at" before it.
CLEAR_CLOCK = (
    rf"(?:(?:\d\d?(?:[:.]\d\d)?|{HOUR_WORD}) ?(?:{MERIDIEM}|o'?clock\b)"
    r"|\d\d?(?::\d\d)?[ap]\b|\d\d?:\d\d(?::00)?(?!:?\d)|(?:12 )?(?:noon|midday|midnight)\b)"
)
CLOCK = rf"(?:{CLEAR_CLOCK}|\d\d?(?:[.h]\d\d|h)?(?![\d%]|[:./]\d|st|nd|rd|th)|{HOUR_WORD}\b)"
CLOCK_RANGE = rf"(?P<start>{CLOCK}) ?(?:-|~|to|until|till|and|到|至|から) ?(?P<end>{CLOCK})"
HOUR_AND_MINUTE = pattern(r"(\d+|[a-z]+?(?=\b|[ap]m|o'?clock))(?:[:.h](\d\d))?")
HALF_OF_DAY = pattern(r"([ap])(?:\.?m)?\b")


def number(word: str) -> float:
    return NUMBERS.get(" ".join(word.replace("-", " ").split())) or float(word)


def clock(words: str) -> Clock:
    """Read what CLOCK matched. An impossible time comes back out of range."""
    if words.endswith(("noon", "midday")):
        return Clock(12)
    if words.endswith("midnight"):
        return Clock(24)  # The end of the day named, not its start.
    digits, minutes = HOUR_AND_MINUTE.findall(words)[0]
    hour, minute = int(number(digits)), int(minutes or 0)
    half = HALF_OF_DAY.search(words)
    if half is None:
        return Clock(hour, minute, certain=digits.startswith("0") or hour > 12)
    if hour > 12 and half[1] == "a":
        return Clock(99)
    return Clock(hour if hour > 12 else hour % 12 + (12 if half[1] == "p" else 0), minute)


def is_possible(time: Clock) -> bool:
    return max(time.minute, time.second) < 60 and (time.hour, time.minute) <= (24, 0)
