from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from bot.schedule.schedule import Cron, Once, dump, load
from bot.schedule.words import UnclearTime, parse_when, split_when

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2026, 12, 7, 9, 0, tzinfo=UTC)  # A Monday, 10:00 in Berlin.

PHRASES = {
    "in 20 min": "Mon 7 Dec 2026 10:20 CET",
    "20m": "Mon 7 Dec 2026 10:20 CET",
    "in 1h30m": "Mon 7 Dec 2026 11:30 CET",
    "in 1h30": "Mon 7 Dec 2026 11:30 CET",
    "in 1.5 hours": "Mon 7 Dec 2026 11:30 CET",
    "in an hour and a half": "Mon 7 Dec 2026 11:30 CET",
    "in 2 hours and 5 minutes": "Mon 7 Dec 2026 12:05 CET",
    "in half an hour": "Mon 7 Dec 2026 10:30 CET",
    "in a quarter of an hour": "Mon 7 Dec 2026 10:15 CET",
    "in forty-five minutes": "Mon 7 Dec 2026 10:45 CET",
    "ten minutes from now": "Mon 7 Dec 2026 10:10 CET",
    "in 3 days": "Thu 10 Dec 2026 10:00 CET",
    "in 2 weeks at 8am": "Mon 21 Dec 2026 08:00 CET",
    "in 6 months": "Mon 7 Jun 2027 10:00 CEST",
    "Tomorrow 9AM": "Tue 8 Dec 2026 09:00 CET",
    "9.30 p.m. tomorrow": "Tue 8 Dec 2026 21:30 CET",
    "tomorrow evening at 7": "Tue 8 Dec 2026 19:00 CET",
    "tomorrow at half past eight": "Tue 8 Dec 2026 08:30 CET",
    "tomorrow at 12am": "Tue 8 Dec 2026 00:00 CET",
    "the day after tomorrow": "Wed 9 Dec 2026 09:00 CET",
    "tonight": "Mon 7 Dec 2026 20:00 CET",
    "tonight at 1": "Tue 8 Dec 2026 01:00 CET",
    "at noon": "Mon 7 Dec 2026 12:00 CET",
    "at midnight": "Tue 8 Dec 2026 00:00 CET",
    "at 5": "Mon 7 Dec 2026 17:00 CET",
    "at 08:00": "Tue 8 Dec 2026 08:00 CET",
    "at quarter to 5pm": "Mon 7 Dec 2026 16:45 CET",
    "on Friday": "Fri 11 Dec 2026 09:00 CET",
    "Monday 11:00": "Mon 7 Dec 2026 11:00 CET",
    "Monday 09:00": "Mon 14 Dec 2026 09:00 CET",
    "next Monday 11:00": "Mon 14 Dec 2026 11:00 CET",
    "Friday next week": "Fri 18 Dec 2026 09:00 CET",
    "this weekend": "Sat 12 Dec 2026 09:00 CET",
    "on the 3rd": "Sun 3 Jan 2027 09:00 CET",
    "1 April 09:00": "Thu 1 Apr 2027 09:00 CEST",
    "April 1st, 2028 at 5pm": "Sat 1 Apr 2028 17:00 CEST",
    "29 Feb": "Tue 29 Feb 2028 09:00 CET",
    "25/12": "Fri 25 Dec 2026 09:00 CET",
    "12/25/26 8am": "Fri 25 Dec 2026 08:00 CET",
    "3.4.2027": "Sat 3 Apr 2027 09:00 CEST",
    "2027-01-05": "Tue 5 Jan 2027 09:00 CET",
    "2027-01-05T03:30": "Tue 5 Jan 2027 03:30 CET",
    "2027-01-05 03:30 pm": "Tue 5 Jan 2027 15:30 CET",
    "2027-01-05T14:30:00Z": "Tue 5 Jan 2027 15:30 CET",
    "2027-01-05T14:30:00-05:00": "Tue 5 Jan 2027 20:30 CET",
    "tomorrow 9am UTC": "Tue 8 Dec 2026 10:00 CET",
    "tomorrow 9am New York time": "Tue 8 Dec 2026 15:00 CET",
    "Tue 8 Dec 2026 09:00 CET": "Tue 8 Dec 2026 09:00 CET",
    "every 2 hours": "every 2 hours",
    "hourly": "every hour",
    "every 90 min": "every 1 hour 30 minutes",
    "twice a day": "every 12 hours",
    "twice a day at 8am and 8pm": "every day at 08:00 and 20:00",
    "daily": "every day at 09:00",
    "every morning at 6:30": "every day at 06:30",
    "every weekday at 8": "every weekday at 08:00",
    "every day except Sunday at 8": "every day except Sunday at 08:00",
    "every day but Sunday": "every day except Sunday at 09:00",
    "at 7pm except Sat and Sun": "every weekday at 19:00",
    "weekdays at 8, except Tue-Thu": "every Monday and Friday at 08:00",
    "last Friday of the month": "every month on the last Friday at 09:00",
    "first Sunday of the month at 10": "every month on the first Sunday at 10:00",
    "Mon-Fri 7:15": "every weekday at 07:15",
    "Fridays at 16:00": "every Friday at 16:00",
    "every Mon and Thu at 18:30": "every Monday and Thursday at 18:30",
    "on weekends at 10": "every Saturday and Sunday at 10:00",
    "daily at 8:00 and 17:30": "every day at 08:00 and every day at 17:30",
    "monthly on the 1st": "every month on the 1st at 09:00",
    "on the 1st and 15th of every month": "every month on the 1st and 15th at 09:00",
    "every month on the 31st": "every month on the last day at 09:00",
    "every year on 1 April": "every year on 1 April at 09:00",
    "every 2 weeks": "every 2 weeks",
    "every other Friday at 5pm": "every 2 weeks on Friday at 17:00, from Fri 11 Dec 2026",
    "every 3 days at 8": "every 3 days at 08:00, from Tue 8 Dec 2026",
    "every 3 months on the 5th": "every 3 months on the 5th at 09:00, from Tue 5 Jan 2027",
    "0 9 * * 1-5": "every weekday at 09:00",
    "30 7 * * sun": "every Sunday at 07:30",
    "每天早上 8:00": "every day at 08:00",
    "每周一、三下午三点半": "every Monday and Wednesday at 15:30",
    "每30分钟": "every 30 minutes",
    "明天晚上8点": "Tue 8 Dec 2026 20:00 CET",
    "毎週金曜日の17時": "every Friday at 17:00",
    "毎朝７時に": "every day at 07:00",
    "2時間ごと": "every 2 hours",
}


