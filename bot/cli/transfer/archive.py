"""The backup archive: a ZIP file with a manifest, the tables' rows and the data folder's files."""

import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from io import BufferedReader, FileIO
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, Field

from bot.cli.transfer import limits
from bot.cli.transfer.disk import TransferError, files_under
from bot.memory.documents.store import NAMES
from storage import migrations
from storage.snapshot import Row, Snapshot
from storage.transaction import Transaction

FORMAT = 1
MANIFEST = "backup.json"
USERS = "users"
LOOSE_FILES = (".env", "secret.key", "mcp.json")


class TableEntry(BaseModel):
    rows: int
    last_id: int = Field(ge=0, lt=2**63)


class FileEntry(BaseModel):
    mode: int
    modified_ns: int = Field(gt=-(2**63), lt=2**63)
    """A dropped file is known by its time, so with another it would be read again."""


class Manifest(BaseModel):
    format: int
    revision: str
    created_at: datetime
    tables: dict[str, TableEntry] = {}
    files: dict[str, FileEntry] = {}
    """By percent-encoded path, since a file's name need not be valid UTF-8."""

    skipped: list[str] = []


def write(tx: Transaction, home: Path, target: Path) -> Manifest:
    """The archive gets its name only when it is whole and on disk."""
    if target.resolve().is_relative_to((home / USERS).resolve()):
        raise TransferError("A backup holds everyone's data, so keep it out of the users' folders.")
    rows = Snapshot(tx)
    manifest = Manifest(format=FORMAT, revision=rows.revision or "", created_at=tx.now)
    with _scratch_beside(target) as scratch:
        draft = Path(scratch, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            with ZipFile(file, "w", ZIP_DEFLATED) as archive:
                _add_tables(archive, manifest, rows)
                # After the rows: a working copy that is newer than they are comes in as an edit.
                _add_files(archive, manifest, home)
                archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    return manifest


def _scratch_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix=".backup-", dir=target.parent)
    except FileNotFoundError:
        raise TransferError(f"Cannot write {target}: there is no folder {target.parent}.") from None
    except OSError as error:
        raise TransferError(f"Cannot write {target}: {error.strerror}.") from None


def _add_tables(archive: ZipFile, manifest: Manifest, rows: Snapshot) -> None:
    for name in rows.tables:
        entry = manifest.tables[name] = TableEntry(rows=0, last_id=rows.last_ids[name])
        with archive.open(f"tables/{name}.jsonl", "w", force_zip64=True) as member:
            for row in rows.rows(name):
                member.write(json.dumps(row, default=str).encode() + b"\n")
                entry.rows += 1


def _add_files(archive: ZipFile, manifest: Manifest, home: Path) -> None:
    # These few are wanted even when they are links, as a MEMORY.md kept among one's notes is.
    named = [home / name for name in LOOSE_FILES]
    named += [path for name in NAMES for path in (home / USERS).glob(f"*/{name}")]
    paths = {*filter(Path.is_file, named), *files_under(home / USERS, manifest.skipped)}
    manifest.skipped = [
        why for why in manifest.skipped if Path(why.rpartition(": ")[0]) not in paths
    ]
    for path in sorted(paths):
        name = quote(bytes(path.relative_to(home)))
        with suppress(FileNotFoundError), path.open("rb") as file:
            status = os.fstat(file.fileno())
            with archive.open(f"files/{name}", "w", force_zip64=True) as member:
                shutil.copyfileobj(file, member)
            manifest.files[name] = FileEntry(mode=status.st_mode, modified_ns=status.st_mtime_ns)


class Archive:
    """A backup whose members are intact and expected. Its rows are checked as they are read."""

    def __init__(self, file: ZipFile, *, any_size: bool) -> None:
        self._file = file
        self._any_size = any_size
        self._most_bytes = -1 if any_size else limits.LARGEST_RECORD
        with file.open(MANIFEST) as member:
            described = limits.parse_record(member.read(self._most_bytes), any_size=any_size)
        is_newer = described["format"] > FORMAT
        if is_newer or described["revision"] not in migrations.known_revisions():
            raise TransferError("The backup was made by a newer Tidings: upgrade this one.")
        self.manifest = manifest = Manifest.model_validate(described)
        listed = [MANIFEST, *(f"tables/{name}.jsonl" for name in manifest.tables)]
        listed += [f"files/{name}" for name in manifest.files]
        if not all(map(_belongs, manifest.files)) or set(file.namelist()) - set(listed):
            raise TransferError("The backup is unsafe: it holds a file that Tidings never saves.")
        if sorted(file.namelist()) != sorted(listed) or file.testzip():
            raise BadZipFile

    def rows(self, table: str) -> Iterator[Row]:
        count = 0
        with BufferedReader(self._file.open(f"tables/{table}.jsonl")) as member:  # type: ignore[type-var]
            while line := member.readline(self._most_bytes):
                count += 1
                yield limits.parse_record(line, any_size=self._any_size)
        if count != self.manifest.tables[table].rows:
            raise ValueError("rows are missing")

    def unpack_files(self, folder: Path) -> None:
        """Always as regular, private files, whatever the archive says that they are."""
        for name, entry in self.manifest.files.items():
            path = folder / _path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open(f"files/{name}") as member, path.open("xb") as file:
                shutil.copyfileobj(member, file)
                file.flush()
                os.fsync(file.fileno())
            path.chmod(0o600 | entry.mode & 0o100)
            os.utime(path, ns=(entry.modified_ns, entry.modified_ns))


@contextmanager
def opened(path: Path, into: Path, *, any_size: bool) -> Iterator[Archive]:
    damage = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)
    with (BufferedReader if any_size else limits.BoundedFile)(FileIO(str(path))) as file:
        try:
            zipped = ZipFile(file)
            limits.check_unpacked_size(zipped, path.stat().st_size, into, any_size=any_size)
            archive = Archive(zipped, any_size=any_size)
        except (*damage, OSError):
            raise TransferError(f"{path} is damaged, or not a Tidings backup.") from None
        yield archive


def _path(name: str) -> str:
    return os.fsdecode(unquote_to_bytes(name))


def _belongs(name: str) -> bool:
    first, *rest = _path(name).split("/")
    if not rest:
        return first in LOOSE_FILES
    return first == USERS and not any(part in ("", ".", "..") or "\0" in part for part in rest)
