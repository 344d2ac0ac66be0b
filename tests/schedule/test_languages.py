from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from bot.schedule.words import UnclearTime, split_when

NOW, BERLIN = datetime(2026, 12, 7, 9, tzinfo=UTC), ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("words", "when", "rest"),
    [
        ("Friseur am Freitag 23:30", "Fri 11 Dec 2026 23:30", "Friseur"),
        ("23:30 morgen Friseur", "Tue 8 Dec 2026 23:30", "Friseur"),
        ("5 April um 14 Uhr Zahnarzt", "Mon 5 Apr 2027 14:00", "Zahnarzt"),
        ("heute Abend um 8 Müll", "Mon 7 Dec 2026 20:00", "Müll"),
        ("um 18.30 Uhr mit Oma reden", "Mon 7 Dec 2026 18:30", "mit Oma reden"),
        ("jeden Freitag um 16 Uhr Rückblick", "every Friday at 16:00", "Rückblick"),
        ("regar mañana a las 8 de la tarde", "Tue 8 Dec 2026 20:00", "regar"),
        ("pasado mañana a las 10 dentista", "Wed 9 Dec 2026 10:00", "dentista"),
        ("полить цветы завтра в 23:30", "Tue 8 Dec 2026 23:30", "полить цветы"),
        ("через 20 минут чай", "Mon 7 Dec 2026 10:20", "чай"),
        ("23:30 amanhã regar as plantas", "Tue 8 Dec 2026 23:30", "regar as plantas"),
        ("vendredi prochain à 14h30 dentiste", "Fri 11 Dec 2026 14:30", "dentiste"),
        ("tomorrow at 6p water", "Tue 8 Dec 2026 18:00", "water"),
        ("5 Jan 14.30 water", "Tue 5 Jan 2027 14:30", "water"),
        ("5 Jan 1430 water", "Tue 5 Jan 2027 14:30", "water"),
        ("tomorrow 1430 water", "Tue 8 Dec 2026 14:30", "water"),
        ("tomorrow 9.30 gym", "Tue 8 Dec 2026 09:30", "gym"),
        ("in 2 weeks on Friday water", "Fri 25 Dec 2026 09:00", "water"),
        ("17:00 i need to call Morgan", "Mon 7 Dec 2026 17:00", "i need to call Morgan"),
        ("at 5pm prepare for tomorrow", "Mon 7 Dec 2026 17:00", "prepare for tomorrow"),
        ("today at 6pm call Frida", "Mon 7 Dec 2026 18:00", "call Frida"),
    ],
)
def test_what_is_read(words, when, rest):
    schedule, text = split_when(words, NOW, BERLIN)
    assert (schedule.describe(BERLIN)[: len(when)], text) == (when, rest)


@pytest.mark.parametrize(
    ("words", "asked_about"),
    [
        ("water the plants tommorow at 11pm", "tommorow"),
        ("water the plants 2moro 11pm", "2moro"),
        ("at 11pm water the plants on fridy", "fridy"),
        ("water the plants 12.01. 23:30", "12.01."),
        ("water the plants new year's eve at 11pm", "new year's eve"),
        ("23:30 mrogen Friseur", "mrogen"),
        ("23:30 Friseur morgen anrufen", "morgen"),
        ("morgen um halb acht Müll", "halb"),
        ("morgen Müll um 7", "morgen"),
        ("tomorrow 12.50 euros to Sam", "12"),
    ],
)
def test_it_asks_and_never_takes_today(words, asked_about):
    with pytest.raises(UnclearTime, match=asked_about):
        split_when(words, NOW, BERLIN)