@pytest.mark.parametrize(("words", "meaning"), PHRASES.items())
def test_a_time_phrase(words, meaning):
    schedule = parse_when(words, NOW, BERLIN)
    assert schedule.describe(BERLIN) == meaning
    assert load(dump(schedule)) == schedule


@pytest.mark.parametrize(
    ("words", "expression"),
    [
        ("the first Monday of every month at 10", "0 10 * * 1#1"),
        ("last Friday of the month", "0 9 * * 5L"),
        ("every 2 hours from 9 to 5 on weekdays", "0 9-17/2 * * 1-5"),
        ("every 30 minutes (09:00-18:00)", "*/30 9-17 * * *"),
        ("*/15 * * * *", "*/15 * * * *"),
    ],
)
def test_phrases_that_become_cron(words, expression):
    assert parse_when(words, NOW, BERLIN) == Cron(expression)


@pytest.mark.parametrize(
    ("request_", "time", "rest"),
    [
        ("in 20 min call mum", "in 20 min", "call mum"),
        ("me to call mum tomorrow 9am", "tomorrow 9am", "call mum"),
        ("me in 5m to Call  *Mum*!\nNow.", "in 5m", "Call  *Mum*!\nNow."),
        ("every weekday at 8 stand-up", "every weekday at 8", "stand-up"),
        ("in 1 minute remind me in 1 minute", "in 1 minute", "remind me in 1 minute"),
        ("tomorrow call mum at 5pm", "tomorrow 5pm", "call mum"),
        ("every day take the pills at 8", "daily at 8", "take the pills"),
        ("at 5pm plan for tomorrow", "5pm", "plan for tomorrow"),
        ("tomorrow at 9 book the table on Friday", "tomorrow at 9", "book the table on Friday"),
        ("Friday at 4pm weekly review", "Friday 4pm", "weekly review"),
        ("daily stand-up tomorrow at 9", "tomorrow at 9", "daily stand-up"),
        ("tomorrow prepare Monday's talk", "tomorrow", "prepare Monday's talk"),
        ("tomorrow: 3 eggs", "tomorrow", "3 eggs"),
        ("at 18:00 10 push-ups", "18:00", "10 push-ups"),
        ("buy 1/2 kg of flour, tonight.", "tonight", "buy 1/2 kg of flour"),
        ("meet Tom on Friday", "Friday", "meet Tom"),
        ("tonight toast the nuts", "tonight", "toast the nuts"),
        ("in 5 min tea time", "in 5 min", "tea time"),
        ("0 9 * * 1-5 stand-up", "every weekday at 9", "stand-up"),
        ("明天早上8点给妈妈打电话", "tomorrow 8am", "给妈妈打电话"),
        ("tomorrow", "tomorrow", ""),
        ("every day except weekends run", "every weekday", "run"),
        ("every day at 8 run except at weekends", "every weekday at 8", "run"),
        ("at 5pm offer any day except Sunday", "5pm", "offer any day except Sunday"),
        ("tomorrow say Monday, not Sunday", "tomorrow", "say Monday, not Sunday"),
    ],
)
def test_the_rest_is_kept_as_typed(request_, time, rest):
    assert split_when(request_, NOW, BERLIN) == (parse_when(time, NOW, BERLIN), rest)


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("", "no time"),
        ("call mum", "no time"),
        ("call mum tomorrow about the car", "no time"),
        ("pay the rent by Friday", "no time"),
        ("today call", "what time today"),
        ("every hour during work hours stretch", "next to it"),
        ("yesterday call", "has passed"),
        ("today at 08:00 call", "has passed"),
        ("2020-01-01 call", "has passed"),
        ("in 0 minutes call", "has passed"),
        ("31 February call", "no such date"),
        ("2027-13-01 call", "no such date"),
        ("03/04 call", "day/month"),
        ("call on 03/04 at 9am", "day/month"),
        ("Friday 8 Dec call", "is a Tuesday"),
        ("tomorrow at 25:00 call", "no such time"),
        ("tomorrow at 13am call", "no such time"),
        ("tomorrow at 3 call", "3am or 3pm"),
        ("28 March 02:30 call", "skip"),
        ("every 30 seconds blink", "one minute"),
        ("every 0 days blink", "one minute"),
        ("in 99999999999999999999 days call", "too far"),
        ("in 9000 years call", "too far"),
        ("61 9 * * * call", "Bad minute"),
        ("on Monday and Friday call", "more than one"),
        ("tomorrow 9am IST call", "time zone"),
        ("every day at 9am UTC call", "own time zone"),
        ("tomorrow 9 call", "next to it"),
        ("tomorrow at 930 call", "next to it"),
        ("tomorrow after 5pm call", "next to it"),
        ("tomorrow at 9 or 10 call", "next to it"),
        ("in 2 hours at 5pm call", "next to it"),
        ("call in 2 hours at 5pm", "next to it"),
        ("call 2 days before Friday", "next to it"),
        ("call every second Tuesday", "every other"),
        ("every day until Friday x", "not “until Friday”"),
        ("every day except Christmas run", "not “except Christmas”"),
        ("every day except Sunday morning run", "whole days"),
        ("every Sunday except Sunday run", "no day"),
        ("on Monday but not Tuesday run", "daily repeat"),
        ("monthly except Sunday run", "daily repeat"),
        ("every day at 8 for 10 days pills", "next to it"),
        ("every day at 8 pills until Friday", "until friday"),
        ("tomorrow call at 5pm about the car", "middle"),
    ],
)
def test_what_is_unclear_is_refused_with_a_reason(words, hint):
    with pytest.raises(UnclearTime, match=hint):
        split_when(words, NOW, BERLIN)


