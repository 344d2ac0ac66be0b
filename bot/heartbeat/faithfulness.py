"""Keeping an alert to its evidence: a name, date or amount that is not there must not be sent."""

import re
from collections.abc import Iterator, Sequence

from stop_words import get_stop_words  # type: ignore[import-untyped]

from bot.conversation.restating import telling_words
from bot.heartbeat.news_items import NewsItem
from bot.schedule import languages
from bot.schedule.languages import plain
from bot.schedule.vocabulary import NUMBERS
from bot.text.dates import MONTHS, WEEKDAYS
from bot.text.markdown import shorten
from bot.text.words import word_set

OWN_WORDS = 300
SENTENCE_END = re.compile(r"(?<=[^\d][.!?])\s+|(?<=[。！？])|\n\s*\n")
NUMBER = re.compile(r"\d+(?:[.,]\d+|[' \u202f]\d{3}\b)*")
CLOCK = re.compile(r"(?i)\b(\d\d?)(?::(\d\d))? ?([ap])\.?m\b|\b(\d\d?):(\d\d)\b")
NUMERIC_DATE = re.compile(r"\b\d{1,4}[./-]\d\d?[./-]\d{1,4}\b")
LARGE_NUMBER = re.compile(r"\b(?:hundred|thousand|million)\b")
NAME = re.compile(
    r"(?<=[^.!?\s“\"(] )[A-ZÀ-Þ][a-zß-ÿ]{2,}"
    r"|\b[A-ZÀ-Þ][a-zß-ÿ]{2,}(?<!ment)(?<!ion)(?<!ing)(?<![^aiu]s)"
    r"(?= (?:[a-z]{3,}(?:s|ed)|wrote)\b)"
)
"""A capital inside a sentence, or at its start before a verb."""

IS_ENGLISH = re.compile(r"\b(?:the|by|is|are|for|your?|to|of|and|has|from|on|at|with)\b")
NO_NAMES = word_set("euro euros dollar dollars pound pounds today tomorrow")


def faithful(description: str, cited: Sequence[NewsItem], known: str) -> str:
    """The description, or else the evidence's own words. Names may also come from `known`."""
    evidence = "\n".join(part for one in cited for part in _shown(one))
    invented = any(_new_figures(description, evidence)) or any(
        _new_names(description, evidence, known)
    )
    return own_words(cited, description) if invented else description


def own_words(cited: Sequence[NewsItem], about: str) -> str:
    """Of a long text, from the sentence that shares most with `about`."""
    room, wanted = max(OWN_WORDS // len(cited), 100), telling_words(about)

    def quote(text: str) -> str:
        sentences = SENTENCE_END.split(text[:20_000])
        shared = [len(wanted & telling_words(sentence)) for sentence in sentences]
        best = shared.index(max(shared))
        is_in_reach = len(" ".join(sentences[: best + 1])) <= room
        return shorten(text if is_in_reach or not best else f"…{' '.join(sentences[best:])}", room)

    return "\n".join(f"“{quote(one.change or one.text)}”" for one in cited[:5])


def _shown(news_item: NewsItem) -> list[str]:
    own = news_item.author, news_item.title, news_item.source_name, news_item.text, news_item.change
    return [*own, *news_item.background.lines.values()]


def _new_figures(description: str, evidence: str) -> Iterator[str]:
    words = set(re.findall(r"[a-z]+", evidence.lower()))
    numbers = {*map(_value, NUMBER.findall(CLOCK.sub(" ", evidence)))}
    numbers |= {*map(_value, _date_figures(evidence))}
    numbers |= {str(value) for word, value in NUMBERS.items() if word in words}
    times = set(map(_time, CLOCK.finditer(evidence)))
    for clock in CLOCK.finditer(description):
        hour, minute = _time(clock)
        # "At 3" in the evidence may be told as 3 pm.
        if (hour, minute) not in times and (minute or not {str(hour), str(hour % 12)} & numbers):
            yield clock[0]
    for number in NUMBER.findall(CLOCK.sub(" ", description)):
        if not {_value(number)} <= numbers and not set(map(_value, number.split())) <= numbers:
            yield number
    yield from set(LARGE_NUMBER.findall(description.lower())) - words


def _new_names(description: str, evidence: str, known: str) -> Iterator[str]:
    if not IS_ENGLISH.search(description):  # In German, every noun has a capital.
        return
    words = set(languages.WORD.findall(plain(evidence)))
    names = words | set(languages.WORD.findall(plain(known))) | NO_NAMES | {*get_stop_words("en")}
    for name in NAME.findall(description):
        if name in (*MONTHS, *WEEKDAYS):
            if not _names_date(name, evidence, words):
                yield name
        elif not {plain(name), plain(name).removesuffix("s"), f"{plain(name)}s"} & names:
            yield name


def _names_date(name: str, evidence: str, words: set[str]) -> bool:
    """In English, in figures or in another language."""
    if {name.lower(), name[:3].lower()} & words:
        return True
    if name in MONTHS and MONTHS.index(name) + 1 in map(int, _date_figures(evidence)):
        return True
    return bool(languages.translations(name.lower()) & words)


def _date_figures(text: str) -> list[str]:
    return [part for day in NUMERIC_DATE.findall(text) for part in re.split(r"\D", day)]


def _time(clock: re.Match[str]) -> tuple[int, int]:
    if clock[3] is None:
        return int(clock[4]), int(clock[5])
    return int(clock[1]) % 12 + 12 * (clock[3].lower() == "p"), int(clock[2] or 0)


def _value(number: str) -> str:
    """1,200.00, 1.200 and 1 200 are all 1200, but 12.50 is not 1250."""
    whole, cents = (
        (found[1], found[2])
        if (found := re.fullmatch(r"(.*)[.,](\d\d?)", number))
        else (number, "")
    )
    digits = re.sub(r"\D", "", whole).lstrip("0")
    return f"{digits}.{cents}".rstrip("0").rstrip(".") if cents else digits
