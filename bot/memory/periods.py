"""The months and years that a query names, as in "what did we plan in March 2025?"."""

import re
from typing import NamedTuple

from bot.text import dates

MONTHS = [name.lower() for name in dates.MONTHS]
YEAR = r"(?:19|20)\d\d"
NAMED = re.compile(
    # A month may also be a verb or a person, so it needs a number or a preposition beside it.
    rf"(?P<lead>\b(?:in|on|of|from|during|last|early|late|mid|\d\d?(?:st|nd|rd|th)?)[ -])?"
    rf"\b(?P<month>{'|'.join(MONTHS)})\b"
    rf"(?P<day> \d\d?(?:st|nd|rd|th)?\b)?(?:,? (?P<year>{YEAR})\b)?"
)
NUMERIC = re.compile(rf"\b({YEAR})-(0[1-9]|1[0-2])\b")
YEAR_ALONE = re.compile(rf"\b(?:in|of|from|during) ({YEAR})\b")


class Period(NamedTuple):
    year: int | None
    month: int | None


def named_in(query: str) -> set[Period]:
    query = query.lower()
    found = {Period(int(year), int(month)) for year, month in NUMERIC.findall(query)}
    for lead, month, day, year in NAMED.findall(query):
        if lead or day or year:
            found.add(Period(int(year) if year else None, MONTHS.index(month) + 1))
    return found or {Period(int(year), None) for year in YEAR_ALONE.findall(query)}
