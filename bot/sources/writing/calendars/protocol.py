"""An event as all three services can give it, and what each of them can do with one."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, timedelta, timezone
from typing import Annotated, Literal, Protocol, TypeVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, Field

from bot.sources.contract import SourceError
from bot.sources.unreadable import Unreadable
from bot.sources.writing.connection import NotDone, Outdated
from bot.text.i18n import N_

T = TypeVar("T")
Answer = Literal["ACCEPTED", "DECLINED", "TENTATIVE"]


def _with_fixed_offset(when: date) -> date:
    """As JSON gives it back, so that a stored plan compares equal to a fresh reading."""
    if not isinstance(when, datetime):
        return when
    return when.astimezone(timezone(when.utcoffset() or timedelta()))


Moment = Annotated[
    AwareDatetime | date, Field(union_mode="left_to_right"), AfterValidator(_with_fixed_offset)
]


class Details(BaseModel, frozen=True):
    """Of a series, the times are those of its first occurrence."""

    title: str
    start: Moment
    end: Moment
    """For whole days, the day after the last."""

    location: str = ""
    description: str = ""
    organizer: str = ""
    attendees: list[str] = []
    """Addresses in lower case, without the organiser's."""

    @property
    def all_day(self) -> bool:
        return not isinstance(self.start, datetime)

    @property
    def times(self) -> tuple[date, date]:
        return self.start, self.end

    def reads_like(self, other: "Details") -> bool:
        """Whatever a server has done to the white space. Its people are not compared."""
        mine, theirs = (
            [text.split() for text in (one.title, one.location, one.description)]
            for one in (self, other)
        )
        return mine == theirs and self.times == other.times

    def is_like(self, other: "Details") -> bool:
        return self.reads_like(other) and {*self.attendees} == {*other.attendees}


class Entry(BaseModel, frozen=True):
    """An event, a series or one of its occurrences, and where it is kept."""

    uid: str
    details: Details
    recurrence_id: Moment | None = None
    """For one occurrence, when the series would have it start."""

    is_series: bool = False
    has_single_guests: bool = False
    has_single_words: bool = False
    """Some occurrence of the series has attendees, or text, of its own. Known only on CalDAV."""

    sequence: int | None = 0
    """None on Microsoft, which does not show it."""

    is_own: bool = True
    """The user is its organiser."""

    attendee: str = ""
    """Otherwise, the address under which they are invited."""

    answer: str = ""
    """Their PARTSTAT."""

    calendar: str = ""
    """The calendar's name."""

    href: str = ""
    etag: str = ""
    """Empty for as long as it is not in the calendar."""

    server_tells: bool = False
    """The server itself tells the attendees or the organiser of a change."""

    unreached: list[str] = []
    """Those whom the server could not tell the last time, or has been asked not to."""

    raw: str = Field(default="", exclude=True)
    """Its iCalendar or JSON. That is never stored, so a write needs an entry fresh from `read`."""


class Changed(Outdated):
    def __init__(self) -> None:
        super().__init__(
            N_(
                "Someone has changed or removed the event since the preview, so I left it alone. "
                "Ask again to see it as it is now."
            )
        )


class Refused(NotDone):
    """The calendar's server does not take the write, for another cause than a change."""


class WasCancelled(Outdated):
    def __init__(
        self, cause: str = N_("It has been cancelled, or removed from your calendar.")
    ) -> None:
        super().__init__(cause)  # An error that comes from a child process is given its text again.


class CalendarWriter(Protocol):
    """Each write is one request, which fails with `Changed` unless the entry's etag still holds."""

    async def place(self, new: Entry, calendar: str) -> Entry | None:
        """With a place in the calendar of that name, or else in the main one."""

    async def find(self, uid: str, day: date | None) -> Entry | None:
        """The whole, or its occurrence on one of the user's days. Raises `WasCancelled`."""

    async def read(self, entry: Entry) -> Entry | None:
        """As it is now. None if it is not there."""

    async def create(self, entry: Entry) -> None: ...

    async def update(self, entry: Entry, after: Details) -> None: ...

    async def cancel(self, entry: Entry) -> None: ...

    async def answer(self, entry: Entry, answer: Answer) -> None: ...

    def can_keep(self, invitation: Entry, copy: Entry | None) -> bool:
        """Whether `keep` can store it, in place of the calendar's older copy if there is one."""

    async def keep(self, entry: Entry, invitation: Entry, answer: Answer) -> None:
        """Store an invitation that came by mail, without the server telling anyone."""


def only(found: list[T]) -> T | None:
    if len(found) > 1:
        raise NotDone(N_("Several events fit, and I will not guess: please use your calendar app."))
    return found[0] if found else None


@contextmanager
def certainly_not_done() -> Iterator[None]:
    """Around a step that changes nothing, even if the attempt has begun."""
    try:
        yield
    except NotDone:
        raise
    except SourceError as error:
        raise NotDone(str(error)) from None
    except Unreadable:
        raise NotDone(N_("The event cannot be read: please use your calendar app.")) from None


def check_status(status: int, allow_how: str) -> None:
    """Of a write. A fault of the server's own leaves open whether it happened."""
    causes = {
        401: N_("The server refused the login: sign in again, or add the source again."),
        403: N_(
            "The calendar is read-only, or I was not allowed to write to it: {fix}.", fix=allow_how
        ),
        429: N_("The server asks for fewer requests: try again in a minute."),
        507: N_("The calendar's storage is full."),
    }
    if status in (404, 409, 410, 412):
        raise Changed
    if status in causes or 300 <= status < 500:
        raise Refused(
            causes.get(
                status, N_("The server refused the change, with status {status}.", status=status)
            )
        )
    if status >= 500:
        raise SourceError(N_("The server failed, with status {status}.", status=status))


def shifted(line: str, by: timedelta) -> str:
    """A line such as EXDATE or RRULE, for a series that moves to another time of day."""
    if re.search("BYHOUR|BYMINUTE|FREQ=HOURLY", line):
        raise NotDone(N_("Its repeat rule fixes the time of day: please use your calendar app."))
    stamps = r"\d{8}T\d{6}"
    return re.sub(stamps, lambda at: f"{datetime.fromisoformat(at[0]) + by:%Y%m%dT%H%M%S}", line)
