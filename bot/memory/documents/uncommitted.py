"""Telling a working copy that we wrote, in a transaction that was lost, from an edit by hand.

A note has a hash of what we wrote last, and the versions that it was made from.
If one of those is still the latest, the change was never committed.
"""

from hashlib import sha256
from pathlib import Path

from storage.stores.versions import Version
from storage.transaction import Transaction

FOLDER = "written"
"""In the data folder. Its notes hold ids, so they are true of one database only."""


class WriteNotes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, tx: Transaction, base: Version, text: str) -> None:
        """Call it before the working copy is written."""
        bases = [base.id]
        # Our earlier changes in this transaction would be lost with it. An edit by hand must stay.
        while base.created_at == tx.now and base.undoes_to and base.cause not in ("edit", "undo"):
            base = tx.get_one(Version, base.undoes_to)
            bases.append(base.id)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._path(base).write_text(" ".join([_hash(text), *map(str, bases)]))

    def was_lost(self, latest: Version, on_disk: str) -> bool:
        try:
            written, *bases = self._path(latest).read_text().split()
        except (OSError, ValueError):
            return False
        return str(latest.id) in bases and written == _hash(on_disk)

    def drop(self, version: Version) -> None:
        self._path(version).unlink(missing_ok=True)

    def drop_all(self, user_id: int) -> None:
        for path in self._folder.glob(f"{user_id}-*"):
            path.unlink(missing_ok=True)

    def _path(self, version: Version) -> Path:
        return self._folder / f"{version.user_id}-{version.name}"


def _hash(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()
