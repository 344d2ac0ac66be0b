"""Reading and changing documents, so that the database and the working copies agree.

Every change first takes in the working copy and ends by writing it, inside the transaction. So
a file that differs from the latest version was edited by hand, and both sides of a clash are
applied. After a crash between the write and the commit, the file is put back.
"""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path

from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.memory.documents import lines
from bot.memory.documents.lines import LineChange
from bot.memory.documents.receipts import post_receipt
from bot.memory.documents.uncommitted import FOLDER, WriteNotes
from bot.text.decode import NotText, decode
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.prompts import prompt
from bot.text.storable import storable
from storage.database import Database
from storage.stores import versions
from storage.stores.users import User
from storage.stores.versions import Version
from storage.transaction import Transaction

SOUL, MEMORY, HEARTBEAT = NAMES = ("SOUL.md", "MEMORY.md", "HEARTBEAT.md")
LARGEST_BYTES = 2**20
SAVED_OVER = N_(
    "your edit dropped what I had added last. Undo brings that back and keeps the rest."
)


class DocumentStore:
    def __init__(self, users_folder: Path, first_tasks: str) -> None:
        self._users_folder = users_folder
        self.notes = WriteNotes(users_folder.with_name(FOLDER))
        self._first = {SOUL: prompt(__file__, "soul") + "\n", MEMORY: "", HEARTBEAT: first_tasks}

    def folder(self, user: User) -> Path:
        return self._users_folder / user.name

    def ensure_files(self, tx: Transaction, user: User) -> None:
        (self.folder(user) / "inbox").mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in NAMES:
            self.read(tx, user, name)

    def read(self, tx: Transaction, user: User, name: str) -> str:
        """Needs a writing transaction, since an edit on disk becomes a new version."""
        return self._current(tx, user, name).text

    async def sync(self, db: Database, user: User, name: str) -> Version:
        """As `read`, but the file is read outside any write, and only an edit needs one."""
        path = self.folder(user) / name
        while latest := await db.read(versions.latest, user.id, name):
            try:
                on_disk = await asyncio.to_thread(read_document, path)
            except (NotText, OSError):
                break
            if on_disk == latest.text:
                return latest
            if await asyncio.to_thread(self.notes.was_lost, latest, on_disk):
                break
            lost = await db.read(_overwritten, latest, on_disk)
            if edited := await db.write(user.id, _add_edit, user, latest, on_disk, lost):
                return edited
        # Putting back a file must not race with a change to it.
        return await db.write(user.id, self._current, user, name)

    def change(
        self, tx: Transaction, user: User, name: str, edit: Callable[[str], str], cause: str
    ) -> LineChange:
        current = self._current(tx, user, name)
        text = storable(edit(current.text))  # A NUL would make the working copy unreadable.
        if text != current.text:
            _add_version(tx, user, name, text, cause, undoes_to=current.id)
            self.notes.add(tx, current, text)
            self.write_copy(user, name, text)
        return lines.diff(current.text, text)

    def undo(self, tx: Transaction, user: User, name: str) -> LineChange | None:
        """Go back one change, and one further each time. None when there is none left."""
        current = self._current(tx, user, name)
        earlier = current
        while earlier.text == current.text:  # /forget can leave versions that are all alike.
            if earlier.undoes_to is None:
                return None
            earlier = tx.get_one(Version, earlier.undoes_to)
        _add_version(tx, user, name, earlier.text, "undo", undoes_to=earlier.undoes_to)
        self.notes.add(tx, current, earlier.text)
        self.write_copy(user, name, earlier.text)
        return lines.diff(current.text, earlier.text)

    def copy_is(self, user: User, name: str, text: str) -> bool:
        """Whether the working copy holds this text. If not, `read` has something to do."""
        try:
            return read_document(self.folder(user) / name) == text
        except (NotText, OSError):
            return False

    def unreadable_copies(self, user: User) -> list[Path]:
        return [path for name in NAMES for path in self.folder(user).glob(f"{name}.unreadable-*")]

    def write_copy(self, user: User, name: str, text: str) -> None:
        # Resolved, so that a link into someone's notes stays a link.
        path = (self.folder(user) / name).resolve()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_name(f".{name}.new")
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

    def _current(self, tx: Transaction, user: User, name: str) -> Version:
        latest = versions.latest(tx, user.id, name)
        if latest is None:
            latest = _add_version(tx, user, name, self._first[name], "start", undoes_to=None)
        on_disk = self._read_copy(tx, user, name)
        if on_disk is None:
            self.write_copy(user, name, latest.text)
        elif on_disk != latest.text and self.notes.was_lost(latest, on_disk):
            self.write_copy(user, name, latest.text)
            self.notes.drop(latest)
        elif on_disk != latest.text:
            return _add_edit(tx, user, latest, on_disk, _overwritten(tx, latest, on_disk)) or latest
        return latest

    def _read_copy(self, tx: Transaction, user: User, name: str) -> str | None:
        path = self.folder(user) / name
        try:
            return read_document(path)
        except FileNotFoundError:
            return None
        except (NotText, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
        aside = path.replace(path.with_name(f"{name}.unreadable-{tx.now:%Y%m%d-%H%M%S}"))
        with speaking_to(tx, user.id):
            text = _(
                "I could not read your `{name}`: {cause}. I kept it as `{copy}` and put the last "
                "good version back.",
                name=name,
                cause=translated(cause),
                copy=aside.name,
            )
        post(tx, user.id, text)
        return None


def is_latest(tx: Transaction, version: Version) -> bool:
    """The text is compared too, because /forget rewrites versions in place."""
    latest = versions.latest(tx, version.user_id, version.name)
    return latest is not None and (latest.id, latest.text) == (version.id, version.text)


def read_document(path: Path) -> str:
    if path.stat().st_size > LARGEST_BYTES:
        raise NotText(N_("it is larger than {most} MB", most=LARGEST_BYTES // 2**20))
    return decode(path.read_bytes())


def _add_edit(
    tx: Transaction, user: User, base: Version, on_disk: str, lost: list[str]
) -> Version | None:
    """Store an edit made by hand, unless the document has changed since `base` was read."""
    if not is_latest(tx, base):
        return None
    if lost:
        post_receipt(tx, user.id, None, base.name, LineChange([], lost), SAVED_OVER)
    return _add_version(tx, user, base.name, on_disk, "edit", undoes_to=base.id)


def _overwritten(tx: Transaction, version: Version, on_disk: str) -> list[str]:
    """Our latest additions, if the file looks saved from a copy that was opened before them.

    They may also have been deleted on purpose, so only the user can put them back.
    """
    edit = lines.diff(version.text, on_disk)
    lost: list[str] = []
    while edit.added and version.undoes_to and version.cause not in ("edit", "undo"):
        earlier = tx.get_one(Version, version.undoes_to)
        ours = lines.diff(earlier.text, version.text).added
        if not ours or not set(ours) <= set(edit.removed):
            break
        lost, version = ours + lost, earlier
    return lost


def _add_version(
    tx: Transaction, user: User, name: str, text: str, cause: str, undoes_to: int | None
) -> Version:
    version = Version(
        user_id=user.id, name=name, text=text, cause=cause, undoes_to=undoes_to, created_at=tx.now
    )
    return tx.insert(version)
