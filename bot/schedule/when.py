"""What a time phrase says, before a calendar and a time zone give it a meaning."""

from dataclasses import dataclass, fields, replace
from datetime import timedelta
from typing import NamedTuple

LAST = -1  # As a day of the month, or as the "last" of "last Friday".


class UnclearTime(ValueError):
    """The message is a sentence for the user that says what to write instead."""


class Clock(NamedTuple):
    """`certain` is false for "8" or "8:30", which may be morning or evening."""

    hour: int
    minute: int = 0
    certain: bool = True
    second: int = 0


class Span(NamedTuple):
    """Calendar time, whose length in hours varies. One of the two is zero."""

    days: int = 0
    months: int = 0


@dataclass(frozen=True)
class When:
    delay: timedelta | None = None  # in 20 minutes
    offset: Span | None = None  # tomorrow
    keeps_time: bool = False  # "In 3 days" means at this time of day; "tomorrow" does not.
    weeks_ahead: int | None = None  # next week
    weekdays: tuple[int, ...] | None = None  # Monday is 0.
    skipped: tuple[int, ...] | None = None  # except Sunday
    not_today: bool = False  # next Friday
    nth: int | None = None  # the first Monday of the month
    days: tuple[int, ...] | None = None  # the 1st and 15th
    month: int | None = None
    year: int | None = None
    clocks: tuple[Clock, ...] | None = None
    daypart: str | None = None  # morning
    recurring: bool = False
    interval: timedelta | None = None  # every 2 hours
    period: Span | None = None  # every 2 weeks
    window: tuple[Clock, Clock] | None = None  # from 9:00 to 17:00
    cron: str | None = None
    zone: str | None = None
    problem: str | None = None  # Why words that are plainly a time cannot be used.

    @classmethod
    def after(cls, length: timedelta | Span) -> "When":
        if isinstance(length, Span):
            return cls(offset=length, keeps_time=True)
        return cls(delay=length)

    @classmethod
    def every(cls, length: timedelta | Span) -> "When":
        if isinstance(length, Span):
            return cls(recurring=True, period=length)
        return cls(recurring=True, interval=length)

    @property
    def names_day(self) -> bool:
        return bool(self.offset or self.weeks_ahead or self.weekdays or self.days)

    @property
    def names_time(self) -> bool:
        return bool(self.clocks or self.daypart)

    def plus(self, other: "When") -> "When | None":
        """Both as one phrase, or None if they cannot be one: "tomorrow" and "every day"."""
        mine, theirs = self._said(), other._said()
        if (mine & theirs) - {"recurring", "problem"}:
            return None
        for name, excluded in EXCLUDES.items():
            if (name in mine and excluded & theirs) or (name in theirs and excluded & mine):
                return None
        return replace(self, **{name: getattr(other, name) for name in theirs})

    def completed_by(self, other: "When") -> "When | None":
        """Like `plus` for phrases that stand apart, where a second day is part of the topic."""
        if other.skipped and not (self.recurring or other.recurring or other.names_time):
            return None  # At 5pm, tell Sam any day except Sunday.
        return None if self.names_day and other.names_day else self.plus(other)

    def _said(self) -> set[str]:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name for name, value in values if value is not None and value is not False}


EVERYTHING = {field.name for field in fields(When)} - {"problem"}
EXCLUDES = {
    "delay": EVERYTHING,
    "cron": EVERYTHING - {"zone"},
    "offset": {"weeks_ahead", "weekdays", "days", "recurring"},
    "weeks_ahead": {"days", "recurring"},
    "interval": {"period", "days"},
    "window": {"clocks", "daypart"},
}
