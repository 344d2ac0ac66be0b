"""Time words of other languages, from dateparser's data.

dateparser only translates here. Its own reading guesses at whatever is left out, so the English
goes to our parser, which asks instead.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from bot.text.dates import MONTHS, WEEKDAYS
from bot.text.words import word_set

LANGUAGES = word_set("""
    de es fr pt it nl ru uk pl cs sk sv da nb fi tr ro hu el bg hr ca id vi ko he ar hi zh ja""")
DAYS = tuple(name.lower() for name in WEEKDAYS)
NEAR_DAYS = ("1 day ago", "0 day ago", "in 1 day", "in 2 day", "in 1 week", "in 1 month")
WORD = re.compile(r"[^\W\d_]+")
LONGEST_ABBREVIATION = 3
"""German "mit" and Spanish "mar" are short for weekdays, and far more often something else."""

# What dateparser lacks, and what would change a time if it were passed over. Without accents.
ADDITIONS = {
    "day after tomorrow": "pasado manana|depois de amanha|dopodomani",
    "today evening": "ce soir|stasera|vanavond",
    "today night": "esta noche|esta noite",
    "today afternoon": "esta tarde|cet apres-midi|vanmiddag",
    "today morning": "heute morgen|esta manana|ce matin",
    "afternoon": "nachmittags?|(?:por|de) la tarde|(?:da|a) tarde|(?:de l')?apres-midi"
    "|(?:del )?pomeriggio|дня(?<=\\d дня)(?<!через \\d дня)|днем",
    "morning": "fruh|morgens|vormittags?|(?:por|de) la manana|d[ae] manha|(?:du )?matin"
    "|(?:di )?mattina|утра|утром",
    "evening": "abends?|(?:du )?soir|(?:di )?sera|вечера|вечером",
    "night": "nachts?|(?:por|de) la noche|(?:da|a) noite|ночи|ночью",
    "every": "jede[nrs]?|cada|tod[oa]s l?[oa]s|chaque|tous les|ogni|elke|кажд\\w+",
    "next": "(?:nachsten|kommenden)(?! monat)|proxim[oa](?! semana| mes)|prossim[oa]|следующ\\w+",
    "in": "daqui a",
    "": "el|il|na|no|op|kl|klo|saat|a la(?= \\d)|ore(?= \\d)|(?<!\\d )am",
}
ADDED = re.compile("|".join(rf"\b({words})\b" for words in ADDITIONS.values()))
NEXT_AFTER_DAY = re.compile(r"(\S+) (?:prochain|proximo|que viene|prossimo)\b")

# From dateparser's English to ours.
REWORDINGS = [
    (re.compile(source), replacement)
    for source, replacement in {
        r"\b0 day ago\b": "today",
        r"\bin 1 day\b": "tomorrow",
        r"\bin 2 day\b(?= \D*\d|$)": "day after tomorrow",
        r"(?<=\d)\.(?= |$)": "",
        r"\b([ap]m) (\d\d?(?::\d\d)?)\b": r"\2 \1",
        r"(?<!in )(?<!every )\b(\d\d?(?::\d\d)?) hour\b": r"\1",
        rf"(?<![\w:.])(?<!in )(?<!every )(\d\d?(?:[:.]\d\d)?)(?![\w:.])"
        rf"(?! (?:{'|'.join(MONTHS).lower()}|minute|hour|day|week|month))": r"at \1",
        r"(at \S+) (morning|afternoon|evening|night)": r"\1 in the \2",
        r"^(morning|afternoon|evening|night)": r"in the \1",
    }.items()
]


@dataclass(frozen=True)
class Language:
    locale: Any
    words: frozenset[str]
    """All that it has for times."""

    days: dict[str, str]
    """From its names of days to English, such as "freitag" to "friday"."""

    abbreviations: frozenset[str]

    def to_english(self, text: str) -> str | None:
        """None unless every word is one of its time words."""
        from dateparser.conf import settings

        pieces, position = [], 0
        text = NEXT_AFTER_DAY.sub(r"proximo \1", plain(text))
        for added in (*ADDED.finditer(text), None):
            own = text[position : added.start() if added else None].strip()
            if own and not self.locale.is_applicable(own, settings=settings):
                return None
            if self.abbreviations.intersection(WORD.findall(own)):
                return None
            pieces.append(self.locale.translate(own, settings=settings) if own else "")
            if added:
                pieces.append(list(ADDITIONS)[(added.lastindex or 1) - 1])
                position = added.end()
        english = " ".join(" ".join(pieces).split())
        for source, replacement in REWORDINGS:
            english = source.sub(replacement, english)
        return english


def plain(text: str) -> str:
    """In lower case and without accents, which people leave out."""
    letters = unicodedata.normalize("NFKD", text.lower().replace("’", "'"))
    return unicodedata.normalize("NFC", "".join(c for c in letters if not unicodedata.combining(c)))


def candidates(text: str) -> list[Language]:
    """Those that have a time word in the text."""
    text = plain(text)
    words = set(WORD.findall(text))
    return [one for one in _languages() if words & one.words or ADDED.search(text)]


@cache
def day_names() -> dict[str, str]:
    """Of all languages, each with its English."""
    return {name: day for one in _languages() for name, day in one.days.items()}


@cache
def translations(name: str) -> frozenset[str]:
    """Of a month or a weekday, such as "march", without the abbreviations."""
    names = (plain(one) for language in _languages() for one in language.locale.info.get(name, ()))
    return frozenset(one for one in names if len(one) > LONGEST_ABBREVIATION or name == "may")


def days_named(text: str) -> Iterator[tuple[str, str]]:
    """Each word that names a day in another language, with its English. It may have an ending."""
    text = plain(text)
    for name, day in day_names().items():
        if name in text:
            is_unspaced = "\u3040" <= name[-1] <= "\ud7af"
            found = re.search(
                name if is_unspaced else rf"\b{re.escape(name)}(?:s|\w*abend)?\b", text
            )
            if found:
                yield found[0], day


@cache
def _languages() -> list[Language]:
    from dateparser.languages.loader import default_loader  # It is slow to load.

    return [_language(default_loader.get_locale(code)) for code in sorted(LANGUAGES)]


def _language(locale: Any) -> Language:
    info, relative = locale.info, locale.info.get("relative-type", {})
    names = {plain(name): day for day in DAYS for name in info.get(day, ())}
    names |= {plain(name): day for day in NEAR_DAYS for name in relative.get(day, ())}
    short = {
        name
        for name, day in names.items()
        if len(name) <= (LONGEST_ABBREVIATION if day in DAYS else 2)
        and (name < "\u3040" or len(name) == 1)
    }
    lists = (value for value in info.values() if isinstance(value, list))
    every_word = " ".join(word for words in lists for word in words if isinstance(word, str))
    return Language(
        locale,
        frozenset(WORD.findall(plain(f"{every_word} {' '.join(names)}"))),
        {name: day for name, day in names.items() if name not in short},
        frozenset(short),
    )
