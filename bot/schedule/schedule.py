"""When something is due: the kinds of schedule, their wording and their stored form."""

import calendar
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, datetime, timedelta
from typing import ClassVar, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from bot.text.markdown import plural

# Spelled out, because the standard library's names follow the host's locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAY_SETS = {(0, 1, 2, 3, 4, 5, 6): "day", (0, 1, 2, 3, 4): "weekday"}
NTH_NAMES = {"#1": "first", "#2": "second", "#3": "third", "#4": "fourth", "L": "last"}
NTH_WEEKDAY = re.compile(r"([0-7])(#[1-4]|L)")
UNIT_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}


@dataclass(frozen=True)
class Once:
    at: datetime
    has_time_of_day: ClassVar[bool] = True

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        at = self.at.astimezone(UTC)
        return at if at > moment else None

    def describe(self, zone: ZoneInfo) -> str:
        return describe_moment(self.at, zone)


@dataclass(frozen=True)
class Every:
    """Elapsed time, counted from the moment given, whatever the wall clock does."""

    interval: timedelta
    has_time_of_day: ClassVar[bool] = False

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        try:
            return moment.astimezone(UTC) + self.interval
        except OverflowError:
            return None

    def describe(self, zone: ZoneInfo) -> str:
        length = describe_length(self.interval)
        return f"every {length.removeprefix('1 ') if length.count(' ') == 1 else length}"


@dataclass(frozen=True)
class Cron:
    """Five fields, read on the user's wall clock."""

    expression: str

    def __post_init__(self) -> None:
        if len(self.expression.split()) != 5:
            raise ValueError("A cron line has five fields.")
        try:
            self._fields()
        except CronSimError as error:
            raise ValueError(f"{error} in the cron line “{self.expression}”.") from None

    @property
    def has_time_of_day(self) -> bool:
        minute, hour, *_ = self.expression.split()
        return (minute + hour).replace(",", "").isdigit()

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        hourly = self.expression.split()[1] == "*"
        for local in CronSim(self.expression, moment.astimezone(zone)):
            due = local.astimezone(UTC)
            # From inside a repeated hour, cronsim offers that hour's first pass again.
            if due > moment and (hourly or not local.fold):
                return due
        return None

    def describe(self, zone: ZoneInfo) -> str:
        fields = self._fields()
        days = self._days_in_words(fields)
        if days and self.has_time_of_day:
            times = itertools.product(sorted(fields.hours), sorted(fields.minutes))
            return f"{days} at {_listed(f'{hour:02}:{minute:02}' for hour, minute in times)}"
        words = fields.explain()
        return words[0].lower() + words[1:]

    def _fields(self) -> CronSim:
        return CronSim(self.expression, datetime.min.replace(tzinfo=UTC))

    def _days_in_words(self, fields: CronSim) -> str | None:
        """The common cases. cronsim words the others correctly, if stiffly."""
        _, _, day, month, weekday = self.expression.split()
        numbers = [number for number in fields.weekdays if isinstance(number, int)]
        if day == month == "*" and len(numbers) == len(fields.weekdays):
            days = tuple(sorted({(number - 1) % 7 for number in numbers}))
            if len(days) == 6:
                return f"every day except {next(WEEKDAYS[d] for d in range(7) if d not in days)}"
            return f"every {WEEKDAY_SETS.get(days) or _listed(WEEKDAYS[each] for each in days)}"
        if day == month == "*" and (nth := NTH_WEEKDAY.fullmatch(weekday)):
            return f"every month on the {NTH_NAMES[nth[2]]} {WEEKDAYS[(int(nth[1]) - 1) % 7]}"
        if weekday == month == "*" and day.replace(",", "").isdigit():
            return f"every month on the {_listed(map(_ordinal, sorted(fields.days)))}"
        if weekday == month == "*" and day == "L":
            return "every month on the last day"
        if weekday == "*" and day.isdigit() and month.isdigit():
            return f"every year on {int(day)} {MONTHS[int(month) - 1]}"
        return None


