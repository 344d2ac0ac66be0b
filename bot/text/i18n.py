"""The bot's own words in chat, in the language of the person who will read them.

A message is a whole sentence with named placeholders, whose values are given as keywords. They are
filled in last, so other people's text is never translated, respelt or taken for a template.
"""

import gettext
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from string import Formatter
from typing import Any

ENGLISH = "en"
LANGUAGES = {ENGLISH: "English", "de": "Deutsch", "es": "Español", "zh": "简体中文"}
CATALOGUES = Path(__file__).parent / "catalogues"
DEFERRED = "deferred"
"""The comment in a catalogue on the messages that `N_` marks."""

COMMAND = re.compile(r"(?<![\w/.}])/(?=[a-z]+\b(?!/))", re.ASCII)
"""The slash of a chat command, and not of a path or of "day/month"."""

_language = ContextVar("language", default=ENGLISH)
_command_sign = ContextVar("command_sign", default="/")


@contextmanager
def speaking(language: str | None, command_sign: str = "/") -> Iterator[None]:
    """Words that are made inside are in this language. Anywhere else they are English."""
    language_before = _language.set(language or ENGLISH)
    sign_before = _command_sign.set(command_sign)
    try:
        yield
    finally:
        _command_sign.reset(sign_before)
        _language.reset(language_before)


def spoken() -> str:
    """The language that words are made in now. One that has no catalogue gets English."""
    return language if (language := _language.get()) in LANGUAGES else ENGLISH


def primary(tag: str) -> str:
    """The language of a tag such as "de-AT" or "zh_CN"."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]


def english_name(language: str | None) -> str | None:
    """How to name the language to a model. None for English, and for one that is not known."""
    if language in (None, ENGLISH):
        return None
    from babel import Locale

    name: str | None = Locale(ENGLISH).languages.get("zh_Hans" if language == "zh" else language)
    return name


def _(message: str, /, **values: object) -> str:
    return _filled(catalogue(spoken()).translations.gettext(message), values)


def ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    """`count` also fills the placeholder of that name."""
    template = catalogue(spoken()).translations.ngettext(singular, plural, count)
    return _filled(template, {**values, "count": count})


def N_(message: str, /, **values: object) -> str:
    """English for now: a constant, an error, or a text that is stored or logged.

    Where it is shown in chat, pass a constant to `_`, and anything else to `deferred.translated`.
    """
    return message.format_map(values) if values else message


def N_ngettext(singular: str, plural: str, count: int, /, **values: object) -> str:
    return N_(singular if count == 1 else plural, count=count, **values)


def spelt(words: str) -> str:
    """Our own words, with their commands as they are typed in this chat."""
    sign = _command_sign.get()
    return words if sign == "/" else COMMAND.sub(sign, words)


def listed(words: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = words
    if spoken() == ENGLISH:
        return f"{', '.join(others)} and {last}" if others else last
    from babel.lists import format_list

    return format_list([*others, last], locale=spoken())


def all_of(words: Iterable[str]) -> str:
    """As in "a and b and c"."""
    return _(" and ").join(words)


def one_of(words: Iterable[str]) -> str:
    return _(" or ").join(words)


@dataclass(frozen=True)
class Catalogue:
    translations: gettext.NullTranslations
    deferred: tuple[tuple[str, ...], ...] = ()
    """Each message's English: one form, or its singular and its plural."""


@cache
def catalogue(language: str) -> Catalogue:
    """Compiled at its first use, so that English costs no import of Babel."""
    if language == ENGLISH:
        return Catalogue(gettext.NullTranslations())
    from babel.messages import mofile, pofile

    with (CATALOGUES / f"{language}.po").open("rb") as source:
        messages = pofile.read_po(source)
    compiled = BytesIO()
    mofile.write_mo(compiled, messages)
    compiled.seek(0)
    deferred = (one.id for one in messages if DEFERRED in one.auto_comments)
    return Catalogue(
        gettext.GNUTranslations(compiled),
        tuple((forms,) if isinstance(forms, str) else tuple(forms) for forms in deferred),
    )


class _LocalNumbers(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        """Groups digits as the language does: in German, 100,000 would mean a hundred."""
        if format_spec != "," or spoken() == ENGLISH:
            return format(value, format_spec)
        from babel.numbers import format_decimal

        return format_decimal(value, locale=spoken())


def _filled(template: str, values: Mapping[str, object]) -> str:
    return _LocalNumbers().vformat(spelt(template), (), values) if values else spelt(template)
