"""Each user's inbox folder, where any file is news."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from pathlib import Path

from bot.sources.disk import File, walk
from bot.sources.ingestion import Ingestion, report_failures
from bot.sources.isolation.parser import Parser
from bot.sources.readers.base import Failure
from bot.sources.reading import read_file
from bot.sources.threads import in_thread
from bot.text.i18n import N_
from storage.database import Database
from storage.stores import sources, users
from storage.transaction import Transaction

log = logging.getLogger(__name__)

SOURCE_ID = "inbox"
SETTLING_SECONDS = 0.3
FILES_AT_ONCE = 8
LISTING_COST = 10
SCAN_ALLOWANCE = 200
"""How many files a scan may look at in inboxes that show no sign of change."""


@dataclass
class Inbox:
    user_name: str
    path: str
    modified_ns: int | None = None
    seen: dict[str, str] = field(default_factory=dict)
    """Each file's stamp at the last look."""

    done: dict[str, str] = field(default_factory=dict)
    being_taken: bool = False

    @property
    def is_busy(self) -> bool:
        return not self.seen.items() <= self.done.items()


@dataclass
class Drops:
    db: Database
    users_folder: Path
    has_left: Callable[[Transaction, int], bool] = lambda _tx, _user_id: False

    def __post_init__(self) -> None:
        self._inboxes: dict[str, Inbox] = {}
        self._turns: deque[str] = deque()
        self._allowance = 0
        self._scanning = asyncio.Lock()
        self._slots = asyncio.Semaphore(FILES_AT_ONCE)

    async def scan(self) -> None:
        """Take in each file that is new, and that looks as it did at the scan before.

        A scan passes over the inboxes that an earlier one is still taking in.
        """
        async with self._scanning:
            found = await in_thread(self._settled_files)
            for inbox, _ in found:
                inbox.being_taken = True
        await asyncio.gather(*(self._take(inbox, files) for inbox, files in found))

    async def scan_user(self, user_id: int) -> None:
        """Look at one inbox twice, now. A file that `scan` also finds is stored only once."""
        inbox = self._inbox_of((await self.db.read(users.get, user_id)).name)
        await in_thread(_look, inbox)
        if inbox.seen:
            await asyncio.sleep(SETTLING_SECONDS)
            await self._store(inbox, await in_thread(_look, inbox))

    def _inbox_of(self, name: str) -> Inbox:
        return Inbox(name, str(self.users_folder / name / "inbox"))

    def _settled_files(self) -> list[tuple[Inbox, list[File]]]:
        self._follow_users()
        its_turn = self._next_in_turn()
        looks = (
            (inbox, _look(inbox))
            for name, inbox in self._inboxes.items()
            if not inbox.being_taken and (_was_touched(inbox) or inbox.is_busy or name in its_turn)
        )
        return [(inbox, files) for inbox, files in looks if files]

    def _follow_users(self) -> None:
        try:
            names = set(os.listdir(self.users_folder))  # noqa: PTH208
        except OSError:
            names = set()
        for name in self._inboxes.keys() - names:
            del self._inboxes[name]
            self._turns.remove(name)
        for name in names - self._inboxes.keys():
            self._inboxes[name] = self._inbox_of(name)
            self._turns.append(name)

    def _next_in_turn(self) -> set[str]:
        """A folder's own time misses edits in place and in subfolders, so all get a turn."""
        self._allowance = min(self._allowance, 0) + SCAN_ALLOWANCE
        chosen: set[str] = set()
        while self._allowance > 0 and len(chosen) < len(self._turns):
            chosen.add(name := self._turns[0])
            self._turns.rotate(-1)
            self._allowance -= LISTING_COST + len(self._inboxes[name].seen)
        return chosen

    async def _take(self, inbox: Inbox, files: list[File]) -> None:
        try:
            await self._store(inbox, files)
        except Exception as error:
            log.warning("Cannot store a dropped file yet: %s", type(error).__name__)
        finally:
            inbox.being_taken = False

    async def _store(self, inbox: Inbox, files: list[File]) -> None:
        user = await self.db.read(users.named, inbox.user_name)
        if user is None:
            inbox.seen = {}
            return
        inbox.done = await self.db.read(sources.drops, user.id)
        for file in files:
            if inbox.done.get(file.name) == file.stamp:
                continue
            if await self.db.read(self.has_left, user.id):
                inbox.seen = {}  # Its files wait, and are found at the inbox's next turn.
                return
            ingestion = Ingestion(self.db, user)
            async with self._slots, aclosing(read_file(Parser(user.id), file, SOURCE_ID)) as found:
                await ingestion.store(found, lambda _: True)
            await self.db.write(user.id, _finish, user.id, file, ingestion.failures)
            inbox.done[file.name] = file.stamp


def _was_touched(inbox: Inbox) -> bool:
    before = inbox.modified_ns
    try:
        inbox.modified_ns = os.stat(inbox.path).st_mtime_ns  # noqa: PTH116  Path costs twice this.
    except OSError:
        inbox.modified_ns = None
    return inbox.modified_ns != before


def _look(inbox: Inbox) -> list[File]:
    try:
        files = [file for file in walk(Path(inbox.path)) if isinstance(file, File)]
    except OSError:
        files = []
    before, inbox.seen = inbox.seen, {file.name: file.stamp for file in files}
    settled = [file for file in files if before.get(file.name) == file.stamp]
    # An empty file is a browser's placeholder for a download, or a note yet to be written.
    inbox.done.update((file.name, file.stamp) for file in settled if not file.size)
    return [file for file in settled if inbox.done.get(file.name) != file.stamp]


def _finish(tx: Transaction, user_id: int, file: File, failures: list[Failure]) -> None:
    if sources.note_drop(tx, user_id, file.name, file.stamp):
        report_failures(tx, user_id, N_("your inbox folder"), failures)
