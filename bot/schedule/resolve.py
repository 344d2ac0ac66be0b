"""From what a phrase says to a schedule, given the present moment and a time zone."""

import calendar
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from bot.schedule.phrases import TOO_FAR
from bot.schedule.schedule import (
    Cron,
    Cycle,
    Every,
    Once,
    Schedule,
    Several,
    add_months,
)
from bot.schedule.vocabulary import is_possible
from bot.schedule.when import LAST, Clock, Span, UnclearTime, When
from bot.schedule.zones import find_zone, utc_offset
from bot.text.dates import weekday as weekday_name
from bot.text.i18n import N_

DEFAULT_HOUR = 9
DAYPART_HOURS = {"morning": 8, "lunchtime": 12, "afternoon": 15, "evening": 18, "night": 20}
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)
LONGEST = timedelta(days=100 * 366)
DAILY, WEEKLY, MONTHLY, YEARLY = Span(1), Span(7), Span(months=1), Span(months=12)
LEAP_YEAR = 2000

NO_SUCH_DATE = N_("There is no such date. Write it like “1 April” or “2027-04-01”.")
CANNOT_REPEAT = N_(
    "I cannot repeat on that pattern. Try “every 2 hours”, “every Mon and Thu at 18:30”, “monthly "
    "on the 1st” or a cron line."
)


def resolve(when: When, now: datetime, zone: ZoneInfo) -> Schedule:
    """Raises UnclearTime. A one-off may lie in the past: that is for the caller to judge."""
    if when.problem:
        raise UnclearTime(when.problem)
    if not all(map(is_possible, (*(when.clocks or ()), *(when.window or ())))):
        raise UnclearTime(N_("There is no such time of day. Write it like “9am” or “17:30”."))
    if when.window and not when.interval:
        raise UnclearTime(N_("That is a stretch of time. Give one time, such as “at 9am”."))
    _check_date(when)
    if when.skipped:
        when = _without_days(when, when.skipped)
    try:
        local = now.astimezone(_zone_meant(when, now, zone))
        schedule = _recurring(when, local) if when.recurring else _one_off(when, local)
        coming = schedule.next_after(now, zone)
    except OverflowError:
        raise UnclearTime(TOO_FAR) from None
    if coming is None and when.recurring:
        raise UnclearTime(N_("That schedule never comes round. Check its dates."))
    if coming and coming - now > LONGEST:
        raise UnclearTime(TOO_FAR)
    return schedule


def _check_date(when: When) -> None:
    year = LEAP_YEAR if when.year is None else when.year
    try:
        for day in when.days or ():
            date(year, 1 if when.month is None else when.month, 1 if day == LAST else day)
    except ValueError:
        raise UnclearTime(NO_SUCH_DATE) from None


def _zone_meant(when: When, now: datetime, zone: ZoneInfo) -> tzinfo:
    if when.zone is None:
        return zone
    seasons = (now.astimezone(zone), (now + 182 * DAY).astimezone(zone))
    name = find_zone(when.zone)
    if name == zone.key or when.zone.upper() in {season.tzname() for season in seasons}:
        return zone
    if when.recurring:
        raise UnclearTime(
            N_("Repeating times follow your own time zone, {zone}. Use that.", zone=zone.key)
        )
    if (offset := utc_offset(when.zone)) is not None:
        return timezone(offset)
    if name is None:
        raise UnclearTime(
            N_("I cannot tell which time zone “{zone}” is. Leave it out.", zone=when.zone.upper())
        )
    return ZoneInfo(name)


# Times of day are lengths from the day's start, so that "tonight at 1" can run past its end.


def _times(when: When) -> list[timedelta]:
    if when.clocks is None:
        return [HOUR * DAYPART_HOURS.get(when.daypart or "", DEFAULT_HOUR)]
    times = [_time(clock, when.daypart) for clock in when.clocks]
    if len(set(times)) < len(times):
        raise UnclearTime(N_("That names the same time twice. Add am and pm."))
    return sorted(times)


def _time(clock: Clock, daypart: str | None) -> timedelta:
    hour = clock.hour
    if daypart == "night" and (hour < 5 or (hour == 12 and not clock.certain)):
        hour = hour % 12 + 24
    elif clock.certain:
        pass
    elif daypart in ("afternoon", "evening", "night") or (daypart == "lunchtime" and hour < 10):
        hour = hour % 12 + 12
    elif daypart is None and hour <= (5 if clock.minute else 6):
        said = f"{hour}:{clock.minute:02}" if clock.minute else hour
        raise UnclearTime(N_("Is that {hour}am or {hour}pm? Say which.", hour=said))
    return timedelta(hours=hour, minutes=clock.minute, seconds=clock.second)


