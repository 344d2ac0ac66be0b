"""The parts of a Chinese or Japanese time phrase."""

import re
from datetime import timedelta
from functools import partial

from bot.schedule.vocabulary import Match, Part, any_of, pattern, register
from bot.schedule.when import LAST, Clock, Span, When

PARTS: list[Part] = []
part = partial(register, PARTS, "(?:には?)?")


DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2, "兩": 2}
DIGIT = any_of(DIGITS)
NUMBER = rf"(?:\d{{1,9}}|{DIGIT}?十{DIGIT}?|{DIGIT})"

MINUTES_IN = {"分": 1, "分钟": 1, "分鐘": 1, "小时": 60, "小時": 60, "時間": 60}
SPANS = dict.fromkeys(("天", "日"), Span(1)) | dict.fromkeys(("周", "週", "週間"), Span(7))
SPANS |= dict.fromkeys(("月", "か月", "ヶ月"), Span(months=1)) | {"年": Span(months=12)}
UNIT = rf" ?[个個]?(?P<unit>{any_of([*MINUTES_IN, *SPANS])})"
COUNT = rf"(?P<count>{NUMBER}|半)"

DAYPARTS = {
    **dict.fromkeys(("早上", "早晨", "上午", "凌晨", "午前", "早", "朝"), "morning"),
    **dict.fromkeys(("中午", "昼"), "lunchtime"),
    **dict.fromkeys(("下午", "午後"), "afternoon"),
    **dict.fromkeys(("傍晚", "夕方"), "evening"),
    **dict.fromkeys(("晚上", "晚", "晩", "夜"), "night"),
}
DAYPART = any_of(DAYPARTS)
DAYS_AHEAD = {"今天": 0, "今日": 0, "明天": 1, "明日": 1, "后天": 2, "後天": 2, "明後日": 2}
CHINESE_WEEKDAYS = {name: day for day, name in enumerate("一二三四五六日")} | {"天": 6}
JAPANESE_WEEKDAYS = {name: day for day, name in enumerate("月火水木金土日")}
WEEK = "(?:周|週|星期|礼拜)"
CLOCK = rf"({NUMBER}) ?(?:[点點時时](?!間)[钟整]?(?:(半)|({NUMBER})分?)?|:(\d\d))"
CLOCKS = pattern(CLOCK)


def _number(word: str) -> int:
    if word.isdigit():
        return int(word)
    tens, ten, ones = word.rpartition("十")
    return (DIGITS.get(tens, 1) * 10 if ten else 0) + DIGITS.get(ones, 0)


def _length(match: Match) -> timedelta | Span:
    count, unit = match["count"] or "1", match["unit"]
    if unit in MINUTES_IN:
        return timedelta(minutes=MINUTES_IN[unit] * (0.5 if count == "半" else _number(count)))
    if not (times := _number(count)):
        raise ValueError(f"Give “{match[0]}” in whole days or hours.")
    return Span(SPANS[unit].days * times, SPANS[unit].months * times)


@part(rf"[每毎]隔? ?{COUNT}?{UNIT}(?:一次)?")
@part(rf"{COUNT}{UNIT}(?:ごと|おき|毎)")
def _every(match: Match) -> When:
    return When.every(_length(match))


@part("毎時")
def _hourly(match: Match) -> When:
    return When(recurring=True, interval=timedelta(hours=1))


@part(rf"{COUNT}{UNIT}[之以]?[后後]")
def _from_now(match: Match) -> When:
    return When.after(_length(match))


@part(any_of(DAYS_AHEAD))
def _near_day(match: Match) -> When:
    return When(offset=Span(DAYS_AHEAD[match[0].rstrip("には")]))


@part(rf"([每毎今明])({DAYPART})")
def _which_daypart(match: Match) -> When:
    days = {"今": Span(0), "明": Span(1)}.get(match[1])
    return When(offset=days, recurring=days is None, daypart=DAYPARTS[match[2]])


# A daypart of one character also starts many other words, so a clock must follow it.
@part(rf"({any_of(word for word in DAYPARTS if len(word) > 1)}|{DAYPART}(?= ?{NUMBER}))")
def _daypart(match: Match) -> When:
    return When(daypart=DAYPARTS[match[1]])


@part(r"(?:[每毎][个個]?)?(工作日|平日|[周週]末)")
def _day_set(match: Match) -> When:
    return When(recurring=True, weekdays=(5, 6) if "末" in match[1] else (0, 1, 2, 3, 4))


@part(
    rf"(每|下)?[个個]?{WEEK}([一二三四五六日天](?:[,和到至]{WEEK}?[一二三四五六日天]){{0,6}})(?!次)"
)
def _chinese_weekdays(match: Match) -> When:
    days = [CHINESE_WEEKDAYS[name] for name in match[2] if name in CHINESE_WEEKDAYS]
    is_range = "到" in match[2] or "至" in match[2]
    if is_range:
        days = [(days[0] + step) % 7 for step in range((days[-1] - days[0]) % 7 + 1)]
    return When(
        weekdays=tuple(sorted(set(days))),
        recurring=match[1] == "每" or is_range,
        weeks_ahead=1 if match[1] == "下" else None,
    )


@part(r"(来週の?)?((?:[月火水木金土日](?:曜日?)?[,・と]){0,6}[月火水木金土日]曜日?)")
def _japanese_weekdays(match: Match) -> When:
    names = re.sub("曜日?|[,・と]", "", match[2])
    days = tuple(sorted({JAPANESE_WEEKDAYS[name] for name in names}))
    return When(weekdays=days, weeks_ahead=1 if match[1] else None)


@part(rf"(?:(\d{{4}})年)?({NUMBER})月({NUMBER})[日号號]")
def _date(match: Match) -> When:
    year = int(match[1]) if match[1] else None
    return When(year=year, month=_number(match[2]), days=(_number(match[3]),))


@part(rf"[每毎][个個]?月 ?(?:({NUMBER}) ?[日号號]|[末底]日?|最后一天)")
def _monthly(match: Match) -> When:
    return When(recurring=True, days=(_number(match[1]) if match[1] else LAST,))


@part(rf"{CLOCK}(?:[,和と]{CLOCK}){{0,11}}(?![\w:])")
def _clocks(match: Match) -> When:
    clocks = []
    for digits, half, minutes, after_colon in CLOCKS.findall(match[0]):
        hour, minute = _number(digits), 30 if half else _number(minutes or after_colon or "0")
        clocks.append(Clock(hour, minute, certain=digits.startswith("0") or hour > 12))
    return When(clocks=tuple(clocks))
