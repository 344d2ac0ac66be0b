"""Finding the messages in the source. `make catalogues` runs this to update the .po files.

Babel's own extractor does not look inside f-strings on Python 3.11, and cannot tell which messages
are deferred.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog, pofile

from bot.text.i18n import CATALOGUES, DEFERRED, ENGLISH, LANGUAGES

ROOT = Path(__file__).parents[2]
FORMS_TAKEN = {"_": 1, "N_": 1, "ngettext": 2, "N_ngettext": 2}
TRANSLATED = [language for language in LANGUAGES if language != ENGLISH]
HEADER = """\
# Tidings in {name}.
# Machine-translated by a language model, and not reviewed by a native speaker.
# docs/testing.md says how to correct it.
msgid ""
msgstr ""
"Language: {language}\\n"
"Content-Type: text/plain; charset=utf-8\\n"
"Plural-Forms: {plural_forms}\\n"

"""


@dataclass(frozen=True)
class Use:
    place: str
    forms: tuple[str, ...]
    values: frozenset[str]
    """The placeholders that the call fills."""

    is_deferred: bool


@cache
def modules() -> dict[Path, ast.Module]:
    paths = sorted(path for top in ("bot", "channels") for path in (ROOT / top).rglob("*.py"))
    texts = {path.relative_to(ROOT): path.read_text() for path in paths}
    return {
        path: ast.parse(text) for path, text in texts.items() if "i18n" in text or "N_(" in text
    }


def marker_calls() -> Iterator[tuple[str, str, ast.Call]]:
    """Each with its place and its function's name."""
    for path, module in modules().items():
        calls = (node for node in ast.walk(module) if isinstance(node, ast.Call))
        for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
            if isinstance(call.func, ast.Name) and call.func.id in FORMS_TAKEN:
                yield f"{path}:{call.lineno}", call.func.id, call


@cache
def uses() -> list[Use]:
    found = []
    for place, name, call in marker_calls():
        written = call.args[: FORMS_TAKEN[name]]
        if all(isinstance(one, ast.Constant) for one in written):
            values = {one.arg for one in call.keywords} | ({"count"} if written[1:] else set())
            forms = tuple(one.value for one in written)
            found.append(Use(place, forms, frozenset(values), name.startswith("N_")))
    return found


def read(language: str) -> Catalog:
    path = CATALOGUES / f"{language}.po"
    return pofile.read_po(BytesIO(path.read_bytes())) if path.exists() else Catalog(language)


def updated(language: str, old: Catalog) -> str:
    """With the source's messages in the source's order. A new one has no translation yet."""
    new = Catalog(language)
    for use in uses():
        is_plural = len(use.forms) > 1
        key, known = use.forms if is_plural else use.forms[0], old.get(use.forms[0])
        empty = ("",) * new.num_plurals if is_plural else ""
        new.add(
            key,
            known.string if known and known.id == key else empty,
            auto_comments=[DEFERRED] if use.is_deferred else [],
        )
    for message in new:
        message.flags.clear()
    body = BytesIO()
    pofile.write_po(body, new, width=0, no_location=True, omit_header=True)
    names = {"name": LANGUAGES[language], "language": language, "plural_forms": new.plural_forms}
    return HEADER.format(**names) + body.getvalue().decode().rstrip() + "\n"


if __name__ == "__main__":
    for language in TRANSLATED:
        (CATALOGUES / f"{language}.po").write_text(updated(language, read(language)))
        empty = [one for one in read(language) if not all(one.string or [""])]
        print(f"{language}: {len(empty)} to translate")