def _one_off(when: When, now: datetime) -> Schedule:
    if when.delay is not None:
        return Once(now.astimezone(UTC) + when.delay)
    if when.keeps_time and when.offset and not when.names_time:
        return Once(_shifted(now, when.offset).astimezone(UTC))
    if any(len(values or ()) > 1 for values in (when.clocks, when.weekdays, when.days)):
        raise UnclearTime(N_("That is more than one time. Give one, or say “every” to repeat."))
    times = _either_half_of_day(when) or _times(when)
    for wall in (_midnight(day) + since for day in _dates(when, now) for since in times):
        local = wall.replace(tzinfo=now.tzinfo)
        if local.astimezone(UTC) > now:
            break
    if local.astimezone(UTC).astimezone(now.tzinfo).replace(tzinfo=None) != wall:
        raise UnclearTime(
            N_("The clocks skip {time} that night. Pick another time.", time=f"{wall:%H:%M}")
        )
    return Once(local.astimezone(UTC))


def _either_half_of_day(when: When) -> list[timedelta]:
    """With no later day named, "at 5" is the next time that a clock face shows five."""
    if not when.clocks or when.clocks[0].certain or when.daypart:
        return []
    if when.names_day and when.offset != Span(0):
        return []
    early = timedelta(hours=when.clocks[0].hour, minutes=when.clocks[0].minute)
    return [early] if early >= 12 * HOUR else [early, early + 12 * HOUR]


def _dates(when: When, now: datetime) -> list[date]:
    """The days that the phrase may mean, nearest first."""
    today = now.date()
    if when.offset:
        return [_shifted(now, when.offset).date()]
    if when.weeks_ahead:
        weekday = when.weekdays[0] if when.weekdays else today.weekday()
        return [today + DAY * (7 * when.weeks_ahead + weekday - today.weekday())]
    if when.days:
        dates = list(_dates_by_number(when, when.days[0], today))[:2]
        if when.weekdays and dates[0].weekday() not in when.weekdays:
            actual, said = weekday_name(dates[0].weekday()), weekday_name(when.weekdays[0])
            raise UnclearTime(
                N_(
                    "{date} is a {actual}, not a {said}. Which do you mean?",
                    date=dates[0],
                    actual=actual,
                    said=said,
                )
            )
        # Today's date with a time that has gone is a slip, not a plan for next year.
        return dates[:1] if when.month else dates
    coming = [today + DAY * ahead for ahead in range(when.not_today, 8)]
    return [day for day in coming if when.weekdays is None or day.weekday() in when.weekdays]


def _dates_by_number(when: When, day: int, today: date) -> Iterator[date]:
    # The next 29 February may be eight years off.
    for year in [when.year] if when.year else range(today.year, today.year + 9):
        for month in [when.month] if when.month else range(1, 13):
            last = calendar.monthrange(year, month)[1]
            if day <= last:
                found = date(year, month, last if day == LAST else day)
                if when.year or found >= today:
                    yield found


def _recurring(when: When, now: datetime) -> Schedule:
    if when.cron:
        try:
            return Cron(when.cron)
        except ValueError as error:
            raise UnclearTime(str(error)) from None
    if when.interval is not None:
        return _at_intervals(when, when.interval)
    if when.year or when.not_today or (when.days and when.weekdays):
        raise UnclearTime(CANNOT_REPEAT)
    if when.period not in (None, DAILY, WEEKLY, MONTHLY, YEARLY):
        return _cycle(when, now)
    return _by_calendar(when)


def _without_days(when: When, skipped: tuple[int, ...]) -> When:
    daily = when.period == DAILY or (when.period is None and (when.interval or when.names_time))
    if (when.names_day and not when.recurring) or when.nth or not (daily or when.weekdays):
        raise UnclearTime(
            N_("I can leave days out of a daily repeat: “every day except Sunday at 8”.")
        )
    weekdays = tuple(day for day in when.weekdays or range(7) if day not in skipped)
    if not weekdays:
        raise UnclearTime(N_("That leaves no day."))
    return replace(when, weekdays=weekdays, recurring=True)


