"""Translating what was first said in English, because the log, a table or a model gets it too.

Such a text may have been stored for days, or have come from another process, so nothing but its
words says which message it is. It is matched against the messages that `N_` marks. Whatever
matches none of them stays as it is.
"""

import re
from dataclasses import dataclass
from functools import cache
from string import Formatter

from bot.text import dates
from bot.text.i18n import ENGLISH, LANGUAGES, _, catalogue, ngettext, spelt, spoken

OUR_WORDS = ("cause", "fix", "what")
"""A placeholder whose name starts so holds another such message. `when` holds a date."""

NUMBERS = ("count", "most")
FREE_TEXT = ("task", "text")
LONGEST = 2000
SENTENCE_END = re.compile(r"(?<=[.?]) (?=\S)")


@dataclass(frozen=True)
class _Template:
    forms: tuple[str, ...]
    pattern: str
    words: str
    """Its longest stretch with no placeholder, which rules most texts out quickly."""


def translated(english: object) -> str:
    """An error or a text, in the language that is spoken now and with its commands as typed."""
    text = str(english)
    if len(text) > LONGEST or (spoken() == ENGLISH and spelt(text) == text):
        return text
    breaks = [found.start() for found in SENTENCE_END.finditer(text)]
    for end in (len(text), *reversed(breaks)):
        if (start := _one_message(text[:end])) is not None:
            return f"{start} {translated(text[end + 1 :])}" if text[end:] else start
    return f"{text[: breaks[0]]} {translated(text[breaks[0] + 1 :])}" if breaks else text


def _one_message(text: str) -> str | None:
    for template in _templates():
        if template.words in text and (found := re.fullmatch(template.pattern, text, re.DOTALL)):
            values = {name: _value(name, value) for name, value in found.groupdict().items()}
            if len(template.forms) == 1:
                message = _(template.forms[0], **values)
            else:
                singular, plural = template.forms
                message = ngettext(singular, plural, int(str(values.get("count", 1))), **values)
            return message if "`" in text else message.replace("`", "")
    return None


def _value(name: str, english: str) -> str | int:
    if name.startswith(NUMBERS):
        return int(english.replace(",", ""))
    if name == "when":
        return dates.restated(english)
    if not name.startswith(OUR_WORDS):
        return english
    if (message := translated(english)) == english and (whole := _one_message(f"{english}.")):
        return whole.rstrip(".。")  # A sentence that has become part of a longer one.
    return message


@cache
def _templates() -> list[_Template]:
    """The wordiest first, as it is the most exact. Every catalogue lists the same English."""
    deferred = catalogue(next(one for one in LANGUAGES if one != ENGLISH)).deferred
    found = [_template(forms, form) for forms in deferred for form in forms]
    return sorted(found, key=lambda template: -len(template.words))


def _template(forms: tuple[str, ...], form: str) -> _Template:
    pattern, stretches = "", []
    for words, name, _spec, _conversion in Formatter().parse(form):
        stretches += words.split("`")
        pattern += re.escape(words).replace("`", "`?")  # Plain text has lost its backticks.
        if name and f"(?P<{name}>" in pattern:
            pattern += f"(?P={name})"
        elif name:
            pattern += f"(?P<{name}>{_shape(name, is_quoted=words.endswith('“'))})"
    return _Template(forms, pattern, max(stretches, key=len))


def _shape(name: str, *, is_quoted: bool) -> str:
    if name.startswith(NUMBERS):
        return r"[0-9][0-9,]*"
    if is_quoted or name.startswith((*OUR_WORDS, *FREE_TEXT)):
        return ".*?"
    # A plain value must not swallow the sentences that follow its own.
    return r"(?:(?!\. [A-Z]).)*?"
