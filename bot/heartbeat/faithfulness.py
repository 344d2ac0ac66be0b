"""Keeping an alert to its evidence: a name, date or amount that is not there must not be sent."""

import re
from collections.abc import Iterator, Sequence

from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.tasks.doubts import is_foreign
from bot.schedule.languages import plain
from bot.schedule.schedule import MONTHS, WEEKDAYS
from bot.schedule.vocabulary import NUMBERS
from bot.text.markdown import shorten

OWN_WORDS = 300
NUMBER = re.compile(r"\d+(?:[.,'\u202f]\d+)*")
NAME = re.compile(
    r"(?<=[^.!?:\s“\"(] )[A-ZÀ-Þ]\w{2,}"
    r"|\b[A-ZÀ-Þ]\w{2,}(?= (?:asks|says|wants|wrote|writes|replied)\b)"
)
"""A capital inside a sentence, or at its start before a verb that people do."""

CALENDAR_WORDS = (*MONTHS, *WEEKDAYS)
NO_NAMES = ("She", "They", "Someone", "You", "Your", "The")


def faithful(description: str, cited: Sequence[NewsItem], known: str) -> str:
    """The description, or else the evidence's own words. The model was also told `known`."""
    evidence = "\n".join([known, *(part for one in cited for part in _shown(one))])
    return own_words(cited) if next(_inventions(description, evidence), None) else description


def own_words(cited: Sequence[NewsItem]) -> str:
    share = max(OWN_WORDS // len(cited), 100)
    return "\n".join(f"“{shorten(one.change or one.text, share)}”" for one in cited[:5])


def _shown(news_item: NewsItem) -> list[str]:
    own = news_item.author, news_item.title, news_item.source_name, news_item.text, news_item.change
    return [*own, *news_item.background.lines.values()]


def _inventions(description: str, evidence: str) -> Iterator[str]:
    numbers, words = set(_numbers_in(evidence)), plain(evidence)
    numbers |= {str(value) for word, value in NUMBERS.items() if re.search(rf"\b{word}\b", words)}
    for number in NUMBER.findall(description):
        if _bare(number) not in numbers:
            yield number
    # In German every noun has a capital, and a translation has other names for the days.
    for name in () if is_foreign(description) else NAME.findall(description):
        is_date = name in CALENDAR_WORDS
        if name not in NO_NAMES and not _stands_in(name, words, is_date):
            yield name


def _stands_in(name: str, words: str, is_date: bool) -> bool:
    if not is_date:
        return plain(name).removesuffix("s") in words
    in_figures = name in MONTHS and f"-{MONTHS.index(name) + 1:02}-" in words
    return (
        in_figures
        or re.search(rf"\b{name[:3].lower()}(?:{name[3:].lower()})?\b", words) is not None
    )


def _numbers_in(text: str) -> Iterator[str]:
    """Each whole, and in its parts, since "14.12.2026" holds a day. 14:00 may be told as 2 pm."""
    for number in NUMBER.findall(text):
        yield _bare(number)
        if number.count(".") == 2:
            yield from map(_bare, number.split("."))
    yield from (str(int(hour) - 12) for hour in re.findall(r"\b(1[3-9]|2[0-3]):\d\d", text))
    for hour, half in re.findall(r"(?i)\b(\d\d?)(?::\d\d)? ?([ap])\.?m\b", text):
        yield from ("", str(int(hour) + 12 * (half.lower() == "p")))


def _bare(number: str) -> str:
    """1,200.00 is 1200."""
    return re.sub(r"\D", "", re.sub(r"[.,]00$", "", number)).lstrip("0")