def _at_intervals(when: When, interval: timedelta) -> Schedule:
    if interval < MINUTE:
        raise UnclearTime(N_("That is too often. The shortest interval is one minute."))
    if when.clocks and len(when.clocks) * interval == DAY:  # twice a day at 8:00 and 20:00
        return _by_calendar(when)
    if when.names_time:
        raise UnclearTime(CANNOT_REPEAT)
    if not when.weekdays and not when.window:
        return Every(interval)
    first, last = _window_hours(when.window) if when.window else (0, 24)
    weekdays = _weekday_field(when.weekdays)
    if interval < HOUR and not HOUR % interval and not interval % MINUTE:
        return Cron(f"*/{interval // MINUTE} {first}-{last - 1} * * {weekdays}")
    if interval < DAY and not interval % HOUR:
        step = f"/{interval // HOUR}" if interval > HOUR else ""
        return Cron(f"0 {first}-{min(last, 23)}{step} * * {weekdays}")
    raise UnclearTime(CANNOT_REPEAT)


def _window_hours(window: tuple[Clock, Clock]) -> tuple[int, int]:
    start, end = window
    last = end.hour + 12 if end.hour <= start.hour and not end.certain else end.hour or 24
    if start.minute or end.minute or last <= start.hour:
        raise UnclearTime(N_("Give whole hours within one day, such as “from 9:00 to 17:00”."))
    return start.hour, last


def _by_calendar(when: When) -> Schedule:
    # One cron line holds every hour that shares its minute and its days.
    hours: dict[tuple[int, str], list[int]] = {}
    for since in _times(when):
        hour, minute = divmod(since.seconds // 60, 60)
        for days in _day_fields(when, since.days):
            hours.setdefault((minute, days), []).append(hour)
    return _together(
        Cron(f"{minute} {_field(values)} {days}") for (minute, days), values in hours.items()
    )


def _day_fields(when: When, days_late: int) -> list[str]:
    """The day, month and weekday fields of one cron line, or of two."""
    if when.nth and when.weekdays:
        return [f"* * {_weekday_field(when.weekdays)}{'L' if when.nth == LAST else f'#{when.nth}'}"]
    if when.month and when.days and when.period in (None, YEARLY):
        return [f"{_field(when.days)} {when.month} *"]
    if when.period == YEARLY:
        raise UnclearTime(N_("Say which day of the year, such as “every year on 1 April”."))
    if when.days or when.period == MONTHLY:
        if when.month or when.weekdays or when.period not in (None, MONTHLY):
            raise UnclearTime(CANNOT_REPEAT)
        # A short month must not lose its turn, as it would in cron.
        days = [LAST if day == 31 else day for day in when.days or (1,)]
        february = ["L 2 *"] if max(days) > 28 else []
        return [f"{_field(days)} * *", *february]
    weekdays = when.weekdays or ((0,) if when.period == WEEKLY else ())
    return [f"* * {_weekday_field([day + days_late for day in weekdays])}"]


def _cycle(when: When, now: datetime) -> Schedule:
    assert when.period is not None
    days, months = when.period
    if days and not when.names_day and not when.names_time:
        return Every(DAY * days)
    if when.weekdays and (months or days % 7):
        raise UnclearTime(CANNOT_REPEAT)
    if when.days and (len(when.days) > 1 or LAST in when.days):
        raise UnclearTime(CANNOT_REPEAT)
    cycles = []
    for weekday in when.weekdays or [None]:
        dates = [day for day in _dates(when, now) if weekday in (None, day.weekday())]
        for since in _times(when):
            starts = [_midnight(day) + since for day in dates]
            first = next((at for at in starts if at > now.replace(tzinfo=None)), starts[0])
            cycles.append(Cycle(first, months or days, "month" if months else "day"))
    return _together(cycles)


def _together(schedules: Iterable[Schedule]) -> Schedule:
    parts = tuple(schedules)
    return parts[0] if len(parts) == 1 else Several(parts)


def _weekday_field(weekdays: Iterable[int] | None) -> str:
    field = _field((day + 1) % 7 for day in weekdays or ())
    return "1-5" if field == "1,2,3,4,5" else field or "*"


def _field(values: Iterable[int]) -> str:
    return ",".join("L" if value == LAST else str(value) for value in sorted(set(values)))


def _shifted(moment: datetime, span: Span) -> datetime:
    return add_months(moment, span.months) + DAY * span.days


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time())
