"""One poll's way through a mailbox: new mail, then changes, then the backlog. It blocks."""

import json
import time
from array import array
from collections.abc import Generator, Iterator, MutableSequence
from dataclasses import asdict, dataclass, field
from datetime import timedelta

from bot.sources.contract import Batch, Listing, Poll, SourceError
from bot.sources.kinds.mailbox import Envelope, FolderRefused, FolderStatus, Mailbox
from bot.sources.readers.base import MB, Failure
from bot.text.i18n import N_

BACKLOG = timedelta(days=90)
LATE_DELIVERY = timedelta(hours=48)
MAILS_AT_ONCE = 50
BYTES_AT_ONCE = 10 * MB
STATES_AT_ONCE = 1000
MOST_COMPARED = 10_000
"""Finding what has left a folder takes a listing, which covers so many of its newest mails."""

ROUND_SECONDS = 60
"""How often a long backlog pauses for all folders. It looks at the inbox after every batch."""

EVERY_UID = range(2**32)


@dataclass
class Position:
    """How far one folder has been read."""

    validity: str
    top: int
    """New mail has a UID above this."""

    backlog: int
    """The backlog is read from this UID downwards. 0 once it is done."""

    began: float
    """When, by the server's clock, the newest mail of the very first sync had arrived."""

    renumbered: bool = False
    """The folder or its UIDs are new since the first sync, so this backlog may hold news."""

    followed: FolderStatus | None = None
    """The folder when its changes were last followed. None in a cursor of release 0.1.0."""

    @classmethod
    def parse(cls, saved: str) -> "Position":
        position = cls(**json.loads(saved))
        position.followed = position.followed and FolderStatus(*position.followed)
        return position


@dataclass(frozen=True)
class Download:
    """Some mails of one folder, and the cursor once they are stored."""

    mailbox: str
    mails: list[tuple[Envelope, bytes]]
    news_from: float | None
    cursor: dict[str, str | None] = field(default_factory=dict)


