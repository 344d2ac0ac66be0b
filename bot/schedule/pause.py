"""Days, or a stretch of time, in which a user wants no alerts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.schedule.resolve import resolve
from bot.schedule.schedule import Once, describe_moment
from bot.schedule.vocabulary import fold, pattern
from bot.schedule.when import UnclearTime, When
from bot.schedule.words import read_when
from bot.text.dates import WEEKDAYS
from bot.text.i18n import N_, _, all_of

LONGEST = timedelta(days=100)
"""A date that has just passed would otherwise mean next year, and silence all until then."""

STRETCH = pattern(
    r"(?:(?:from|between) (?P<start>.+?) (?:until|till|to|and)|until|till|before) (?P<end>.+)"
)
LENGTH = pattern(r"for (?:the next )?(.+)")
DAY_OF = pattern(r"(?:during|over|at|on) (?:the )?")
RECURRING_DAYS = (
    *(N_("Mondays"), N_("Tuesdays"), N_("Wednesdays"), N_("Thursdays")),
    *(N_("Fridays"), N_("Saturdays"), N_("Sundays")),
)
HOW = N_("Say how long, as in “until 4 January”, “for 2 hours” or “on weekends”.")


class TooLong(UnclearTime):
    pass


@dataclass(frozen=True)
class Stretch:
    start: datetime
    end: datetime

    def ends_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        return self.end if self.start <= moment < self.end else None

    def describe(self, zone: ZoneInfo) -> str:
        return _(
            "from {start} until {end}",
            start=describe_moment(self.start, zone),
            end=describe_moment(self.end, zone),
        )

    def __str__(self) -> str:
        return f"{self.start.isoformat()} {self.end.isoformat()}"


@dataclass(frozen=True)
class Days:
    weekdays: tuple[int, ...]

    def ends_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        day = moment.astimezone(zone).date()
        if day.weekday() not in self.weekdays:
            return None
        return datetime.combine(day + timedelta(days=1), time(), zone).astimezone(UTC)

    def describe(self, zone: ZoneInfo) -> str:
        return _("on {weekdays}", weekdays=all_of(_(RECURRING_DAYS[day]) for day in self.weekdays))

    def __str__(self) -> str:
        return "".join(map(str, self.weekdays))


Pause = Stretch | Days


def load(stored: str) -> Pause:
    if stored.isdigit():
        return Days(tuple(map(int, stored)))
    return Stretch(*map(datetime.fromisoformat, stored.split()))


def read_pause(words: str, now: datetime, zone: ZoneInfo) -> Pause:
    """Raises `UnclearTime`. A stretch may lie in the past."""
    words = fold(words).strip(" .!")
    if found := STRETCH.fullmatch(words):
        end = _moment(read_when(found["end"]), now, zone)
        start = _start(read_when(found["start"]), end, now, zone) if found["start"] else now
        return _checked(Stretch(min(start, end), end), now, zone)
    if found := LENGTH.fullmatch(words):
        return _checked(Stretch(now, _moment(read_when(f"in {found[1]}"), now, zone)), now, zone)
    is_weekend = DAY_OF.sub("", words) in ("weekend", "weekends")
    try:
        when = read_when("weekends" if is_weekend else words)
    except UnclearTime:
        raise UnclearTime(N_("I could not read that. {fix}", fix=HOW)) from None
    if when.delay or when.keeps_time:
        return _checked(Stretch(now, _moment(when, now, zone)), now, zone)
    if when.recurring and when.weekdays and when == When(weekdays=when.weekdays, recurring=True):
        if len(when.weekdays) == len(WEEKDAYS):
            raise UnclearTime(N_("That leaves no day for alerts."))
        return Days(when.weekdays)
    if when.recurring or when.names_time or when.weeks_ahead or not when.names_day:
        raise UnclearTime(HOW)
    if when.offset and when.offset.months:
        raise UnclearTime(HOW)
    start = _midnight(_moment(when, _midnight(now, zone), zone), zone)
    days = 2 if words.endswith("weekend") else 1
    return _checked(Stretch(max(start, now), start + timedelta(days=days)), now, zone)


def _start(when: When, end: datetime, now: datetime, zone: ZoneInfo) -> datetime:
    """Of "from 20 December until 4 January", also when that is written on the 22nd."""
    start = _moment(when, now, zone)
    if start >= end:
        if not (when.days or when.weekdays) or when.year:
            raise UnclearTime(N_("That ends before it begins."))
        start = _moment(replace(when, not_today=False), now - LONGEST, zone)
        return min(start, now) if when.days else now
    return start if when.names_time else _midnight(start, zone)


def _moment(when: When, now: datetime, zone: ZoneInfo) -> datetime:
    schedule = resolve(when, now, zone)
    if not isinstance(schedule, Once):
        raise UnclearTime(HOW)
    return schedule.at


def _midnight(moment: datetime, zone: ZoneInfo) -> datetime:
    return datetime.combine(moment.astimezone(zone).date(), time(), zone)


def _checked(stretch: Stretch, now: datetime, zone: ZoneInfo) -> Stretch:
    if stretch.end - max(stretch.start, now) > LONGEST:
        until = describe_moment(stretch.end, zone)
        raise TooLong(
            N_(
                "That would be until {when}. A pause lasts {most} days at most.",
                when=until,
                most=LONGEST.days,
            )
        )
    return Stretch(stretch.start.astimezone(UTC), stretch.end.astimezone(UTC))


def quiet_until(stretches: Sequence[Pause], moment: datetime, zone: ZoneInfo) -> datetime | None:
    """When the last of the pauses that follow on each other ends. None if none is on."""
    end = moment
    while later := max(
        filter(None, (one.ends_after(end, zone) for one in stretches)), default=None
    ):
        if (end := later) - moment > 4 * LONGEST:  # Several weekly pauses may cover every day.
            break
    return end if end > moment else None
