"""Each catalogue is whole, and the source uses it rightly. `make catalogues` updates them."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from string import Formatter

import pytest

from bot.text.deferred import NUMBERS, translated
from bot.text.i18n import CATALOGUES, COMMAND, DEFERRED, _, ngettext, speaking
from channels.markup.render import render
from tests.languages import extraction
from tests.languages.extraction import TRANSLATED, marker_calls, modules, uses

each_language = pytest.mark.parametrize("language", TRANSLATED)
read = cache(extraction.read)


def pairs(language: str) -> Iterator[tuple[str, str, bool]]:
    """The English, its translation, and whether that is only for a count of one."""
    for message in read(language):
        if message.pluralizable:
            for number, form in enumerate(message.string):
                is_singular = number == 0 and len(message.string) > 1
                yield message.id[0 if is_singular else 1], form, is_singular
        elif message.id:
            yield message.id, message.string, False


def placeholders(template: str) -> set[tuple[str, str, str | None]]:
    return {part[1:] for part in Formatter().parse(template) if part[1] is not None}


def names(template: str) -> set[str]:
    return {name for name, *_rest in placeholders(template)}


@each_language
def test_a_catalogue_has_every_message_of_the_source_and_no_other(language):
    catalogue = read(language)
    listed = {one.id if one.pluralizable else (one.id,): one for one in catalogue if one.id}

    assert listed.keys() == {use.forms for use in uses()}
    assert not catalogue.obsolete
    deferred = {forms for forms, one in listed.items() if DEFERRED in one.auto_comments}
    assert deferred == {use.forms for use in uses() if use.is_deferred}


@each_language
def test_every_message_is_translated_and_marked_as_a_machines_work(language):
    assert [english for english, translation, _one in pairs(language) if not translation] == []
    assert [one.id for one in read(language) if one.id and one.fuzzy] == []
    assert "# Machine-translated" in (CATALOGUES / f"{language}.po").read_text()


@each_language
def test_a_translation_keeps_the_placeholders(language):
    for english, translation, is_singular in pairs(language):
        lost = placeholders(english) - placeholders(translation)
        assert {name for name, *_rest in lost} <= ({"count"} if is_singular else set()), translation
        assert placeholders(translation) <= placeholders(english), translation


@each_language
@pytest.mark.parametrize(
    "typed",
    [
        rf"{COMMAND.pattern}[a-z]+",
        r"`[^`]*`",
        r"\b[A-Z]+(?:_[A-Z]+)+\b|\}_[A-Z]+|--[a-z]+|\b(?:from|subject):[a-z\"]+",
    ],
    ids=["commands", "code", "settings and filters"],
)
def test_a_translation_keeps_what_is_to_be_typed(language, typed):
    for english, translation, _one in pairs(language):
        found = (Counter(re.findall(typed, text, re.ASCII)) for text in (english, translation))
        assert next(found) == next(found), translation


@each_language
def test_a_translation_keeps_the_examples_that_the_parser_reads(language):
    for english, translation, _one in pairs(language):
        for example in re.findall(r"“([^“”{]+)”", english):
            assert example in translation, translation


@each_language
def test_a_translation_has_the_same_markup(language):
    def markup(template: str) -> tuple[object, ...]:
        text = template.format_map(dict.fromkeys(names(template), 7))
        styles = Counter(span.style for span in render(text) if span.style != plain)
        return styles, Counter(re.findall(r"[*`\[\]<>|~\\\n]|\b_|_\b", text))

    [plain] = {span.style for span in render("words")}
    for english, translation, _one in pairs(language):
        assert markup(translation) == markup(english), translation


@each_language
def test_a_deferred_message_is_known_again_by_its_english(language):
    for use in (use for use in uses() if use.is_deferred):
        values = {n: 1234 if n.startswith(NUMBERS) else f"<{n}>" for n in names(use.forms[-1])}
        with speaking(language):
            if len(use.forms) == 1:
                expected = _(use.forms[0], **values)
            else:
                expected = ngettext(*use.forms, 1234, **values)
            assert translated(use.forms[-1].format_map(values)) == expected, use.place


def test_each_call_fills_the_placeholders_of_its_message():
    for use in uses():
        if use.values or not use.is_deferred:
            assert set().union(*map(names, use.forms)) == use.values, use.place


def test_no_text_is_put_together_before_it_is_translated():
    """It would be missing from the catalogues, and its braces would be taken for placeholders."""
    for place, _name, call in marker_calls():
        assert not isinstance(call.args[0], ast.JoinedStr | ast.BinOp), place


def test_no_module_shadows_the_function_or_translates_while_it_is_imported():
    for path, module in modules().items():
        nodes = list(ast.walk(module))
        if not any(isinstance(node, ast.alias) and node.name == "_" for node in nodes):
            continue
        functions = (ast.FunctionDef, ast.AsyncFunctionDef)
        bodies = (part for node in nodes if isinstance(node, functions) for part in node.body)
        run_later = {node for part in bodies for node in ast.walk(part)}
        for node in nodes:
            assert not (isinstance(node, ast.arg) and node.arg == "_"), (path, node.lineno)
            if isinstance(node, ast.Name) and node.id in ("_", "ngettext"):
                assert isinstance(node.ctx, ast.Load) and node in run_later, (path, node.lineno)