@pytest.mark.parametrize("words", ["", "soon", "tomorrow sometime", "before Friday"])
def test_a_phrase_alone_must_be_read_whole(words):
    with pytest.raises(UnclearTime):
        parse_when(words, NOW, BERLIN)


def test_a_future_date_takes_that_date_s_offset():
    new_york = ZoneInfo("America/New_York")
    now = datetime(2026, 3, 1, 12, 0, tzinfo=new_york)
    assert parse_when("1 April 09:00", now, new_york) == Once(datetime(2026, 4, 1, 13, tzinfo=UTC))


def test_a_delay_does_not_depend_on_the_host_s_zone():
    shanghai = ZoneInfo("Asia/Shanghai")
    schedule = parse_when("in 2 minutes", datetime(2026, 12, 7, 2, 18, tzinfo=UTC), shanghai)
    assert schedule.describe(shanghai) == "Mon 7 Dec 2026 10:20 CST"


def test_hours_elapse_but_days_follow_the_wall_clock():
    now = datetime(2026, 10, 24, 12, 0, tzinfo=BERLIN)
    assert "11:00" in parse_when("in 24 hours", now, BERLIN).describe(BERLIN)
    assert "12:00" in parse_when("in 1 day", now, BERLIN).describe(BERLIN)


def test_a_monthly_repeat_does_not_skip_february():
    schedule = parse_when("monthly on the 30th", NOW, BERLIN)
    february = schedule.next_after(datetime(2027, 2, 1, tzinfo=UTC), BERLIN)
    assert february == datetime(2027, 2, 28, 8, tzinfo=UTC)


WORDS = sorted({word for phrase in PHRASES for word in phrase.split()})
PIECES = st.sampled_from([*PHRASES, *WORDS, "0", "99", "9999-12-31", "0001-01-01"])


@seed(1)
@settings(max_examples=1500, deadline=None, database=None)
@given(st.lists(PIECES | st.text(max_size=3), max_size=4).map(" ".join))
def test_any_words_give_a_coming_time_or_a_reason(words):
    try:
        schedule, rest = split_when(words, NOW, BERLIN)
    except UnclearTime:
        return
    assert rest in words
    assert schedule.next_after(NOW, BERLIN) > NOW
    assert schedule.describe(BERLIN)
    assert load(dump(schedule)) == schedule
