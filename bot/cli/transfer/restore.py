"""Putting a backup in place of whatever the data folder and the database hold.

The backup is first rebuilt in a scratch SQLite database, at its own revision, and migrated there.
Only what has survived that goes anywhere near the present data.
"""

import asyncio
import shutil
import tempfile
from contextlib import closing
from itertools import count
from pathlib import Path

from bot.cli.setup.env_file import EnvFile
from bot.cli.transfer import archive
from bot.cli.transfer.archive import LOOSE_FILES, USERS, Archive, Manifest
from bot.cli.transfer.disk import TransferError
from bot.memory.documents import uncommitted
from bot.service.app import App
from storage import migrations, snapshot
from storage.database import Database
from storage.errors import DatabaseError, DatabaseOutage, cause_of
from storage.stores import actions, users
from storage.transaction import Transaction

KEPT_ASIDE = "before-restore-"
WHERE_THE_DATA_IS = ("TIDINGS_DATABASE_URL", "TIDINGS_HOME")


async def restore(
    app: App, path: Path, *, force: bool, any_size: bool
) -> tuple[Manifest, Path | None]:
    """Also gives the folder that holds what was here before.

    `app` has not been entered, since that would create data or stumble over a damaged file.
    """
    home = app.settings.home
    with archive.opened(path, home, any_size=any_size) as backup:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        async with app.locks.attempt("service") as held:
            if not held or await asyncio.to_thread(app.locks.in_use_elsewhere):
                raise TransferError("Tidings is running on this data: stop it first.")
            if not force and await app.db.read(_has_data, home):
                raise TransferError(
                    f"{home} or its database already holds data. With --force, that is kept "
                    "aside and the backup takes its place."
                )
            with tempfile.TemporaryDirectory(prefix=".restoring-", dir=home) as scratch:
                return backup.manifest, await _replace(app, backup, Path(scratch))


async def _replace(app: App, backup: Archive, scratch: Path) -> Path | None:
    home, rebuilt_file = app.settings.home, scratch / "rebuilt.db"
    backup.unpack_files(scratch)
    _keep_location(home, scratch)
    aside = _free_name(home / f"{KEPT_ASIDE}{app.db.clock():%Y%m%d-%H%M%S}")
    file = await app.db.read(snapshot.file_of)
    with closing(Database(f"sqlite:///{rebuilt_file}", app.db.clock)) as rebuilt:
        await _rebuild(rebuilt, backup)
    if file is None:
        await _replace_rows(app, rebuilt_file, aside)

    old = {home / name: name for name in (USERS, uncommitted.FOLDER, *LOOSE_FILES)}
    new = {scratch / name: home / name for name in (USERS, *LOOSE_FILES)}
    if file:
        file = file.resolve()
        file.parent.mkdir(parents=True, exist_ok=True)
        old |= {Path(f"{file}{end}"): f"tidings.db{end}" for end in ("", "-wal", "-shm")}
        new[rebuilt_file] = file
    for path, name in old.items():
        if path.exists() or path.is_symlink():
            aside.mkdir(mode=0o700, exist_ok=True)
            shutil.move(path, aside / name)
    for path, place in new.items():
        if path.exists():
            shutil.move(path, place)
    return aside if aside.exists() else None


async def _rebuild(db: Database, backup: Archive) -> None:
    tables = backup.manifest.tables

    def load(tx: Transaction) -> None:
        migrations.migrate(tx.connection(), backup.manifest.revision)
        rows = {name: backup.rows(name) for name in tables}
        snapshot.load(tx, rows, {name: entry.last_id for name, entry in tables.items()})
        migrations.migrate(tx.connection())
        users.owner(tx)  # It must have one. The stores can read only the newest tables.
        actions.distrust_restored(tx)

    try:
        await db.migrate(first=load)
    except (DatabaseError, ValueError, TypeError, RecursionError, OverflowError) as error:
        damaged = f"it is damaged ({type(error).__name__})"
        cause = cause_of(error) if isinstance(error, DatabaseOutage) else damaged
        raise TransferError(
            f"The backup's rows cannot be loaded: {cause}. Nothing was changed."
        ) from None


async def _replace_rows(app: App, rebuilt: Path, aside: Path) -> None:
    """A server's files are not ours to move, so what it holds is kept as a backup."""
    if await app.db.read(snapshot.revision):
        await asyncio.to_thread(aside.mkdir, mode=0o700)
        await app.db.read(archive.write, app.settings.home, aside / "backup.zip")
    await app.db.migrate()
    await app.db.write_global(snapshot.copy_from, rebuilt)


def _keep_location(home: Path, scratch: Path) -> None:
    """The backup's settings must not point Tidings away from where it is being restored."""
    present, restored = EnvFile(home / ".env").values(), EnvFile(scratch / ".env")
    restored.update({name: present.get(name) for name in WHERE_THE_DATA_IS})


def _has_data(tx: Transaction, home: Path) -> bool:
    if any((home / USERS).glob("*")):
        return True
    file = snapshot.file_of(tx)
    return file.exists() if file else snapshot.revision(tx) is not None


def _free_name(path: Path) -> Path:
    names = (path if n == 1 else Path(f"{path}-{n}") for n in count(1))
    return next(name for name in names if not name.exists())
