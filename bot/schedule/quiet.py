"""The hours in which a user is left in peace."""

from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

from bot.schedule.vocabulary import CLOCK_RANGE, clock, fold, is_possible, pattern
from bot.text.i18n import N_

RANGE = pattern(rf"(?:from |between )?{CLOCK_RANGE}")


@dataclass(frozen=True)
class QuietHours:
    """On the user's wall clock, from `start` up to but not including `end`."""

    start: time
    end: time

    @classmethod
    def parse(cls, text: str) -> "QuietHours":
        match = RANGE.fullmatch(fold(text).strip())
        if match is None:
            raise ValueError(N_("Write quiet hours like “22:00-08:00” or “10pm to 7am”."))
        start, end = clock(match["start"]), clock(match["end"])
        if not is_possible(start) or not is_possible(end):
            raise ValueError(N_("There is no such time of day. Write it like “22:00-08:00”."))
        # Read as written, "10 to 7" would silence nearly the whole day, and "1-3pm" the night.
        if not start.certain and (start.hour > end.hour or match["end"].endswith("pm")):
            raise ValueError(
                N_("Is {hour} am or pm? Write it like “10pm to 7am”.", hour=match["start"])
            )
        hours = cls(time(start.hour % 24, start.minute), time(end.hour % 24, end.minute))
        if hours.start == hours.end:
            raise ValueError(N_("Quiet hours must start and end at different times."))
        return hours

    def __str__(self) -> str:
        return f"{self.start:%H:%M}-{self.end:%H:%M}"

    def ends_after(self, moment: datetime, zone: ZoneInfo) -> datetime | None:
        """When the present quiet stretch is over, or None if it is not quiet at `moment`."""
        if not self._covers(moment.astimezone(zone).time()):
            return None
        # Stepping through real minutes is right even if the clocks skip or repeat the end.
        end = moment.astimezone(UTC).replace(second=0, microsecond=0)
        while self._covers(end.astimezone(zone).time()):
            end += timedelta(minutes=1)
        return end

    def _covers(self, wall: time) -> bool:
        if self.start <= self.end:
            return self.start <= wall < self.end
        return wall >= self.start or wall < self.end
