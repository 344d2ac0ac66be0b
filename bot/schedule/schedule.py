"""When something is due: the kinds of schedule, their wording and their stored form."""

import calendar
import itertools
import re
from dataclasses import dataclass
from datetime import MAXYEAR, UTC, datetime, timedelta
from typing import ClassVar, Literal
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from bot.text import dates
from bot.text.i18n import ENGLISH, N_, _, listed, ngettext, spoken

EVERY_ONE = {
    "week": N_("every week"),
    "day": N_("every day"),
    "hour": N_("every hour"),
    "minute": N_("every minute"),
    "second": N_("every second"),
}
MOST_TIMES_LISTED = 13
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
        match _amounts(self.interval):
            case [(unit, 1)]:
                return _(EVERY_ONE[unit])
        return _("every {length}", length=describe_length(self.interval))


@dataclass(frozen=True)
class Cron:
    """Five fields, read on the user's wall clock."""

    expression: str

    def __post_init__(self) -> None:
        if len(self.expression.split()) != 5:
            raise ValueError(N_("A cron line has five fields."))
        try:
            self._fields()
        except CronSimError as error:
            raise ValueError(
                N_("{error} in the cron line “{line}”.", error=error, line=self.expression)
            ) from None

    @property
    def has_time_of_day(self) -> bool:
        minute, hour = self.expression.split()[:2]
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
        times = list(itertools.product(sorted(fields.hours), sorted(fields.minutes)))
        # cronsim has only English, so in another language a list of times is the better choice.
        is_listed = self.has_time_of_day or (
            spoken() != ENGLISH and len(times) <= MOST_TIMES_LISTED
        )
        if days and is_listed:
            clocks = listed(f"{hour:02}:{minute:02}" for hour, minute in times)
            return _("{days} at {times}", days=days, times=clocks)
        words = fields.explain()
        return words[0].lower() + words[1:]

    def _fields(self) -> CronSim:
        return CronSim(self.expression, datetime.min.replace(tzinfo=UTC))

    def _days_in_words(self, fields: CronSim) -> str | None:
        """The common cases. cronsim words the others correctly, if stiffly."""
        day, month, weekday = self.expression.split()[2:]
        numbers = [number for number in fields.weekdays if isinstance(number, int)]
        if day == month == "*" and len(numbers) == len(fields.weekdays):
            return _weekly(sorted({(number - 1) % 7 for number in numbers}))
        if day == month == "*" and (nth := NTH_WEEKDAY.fullmatch(weekday)):
            name = dates.weekday((int(nth[1]) - 1) % 7)
            return {
                "#1": _("every month on the first {weekday}", weekday=name),
                "#2": _("every month on the second {weekday}", weekday=name),
                "#3": _("every month on the third {weekday}", weekday=name),
                "#4": _("every month on the fourth {weekday}", weekday=name),
                "L": _("every month on the last {weekday}", weekday=name),
            }[nth[2]]
        if weekday == month == "*" and day.replace(",", "").isdigit():
            days = listed(map(dates.day_of_month, sorted(fields.days)))
            return _("every month on the {days}", days=days)
        if weekday == month == "*" and day == "L":
            return _("every month on the last day")
        if weekday == "*" and day.isdigit() and month.isdigit():
            return _("every year on {day}", day=dates.day_of_year(int(month), int(day)))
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
            days = ngettext(
                "every {count} month on the {day}",
                "every {count} months on the {day}",
                self.count,
                day=dates.day_of_month(self.first.day),
            )
        elif self.count % 7:
            days = ngettext("every {count} day", "every {count} days", self.count)
        else:
            days = ngettext(
                "every {count} week on {weekday}",
                "every {count} weeks on {weekday}",
                self.count // 7,
                weekday=dates.weekday(self.first.weekday()),
            )
        time, first = f"{self.first:%H:%M}", dates.in_words(self.first)
        return _("{days} at {time}, from {first}", days=days, time=time, first=first)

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
        return listed(part.describe(zone) for part in self.parts)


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
    return f"{dates.in_words(local)} {local:%H:%M} {name if name.isalpha() else 'UTC' + name}"


def describe_day(moment: datetime, zone: ZoneInfo) -> str:
    return dates.in_words(moment.astimezone(zone))


def describe_length(length: timedelta) -> str:
    return " ".join(
        {
            "week": ngettext("{count} week", "{count} weeks", count),
            "day": ngettext("{count} day", "{count} days", count),
            "hour": ngettext("{count} hour", "{count} hours", count),
            "minute": ngettext("{count} minute", "{count} minutes", count),
            "second": ngettext("{count} second", "{count} seconds", count),
        }[unit]
        for unit, count in _amounts(length)
    )


def add_months(moment: datetime, months: int) -> datetime:
    """The same day of a later month, or that month's last day."""
    year, month = divmod(moment.year * 12 + moment.month - 1 + months, 12)
    if year > MAXYEAR:
        raise OverflowError("date value out of range")
    last_day = calendar.monthrange(year, month + 1)[1]
    return moment.replace(year=year, month=month + 1, day=min(moment.day, last_day))


def _amounts(length: timedelta) -> list[tuple[str, int]]:
    left, amounts = round(length.total_seconds()), []
    for unit, seconds in UNIT_SECONDS.items():
        count, left = divmod(left, seconds)
        if count:
            amounts.append((unit, count))
    return amounts


def _weekly(days: list[int]) -> str:
    if len(days) == 7:
        return _("every day")
    if len(days) == 6:
        [left_out] = set(range(7)) - set(days)
        return _("every day except {weekday}", weekday=dates.weekday(left_out))
    if days == [0, 1, 2, 3, 4]:
        return _("every weekday")
    return _("every {weekdays}", weekdays=listed(map(dates.weekday, days)))