@dataclass(frozen=True)
class Cycle:
    """What cron cannot say, such as every second Monday. `first` is a naive wall-clock time."""

    first: datetime
    count: int
    unit: Literal["day", "month"]
    has_time_of_day: ClassVar[bool] = True

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        days_gone = (moment.date() - self.first.date()).days - 2  # Two spare, for any offset.
        rounds = max(0, days_gone // (self.count * (31 if self.unit == "month" else 1)))
        try:
            while (due := self._round(rounds).replace(tzinfo=zone).astimezone(UTC)) <= moment:
                rounds += 1
        except OverflowError:
            return None
        return due

    def describe(self, zone: ZoneInfo) -> str:
        if self.unit == "month":
            days = f"{plural(self.count, 'month')} on the {_ordinal(self.first.day)}"
        elif self.count % 7:
            days = plural(self.count, "day")
        else:
            days = f"{plural(self.count // 7, 'week')} on {WEEKDAYS[self.first.weekday()]}"
        return f"every {days} at {self.first:%H:%M}, from {_date_in_words(self.first)}"

    def _round(self, number: int) -> datetime:
        if self.unit == "month":
            return add_months(self.first, number * self.count)
        return self.first + timedelta(days=number * self.count)


@dataclass(frozen=True)
class Several:
    """Due whenever one of its parts is: 08:00 and 17:30 do not fit in one cron line."""

    parts: tuple["Schedule", ...]

    @property
    def has_time_of_day(self) -> bool:
        return all(part.has_time_of_day for part in self.parts)

    def next_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        coming = (part.next_after(moment, zone) for part in self.parts)
        return min(filter(None, coming), default=None)

    def describe(self, zone: ZoneInfo) -> str:
        return _listed(part.describe(zone) for part in self.parts)


Schedule = Once | Every | Cron | Cycle | Several


def dump(schedule: Schedule) -> str:
    match schedule:
        case Once(at):
            return f"once {at.astimezone(UTC).isoformat()}"
        case Every(interval):
            return f"every {round(interval.total_seconds())}"
        case Cron(expression):
            return f"cron {expression}"
        case Cycle(first, count, unit):
            return f"cycle {first.isoformat()} {count} {unit}"
        case Several(parts):
            return "; ".join(map(dump, parts))


def load(stored: str) -> Schedule:
    if ";" in stored:
        return Several(tuple(map(load, stored.split(";"))))
    match stored.split():
        case ["once", at]:
            return Once(datetime.fromisoformat(at))
        case ["every", seconds]:
            return Every(timedelta(seconds=int(seconds)))
        case ["cron", *fields]:
            return Cron(" ".join(fields))
        case ["cycle", first, count, "day"]:
            return Cycle(datetime.fromisoformat(first), int(count), "day")
        case ["cycle", first, count, "month"]:
            return Cycle(datetime.fromisoformat(first), int(count), "month")
    raise ValueError(f"{stored!r} is not a stored schedule.")


def in_new_zone(stored: str, due_at: datetime, now: datetime, zone: ZoneInfo) -> datetime | None:
    """A recurring time on the wall clock moves with its user. Any other keeps its moment."""
    schedule = load(stored)
    moves = due_at > now and not isinstance(schedule, Once | Every)
    return schedule.next_after(now, zone) if moves else due_at


def after_clock_step(stored: str, due_at: datetime, now: datetime, zone: ZoneInfo) -> datetime:
    """When it is next due, given that the clock may have been set back.

    A time on the wall clock that has been and gone does not come again. But if it is over a day
    ahead, the date was wrong, and waiting for the clock to catch up would skip real days.
    """
    schedule = load(stored)
    margin = timedelta() if isinstance(schedule, Every) else timedelta(days=1)
    latest = schedule.next_after(now + margin, zone)
    is_stranded = latest is not None and due_at > latest
    return (schedule.next_after(now, zone) if is_stranded else None) or due_at


def describe_moment(moment: datetime, zone: ZoneInfo) -> str:
    local = moment.astimezone(zone)
    name = local.tzname() or ""
    # Many zones have no abbreviation, only an offset such as "+04".
    return f"{_date_in_words(local)} {local:%H:%M} {name if name.isalpha() else 'UTC' + name}"


def describe_day(moment: datetime, zone: ZoneInfo) -> str:
    return _date_in_words(moment.astimezone(zone))


def describe_length(length: timedelta) -> str:
    left = round(length.total_seconds())
    amounts = []
    for unit, seconds in UNIT_SECONDS.items():
        count, left = divmod(left, seconds)
        if count:
            amounts.append(plural(count, unit))
    return " ".join(amounts)


def add_months(moment: datetime, months: int) -> datetime:
    """The same day of a later month, or that month's last day."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    if year > MAXYEAR:
        raise OverflowError("date value out of range")
    last_day = calendar.monthrange(year, month + 1)[1]
    return moment.replace(year=year, month=month + 1, day=min(moment.day, last_day))


def _date_in_words(day: datetime) -> str:
    return f"{WEEKDAYS[day.weekday()][:3]} {day.day} {MONTHS[day.month - 1][:3]} {day.year}"


def _ordinal(day: int) -> str:
    endings = {} if 11 <= day <= 13 else {1: "st", 2: "nd", 3: "rd"}
    return f"{day}{endings.get(day % 10, 'th')}"


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
