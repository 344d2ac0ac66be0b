"""A folder of notes and documents, mirrored in memory."""

import json
import time
from collections import deque
from collections.abc import AsyncGenerator, Mapping
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from bot.memory.item import Item
from bot.sources import readers
from bot.sources.contract import Batch, ItemKey, Poll, SourceError
from bot.sources.digest import TWIN, digest
from bot.sources.disk import File, cause_of_refusal, walk
from bot.sources.kinds.form import Field, Form
from bot.sources.readers.base import MB, NO_TEXT, Failure
from bot.sources.readers.mail_facts import MailItem
from bot.sources.reading import collect, read_file
from bot.sources.threads import in_thread
from bot.sources.unreadable import TooHeavy
from bot.text.i18n import N_
from storage.stores.mails import EMAIL

BEGUN = "/"
"""Every other cursor key is a file's name, which this cannot be."""

TOO_MANY_TO_VANISH = 10
"""An unmounted drive leaves an empty folder behind, which must not empty the memory."""

FILES_AT_ONCE = 50
BYTES_AT_ONCE = 5 * MB
SECONDS_AT_ONCE = 5


class Known(NamedTuple):
    """What the cursor holds on a file."""

    stamp: str
    content: str | None = None
    """A digest. None for a file of the backlog that has yet to be read."""

    items: tuple[ItemKey, ...] = ()

    @classmethod
    def parse(cls, saved: str) -> "Known":
        stamp, content, items = json.loads(saved)
        return cls(stamp, content, tuple(map(ItemKey._make, items)))


class Folder:
    name = "folder"
    source_kind = "document"
    every = timedelta(seconds=20)
    form = Form("Folder", "A folder of notes", (Field("address", "Its path", is_path=True),))

    async def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        known, batch, pending, gone, closed = await in_thread(_survey, poll)
        if batch:
            yield batch
        moved = {known[name].content for name in gone}
        while pending:
            yield await _read_some(pending, poll, known, moved)
        # Last, so that a mail or an event in a file that was only moved never leaves memory.
        lost = [key for name in gone for key in known.pop(name).items]
        yield Batch(removed=_unheld(lost, known), cursor=dict.fromkeys(gone), failures=closed)


class Survey(NamedTuple):
    known: dict[str, Known]
    first_batch: Batch | None
    """For a new source: it marks every file as backlog."""

    to_read: deque[File]
    gone: list[str]
    closed: list[Failure]


def _survey(poll: Poll) -> Survey:
    known = {name: Known.parse(it) for name, it in poll.cursor.items() if name != BEGUN}
    files, closed = _list(
        Path(poll.settings["address"]), expect_files=len(known) >= TOO_MANY_TO_VANISH
    )
    first = None
    if BEGUN not in poll.cursor:
        known = {file.name: Known(file.stamp) for file in files}
        first = Batch(cursor={BEGUN: "", **{name: json.dumps(it) for name, it in known.items()}})

    changed = [file for file in files if known.get(file.name, Known("")).stamp != file.stamp]
    backlog = [file for file in files if known.get(file.name) == Known(file.stamp)]
    present = {file.name for file in files}
    # What lies in a subfolder that cannot be listed is not thereby deleted.
    unseen = tuple(f"{failure.name}/" for failure in closed)
    gone = [name for name in known if name not in present and not name.startswith(unseen)]
    return Survey(known, first, deque(changed + backlog), gone, closed)


def _list(folder: Path, *, expect_files: bool) -> tuple[list[File], list[Failure]]:
    try:
        found = list(walk(folder))
        is_bare = not found and not any(folder.iterdir())
    except OSError as error:
        cause = cause_of_refusal(error)
        raise SourceError(
            N_("The folder cannot be read ({cause}): check its path.", cause=cause)
        ) from None
    if is_bare and expect_files:
        raise SourceError(
            N_("The folder is suddenly empty: mount its drive, or remove the source.")
        )
    files = [one for one in found if isinstance(one, File) and readers.is_supported(one.name)]
    return files, [one for one in found if isinstance(one, Failure)]


async def _read_some(
    pending: deque[File], poll: Poll, known: dict[str, Known], moved: set[str | None]
) -> Batch:
    """Takes a batch's worth from `pending`, and brings `known` up to date."""
    files: list[File] = []
    news: list[Item] = []
    backlog: list[Item] = []
    failures: list[Failure] = []
    lost: list[ItemKey] = []
    ends_at = time.monotonic() + SECONDS_AT_ONCE
    while pending and len(files) < FILES_AT_ONCE and time.monotonic() < ends_at:
        files.append(file := pending.popleft())
        before = known.get(file.name, Known(""))
        try:
            items, failed = await collect(read_file(poll.parser, file, poll.source_id))
        except TooHeavy as error:
            items, failed = [], [Failure(file.name, f"{error}: split it")]
        content = digest(*(item.text for item in items))
        is_old = before == Known(file.stamp) or (not before.stamp and content in moved)
        (backlog if is_old else news).extend(items)
        keys = [ItemKey(item.source_kind, item.source_id, item.id) for item in items]
        mails = (item for item in items if isinstance(item, MailItem))
        keys += [ItemKey(EMAIL, one.source_id, f"{TWIN}{one.facts.fingerprint}") for one in mails]
        if failed:
            # Half-saved, perhaps. What it held stays until it can be read again.
            keys += before.items
            failures += [failure for failure in failed if failure.cause != NO_TEXT]
        lost += before.items
        known[file.name] = Known(file.stamp, content, tuple(sorted(set(keys))))
        if sum(one.size for one in files) > BYTES_AT_ONCE:
            break
    cursor = {file.name: json.dumps(known[file.name]) for file in files}
    return Batch(news, backlog, cursor, failures, _unheld(lost, known), settles=True)


def keys_held(cursor: Mapping[str, str]) -> set[ItemKey]:
    return {key for name, it in cursor.items() if name != BEGUN for key in Known.parse(it).items}


def _unheld(keys: list[ItemKey], known: Mapping[str, Known]) -> list[ItemKey]:
    """Those that no file holds any longer."""
    held = {key for file in known.values() for key in file.items} if keys else set()
    return [key for key in keys if key not in held]
