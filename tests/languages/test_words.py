"""Dates, numbers, commands and deferred English, outside any chat."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.heartbeat.tasks.parser import parse
from bot.schedule.schedule import Cron, Cycle, Every, Once
from bot.text.deferred import translated
from bot.text.i18n import _, speaking

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 1, 5, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("language", "schedule", "words"),
    [
        ("de", Once(NOW), "Di., 5. Jan. 2027 15:00 CET"),
        ("es", Once(NOW), "mar, 5 ene 2027 15:00 CET"),
        ("zh", Once(NOW), "2027年1月5日周二 15:00 CET"),
        ("fr", Once(NOW), "Tue 5 Jan 2027 15:00 CET"),
        ("de", Every(timedelta(hours=1)), "jede Stunde"),
        ("es", Every(timedelta(minutes=61)), "cada 1 hora 1 minuto"),
        ("es", Every(timedelta(hours=2)), "cada 2 horas"),
        ("de", Cron("0 8 * * 1,3,5"), "jeden Montag, Mittwoch und Freitag um 08:00"),
        ("de", Cron("0 8 1,15 * *"), "jeden Monat am 1. und 15. um 08:00"),
        ("de", Cron("0 9-13/2 * * 1-5"), "montags bis freitags um 09:00, 11:00 und 13:00"),
        ("zh", Cron("0 8 29 2 *"), "每年2月29日 08:00"),
        (
            "de",
            Cycle(NOW.replace(tzinfo=None), 14, "day"),
            "alle 2 Wochen am Dienstag um 14:00, ab Di., 5. Jan. 2027",
        ),
    ],
)
def test_schedules_in_words(language, schedule, words):
    with speaking(language):
        assert schedule.describe(ZONE) == words


def test_a_value_is_neither_respelt_nor_a_template():
    with speaking("de", "!"):
        said = _(
            "I now pass over mail from {address}. Remove that line in /tasks to undo it.",
            address="/tasks {x}",
        )
    assert said.startswith("Mails von /tasks {x} übergehe") and "Zeile in !tasks," in said


@pytest.mark.parametrize(
    ("english", "german"),
    [
        (
            "The server answered with status 503: it will be tried again.",
            "Der Server hat mit Status 503 geantwortet: es wird erneut versucht.",
        ),
        (
            "A mailbox is full. Somebody's own words. That leaves 1 item unread.",
            "Ein Postfach ist voll. Somebody's own words. Damit bleibt 1 Eintrag ungelesen.",
        ),
        (
            "The server failed, with status 500. A mailbox is full.",
            "Der Server ist mit Status 500 gescheitert. Ein Postfach ist voll.",
        ),
        (
            "A task can have 1,000 characters at most.",
            "Eine Aufgabe darf höchstens 1.000 Zeichen haben.",
        ),
        ("it came Tue 5 Jan 2027 15:00 CET", "es kam am Di., 5. Jan. 2027 15:00 CET"),
        (
            "“A. B {x}” could not be read as a schedule.",
            "„A. B {x}“ ließ sich nicht als Zeitplan lesen.",
        ),
        ("Tue 31 Feb 2027 has passed.", "Tue 31 Feb 2027 ist vorbei."),
        ("An extension's {own} error.", "An extension's {own} error."),
    ],
)
def test_english_that_was_stored_is_translated_as_far_as_it_is_ours(english, german):
    assert translated(english) == english
    with speaking("de"):
        assert translated(english) == german


def test_an_english_error_is_respelt_only_where_it_is_ours():
    ours = "None of your addresses is invited to it: /addresses can add one."
    with speaking("en", "!"):
        assert translated(f"{ours} See /tmp.") == f"{ours.replace('/', '!')} See /tmp."


def test_one_persons_language_does_not_reach_another_through_the_parsers_cache():
    text = "- On 2026-03-01 at 9am, send me the news"
    with speaking("zh"):
        parse(text, NOW, ZONE)
    assert parse(text, NOW, ZONE).warnings == ("Line 1: Sun 1 Mar 2026 09:00 CET has passed.",)
