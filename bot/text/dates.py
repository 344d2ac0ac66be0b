"""Days in words, in the language that is spoken now."""

import re
from contextlib import suppress
from datetime import date

from bot.text.i18n import ENGLISH, _, spoken

# Spelled out, because the standard library's names follow the host's locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
SHORT_MONTHS = [month[:3] for month in MONTHS]
IN_WORDS = re.compile(rf"\b[A-Z][a-z]{{2}} (\d\d?) ({'|'.join(SHORT_MONTHS)}) (\d{{4}})\b")
A_MONDAY = date(2024, 1, 1)


def in_words(day: date) -> str:
    english = f"{WEEKDAYS[day.weekday()][:3]} {day.day} {SHORT_MONTHS[day.month - 1]} {day.year}"
    return _local(day, "yMMMEd") or english


def restated(text: str) -> str:
    """The text, with each English date from `in_words` put into the current language."""

    def again(found: re.Match[str]) -> str:
        with suppress(ValueError):  # It only looks like a date.
            return in_words(date(int(found[3]), SHORT_MONTHS.index(found[2]) + 1, int(found[1])))
        return found[0]

    return IN_WORDS.sub(again, text)


def in_figures(day: date) -> str:
    """English has the form that a model reads best."""
    return _local(day, "yMMMEd") or f"{WEEKDAYS[day.weekday()][:3]} {day:%Y-%m-%d}"


def short_day(day: date) -> str:
    return _local(day, "MMMd") or f"{day.day} {SHORT_MONTHS[day.month - 1]}"


def day_of_year(month: int, day: int) -> str:
    return _local(A_MONDAY.replace(month=month, day=day), "MMMMd") or f"{day} {MONTHS[month - 1]}"


def short_weekday(day: date) -> str:
    return _local(day, "E") or WEEKDAYS[day.weekday()][:3]


def weekday(number: int) -> str:
    """Monday is 0."""
    if spoken() == ENGLISH:
        return WEEKDAYS[number]
    from babel.dates import get_day_names

    return str(get_day_names(locale=spoken())[number])


def day_of_month(day: int) -> str:
    ending = None if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(day % 10)
    return f"{day}{ending}" if ending and spoken() == ENGLISH else _("{day}th", day=day)


def _local(day: date, skeleton: str) -> str | None:
    """None in English. The skeleton names the fields, and the language says how they are put."""
    if spoken() == ENGLISH:
        return None
    from babel.dates import format_skeleton

    return format_skeleton(skeleton, date(day.year, day.month, day.day), locale=spoken())
