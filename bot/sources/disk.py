"""Finding and reading files. All of it blocks."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from bot.sources import readers
from bot.sources.readers.base import MAX_COLLECTION_BYTES, Failure, Origin, Reading, cleaned
from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

HIDDEN = (".", "~$")
UNFINISHED = (
    *(".part", ".partial", ".filepart", ".crdownload", ".download", ".opdownload", ".!qb"),
    *(".tmp", ".temp", ".swp", "~"),
)
LITTER = ("thumbs.db", "desktop.ini", "node_modules", "__macosx")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    """Its path within the folder that it was found in."""

    size: int
    modified_ns: int

    @classmethod
    def at(cls, path: Path, name: str) -> "File":
        found = path.stat()
        return cls(path, printable(name), found.st_size, found.st_mtime_ns)

    @property
    def stamp(self) -> str:
        return f"{self.size}:{self.modified_ns}"

    def read(self, source_id: str, item_id: str = "") -> Reading:
        try:
            readers.check_file(self.name, self.size)
            data = self._bytes()
        except (OSError, Unreadable) as error:
            yield Failure(self.name, cause_of_refusal(error))
        else:
            modified_at = datetime.fromtimestamp(self.modified_ns / 1e9, UTC)
            yield from readers.read(data, Origin(self.name, source_id, item_id, modified_at))

    def _bytes(self) -> bytes:
        if not stat.S_ISREG(self.path.stat().st_mode):
            raise Unreadable(N_("it is not a regular file"))
        with self.path.open("rb") as file:
            return file.read(MAX_COLLECTION_BYTES + 1)


def walk(folder: Path) -> Iterator[File | Failure]:
    """Every file but the hidden, the unfinished and links that leave the folder.

    Raises OSError if the folder itself cannot be listed. A subfolder that cannot is a `Failure`.
    """
    root = folder.resolve()
    yield from _walk(root, root, "")


def cause_of_refusal(error: OSError | Unreadable) -> str:
    """Without the path that an OSError would add."""
    if isinstance(error, OSError):
        return (error.strerror or N_("it cannot be opened")).lower()
    return str(error)


def printable(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _walk(root: Path, folder: Path, prefix: str) -> Iterator[File | Failure]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        lowered, name = entry.name.lower(), prefix + entry.name
        if lowered.startswith(HIDDEN) or lowered.endswith(UNFINISHED) or lowered in LITTER:
            continue
        path = folder / entry.name
        try:
            if entry.is_dir(follow_symlinks=False):
                yield from _walk(root, path, f"{name}/")
            elif entry.is_file() and (not entry.is_symlink() or root in path.resolve().parents):
                yield File.at(path, name)
        except FileNotFoundError:
            continue  # Gone since it was listed.
        except OSError as error:
            yield Failure(cleaned(name), cause_of_refusal(error))