class Sync:
    def __init__(self, mailbox: Mailbox, poll: Poll) -> None:
        self._mailbox = mailbox
        self._now = poll.now
        self._positions = {name: Position.parse(saved) for name, saved in poll.cursor.items()}
        self._login = poll.settings["username"]
        self._folders = list(mailbox.folders)
        self._statuses: dict[str, FolderStatus] = {}

    def steps(self) -> Iterator[Download | Batch]:
        yield self._open_folders()
        for name in self._positions.keys() - self._mailbox.folders.keys():
            yield from self._leave(name)
        yield from self._round()
        closed = [name for name in self._mailbox.folders if name not in self._folders]
        yield Batch(failures=[Failure(name, N_("the server does not open it")) for name in closed])
        next_round = time.monotonic() + ROUND_SECONDS
        for name in self._folders:
            for download in self._backlog(name):
                yield download
                if time.monotonic() < next_round:
                    yield from self._new_mail(self._mailbox.inbox)
                else:
                    yield from self._round()
                    next_round = time.monotonic() + ROUND_SECONDS

    def _open_folders(self) -> Batch:
        """Mark where the backlog ends in each folder that we have not read before."""
        running = [one.began for one in self._positions.values() if one.followed]
        started: dict[str, Position] = {}
        renewed = []
        for name in list(self._folders):
            position = self._positions.get(name)
            if position and position.followed:
                continue
            if (status := self._examine(name)) is None:
                continue
            if position is None:
                started[name] = self._start(status, renumbered=bool(running))
            else:  # Its mail was stored without flags and threads, so it is read once more.
                position.renumbered &= position.backlog > 0
                position.backlog, position.followed = position.top, status
                renewed.append(name)
        began = max(running or [one.began for one in started.values()], default=0)
        for position in started.values():
            position.began = began
        self._positions |= started
        cursor = self._cursor(*started, *renewed)
        return Batch(cursor=cursor, addresses=[self._login] if cursor else ())

    def _examine(self, name: str) -> FolderStatus | None:
        """A folder that cannot be opened holds up no other."""
        try:
            return self._mailbox.examine(name)
        except FolderRefused:
            if name == self._mailbox.inbox:
                raise
            self._folders = [other for other in self._folders if other != name]
            return None

    def _start(self, status: FolderStatus, *, renumbered: bool) -> Position:
        last = self._mailbox.last()
        top, began = (last.uid, min(last.arrived_at, self._now).timestamp()) if last else (0, 0)
        return Position(status.validity, top, top, began, renumbered, status)

    def _leave(self, name: str) -> Iterator[Download | Batch]:
        if name == "INBOX":  # On Gmail, where All Mail takes over from it.
            yield from self._new_mail(name)
        del self._positions[name]
        yield Batch(cursor={name: None}, listings=[Listing(name, {}, EVERY_UID, is_lost=True)])

    def _round(self) -> Iterator[Download | Batch]:
        # New mail first, so that one that was moved has its new copy before the old one goes.
        for name in self._folders:
            yield from self._new_mail(name)
        for name in self._folders:
            if (
                not (status := self._statuses[name]).modseq
                or status != self._positions[name].followed
            ):
                yield from self._changes(name)

    def _new_mail(self, name: str) -> Iterator[Download | Batch]:
        if (status := self._examine(name)) is None:
            return
        self._statuses[name], position = status, self._positions[name]
        if position.validity != status.validity:
            began, position = position.began, self._start(status, renumbered=True)
            position.began, self._positions[name] = began, position
            yield Batch(
                cursor=self._cursor(name), listings=[Listing(name, {}, EVERY_UID, is_lost=True)]
            )
        # Old mail that is moved gets a new UID, but is no news.
        news_from = position.began - LATE_DELIVERY.total_seconds()
        uids = array("L", reversed(self._mailbox.uids_above(position.top)))
        while uids:
            mails, position.top = self._take(uids)
            yield Download(name, mails, news_from, self._cursor(name))

    def _backlog(self, name: str) -> Iterator[Download]:
        position, uids = self._positions[name], None
        while position.backlog:
            if self._mailbox.examine(name).validity != position.validity:
                raise SourceError(N_("The mailbox was rebuilt while being read: it is read again."))
            if uids is None:
                recent = self._mailbox.uids_since((self._now - BACKLOG).date())
                uids = array("L", (uid for uid in recent if uid <= position.backlog))
            mails, reached = self._take(uids) if uids else ([], 1)
            position.backlog = reached - 1 if uids else 0
            news_from = position.began if position.renumbered else None
            yield Download(name, mails, news_from, self._cursor(name))

    def _take(self, uids: MutableSequence[int]) -> tuple[list[tuple[Envelope, bytes]], int]:
        """Download a batch's worth from the end of `uids`. Also gives the last UID taken."""
        asked = list(reversed(uids[-MAILS_AT_ONCE:]))
        envelopes, size = self._mailbox.envelopes(asked), 0
        for count, envelope in enumerate(envelopes, 1):
            size += envelope.size
            if size > BYTES_AT_ONCE:
                envelopes, asked = envelopes[:count], asked[: asked.index(envelope.uid) + 1]
                break
        del uids[-len(asked) :]
        return self._mailbox.messages([one for one in envelopes if one.state]), asked[-1]

    def _changes(self, name: str) -> Iterator[Batch]:
        """A server with CONDSTORE says whose flags have changed, but not what has left."""
        position, now = self._positions[name], self._mailbox.examine(name)
        before = position.followed
        if before is None or now.validity != position.validity:
            return
        is_explained = False
        if now.modseq and before.modseq and now.exists:
            changed = self._mailbox.states_changed_since(before.modseq)
            uids = sorted(changed)
            for start in range(0, len(uids), STATES_AT_ONCE):
                some = uids[start : start + STATES_AT_ONCE]
                yield Batch(listings=[Listing(name, {uid: changed[uid] for uid in some})])
            arrived = sum(before.next_uid <= uid < now.next_uid for uid in uids)
            is_explained = before.exists + arrived == now.exists
        if not is_explained:
            now = self._mailbox.examine(name)._replace(modseq=now.modseq)
            if not (yield from self._compare(name, now, position.top)):
                now = now._replace(exists=-1)  # So that the next poll compares again.
        if now != before:
            position.followed = now
            yield Batch(cursor=self._cursor(name))

    def _compare(self, name: str, status: FolderStatus, top: int) -> Generator[Batch, None, bool]:
        """False if the folder changed meanwhile."""
        first = max(1, status.exists - MOST_COMPARED + 1)
        covered = 0 if first == 1 else None
        for start in range(first, status.exists + 1, STATES_AT_ONCE):
            states = self._mailbox.states_at(start, min(start + STATES_AT_ONCE - 1, status.exists))
            if not states:
                return False
            span = range(min(states) if covered is None else covered + 1, max(states) + 1)
            covered = max(states)
            yield Batch(listings=[Listing(name, states, span)])
        yield Batch(listings=[Listing(name, {}, range((covered or 0) + 1, top + 1))])
        return True

    def _cursor(self, *names: str) -> dict[str, str | None]:
        return {name: json.dumps(asdict(self._positions[name])) for name in names}
