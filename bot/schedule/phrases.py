"""Finding time phrases in text: runs of parts that fit together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.schedule import cjk, english
from bot.schedule.vocabulary import WEEKDAY, Part, fold, pattern
from bot.schedule.when import When
from bot.schedule.zones import find_zone
from bot.text.i18n import N_

TOO_FAR = N_("That is too far away. Give a nearer time.")

PARTS = (*english.PARTS, *cjk.PARTS)
WORD_START = pattern(r"(?<![\wÀ-ɏ/.@#$£€+])(?<!\w-)(?<!\d:)[\w*@`]|[一-鿿]")
BETWEEN_PARTS = pattern(r" ?[,(の的]? ?")
POSSESSIVE = ("的", "の")
# These also begin ordinary text: "weekly review", "Monday meeting", "sun cream", "1/2 cup".
WEAK = pattern(
    rf"{english.ADVERB}|(?:{WEEKDAY}|{english.DAY_SET})(?: {english.DAYPART})?|\d+/\d+"
    rf"|noon|midday|midnight|[每毎][日周週月]|今[天日]|{cjk.DAYPART}|[一十]点"
)
ZONE = pattern(
    r" ?\(?(?:((?:utc|gmt)(?:[+-]\d\d?(?::?\d\d)?)?|[ecmp][sd]?t|[cew]es?t|[bijk]st|ae[sd]t|msk"
    r"|hkt|sgt|nz[sd]t|(?:africa|america|asia|atlantic|australia|europe|pacific)/[\w/-]+)"
    r"|([a-z]+(?: [a-z]+)??) time)\b\)?"
)
MORE_WORDS = pattern(r" (?!(?:to|at|on|in|from|between)\b)[a-z]")


@dataclass(frozen=True)
class Phrase:
    """`weak` marks a lone word that may not be meant as a time at all."""

    when: When
    start: int
    end: int
    weak: bool


def find_phrases(text: str, *, exceptions: bool = True) -> Iterator[Phrase]:
    """Every time phrase in the text, from left to right. An exception is "except Sunday"."""
    parts = (*PARTS, english.SKIPPED_DAYS) if exceptions else PARTS
    folded = fold(text)
    position = 0
    while word := WORD_START.search(folded, position):
        phrase = _phrase_at(folded, word.start(), parts)
        position = phrase.end if phrase else word.end()
        if phrase and not folded.startswith(POSSESSIVE, phrase.end):
            yield phrase


def _phrase_at(text: str, start: int, parts: Sequence[Part]) -> Phrase | None:
    first = _part_at(text, start, parts)
    if first is None:
        return None
    when, end = first
    while True:
        gap = BETWEEN_PARTS.match(text, end)
        assert gap is not None
        part = _zone_at(text, end) if when.clocks or when.cron else None
        if part is None:
            after_day = when.names_day and not when.clocks
            part = _part_at(text, gap.end(), (*parts, english.BARE_CLOCK) if after_day else parts)
            if part is None or _begins_the_message(text, gap.end(), part[1], when):
                break
        if (both := when.plus(part[0])) is None:
            break
        when, end = both, part[1]
        if "(" in gap[0] and text.startswith(")", end):
            end += 1
    return Phrase(when, start, end, weak=WEAK.fullmatch(text, start, end) is not None)


def _begins_the_message(text: str, start: int, end: int, so_far: When) -> bool:
    """In "Friday at 4pm weekly review", "weekly" is not part of the time."""
    is_noun_phrase = WEAK.fullmatch(text, start, end) and MORE_WORDS.match(text, end)
    return bool(is_noun_phrase and so_far.names_time and (so_far.names_day or so_far.recurring))


def _part_at(text: str, start: int, parts: Sequence[Part]) -> tuple[When, int] | None:
    matches = [(match, part) for part in parts if (match := part.pattern.match(text, start))]
    if not matches:
        return None
    match, part = max(matches, key=lambda found: found[0].end())
    try:
        return part.read(match), match.end()
    except OverflowError:
        return When(problem=TOO_FAR), match.end()
    except ValueError as error:
        return When(problem=str(error)), match.end()


def _zone_at(text: str, start: int) -> tuple[When, int] | None:
    match = ZONE.match(text, start)
    if match is None or (match[2] and not find_zone(match[2])):
        return None
    closes_another_bracket = match[0].endswith(")") and "(" not in match[0]
    return When(zone=match[1] or match[2]), match.end() - closes_another_bracket
