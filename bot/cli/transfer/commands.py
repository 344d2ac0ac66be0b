"""`tidings import`, `export`, `backup`, `restore` and `users remove`."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, report, with_app
from bot.text.markdown import plural, reveal

if TYPE_CHECKING:
    from bot.cli.transfer.archive import Manifest
    from bot.cli.transfer.importing import Outcome
    from bot.service.app import App

T = TypeVar("T")

NOUNS = {
    "history": "message",
    "versions": "earlier document version",
    "memory": "memory item",
    "reminders": "reminder",
    "alerts": "alert",
    "actions": "action",
    "spend": "spending record",
    "judgments": "judgment",
    "deadlines": "due date",
    "dealt_with": "Done mark",
    "skills": "skill",
    "files": "file",
}
LINES_SHOWN = 20


def import_(
    path: Annotated[Path, typer.Argument(help="A folder or a document.", readable=False)],
    user: UserOption = OWNER,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Bring in an OpenClaw, nanobot or Hermes folder, a document, or an export."""
    runner = _with_unopened_app if dry_run else _with_app
    done = runner(lambda app: _import(app, path, user, dry_run=dry_run))
    added = [
        f"{plural(count, 'line')} to {name}" for name, count in done.documents.items() if count
    ]
    added += _counted(done.added)
    verb = "Would add" if dry_run else "Added"
    lines = [f"{verb} {', '.join(added) or 'nothing new'}, from {done.origin}."]
    lines += ["`tidings skills list` says what each skill needs."] if "skills" in done.added else []
    lines += _listed("Skipped", done.skipped) + _listed("Could not import", done.failures)
    report({"dry_run": dry_run, **asdict(done)}, lines, as_json)
    if done.failures:
        raise typer.Exit(1)


def export(
    folder: Annotated[Path | None, typer.Argument(help="A new or empty folder.")] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write all of one user's data as Markdown and JSON Lines."""

    async def run(app: "App") -> None:
        from bot.cli.transfer.export import export

        whose = await find_user(app, user)
        target = folder or Path(f"tidings-{whose.name}-{app.db.clock():%Y%m%d-%H%M%S}")
        await app.db.write(whose.id, app.documents.ensure_files, whose)  # Takes in edits on disk.
        manifest, skipped = await app.db.read(export, app.documents, whose, target)
        held = ", ".join(["3 documents", *_counted(manifest.counts)])
        lines = [f"Wrote {held} to {target}.", *_listed("Skipped", skipped)]
        report({"path": target, "counts": manifest.counts, "skipped": skipped}, lines, as_json)

    _with_app(run)


def backup(
    file: Annotated[Path | None, typer.Argument(help="A new file, or a folder for it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Save the whole installation in one private archive. Tidings may be running."""

    async def run(app: "App") -> None:
        from bot.cli.transfer import archive
        from storage import snapshot

        home, target = app.settings.home, file or Path()
        if target.is_dir():
            target /= f"tidings-backup-{app.db.clock():%Y%m%d-%H%M%S}.zip"
        if target.exists():
            raise Refusal(f"{target} exists already: give another name.")
        if await app.db.read(snapshot.revision) is None:
            raise Refusal(f"There is nothing to back up in {home}: is TIDINGS_HOME right?")
        manifest = await app.db.read(archive.write, home, target)
        lines = [f"Saved {_contents(manifest)} in {target}. It holds your keys: keep it private."]
        skipped = manifest.skipped + _settings_outside(home)
        found = {"path": target, **_figures(manifest), "skipped": skipped}
        report(found, lines + _listed("Skipped", skipped), as_json)

    _with_unopened_app(run)


def restore(
    file: Annotated[Path, typer.Argument(help="What `tidings backup` wrote.")],
    force: Annotated[
        bool, typer.Option("--force", help="Replace existing data, which is kept aside.")
    ] = False,
    any_size: Annotated[
        bool, typer.Option("--any-size", help="Lift the limits on what the backup unpacks to.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Restore a backup into the data folder and database that the settings name."""

    async def run(app: "App") -> None:
        from bot.cli.transfer.restore import restore

        manifest, kept_in = await restore(app, file, force=force, any_size=any_size)
        lines = [f"Restored {_contents(manifest)}, as of {manifest.created_at:%Y-%m-%d %H:%M} UTC."]
        lines += [f"What was here before is in {kept_in}."] if kept_in else []
        report({**_figures(manifest), "kept_in": kept_in}, lines, as_json)

    _with_unopened_app(run)


def remove_user(
    name: Annotated[str, typer.Argument(help="A name, or an account such as telegram:123.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Erase a person: their conversation, memory, sources and folder."""
    from bot.cli.transfer import erase
    from bot.cli.transfer.restore import KEPT_ASIDE

    async def remove(app: "App") -> None:
        allowed = await erase.erase(app, user)
        print(f"Erased {user.name}. Earlier backups and exports still hold their data.")
        for folder in sorted(app.settings.home.glob(f"{KEPT_ASIDE}*")):
            print(f"So may {folder}, which a restore kept: delete it if you can do without it.")
        if allowed:
            print(f"TIDINGS_ALLOW still lets {', '.join(allowed)} in, to start afresh.")

    user = _with_app(lambda app: find_user(app, name))
    with _refusing():
        erase.check_erasable(user)
    if not yes:
        typer.confirm(f"Erase {user.name} and all their data, for good?", abort=True, err=True)
    _with_app(remove)


async def _import(app: "App", path: Path, wanted: str, *, dry_run: bool) -> "Outcome":
    from zoneinfo import ZoneInfo

    from bot.cli.transfer import importing
    from channels.registry import is_account
    from storage import snapshot

    user, may_be_new = None, wanted == OWNER or is_account(wanted)
    if await app.db.read(snapshot.revision):
        with suppress(Refusal):
            user = await find_user(app, wanted)
    if user is None and not may_be_new:
        raise Refusal(f"There is no user {wanted}. `tidings users` lists them.")
    # The path is read before a new user is created, so that a bad path creates none.
    bundle = importing.read(path, user.zone if user else ZoneInfo("UTC"))
    if not dry_run:
        return await importing.take_in(app, await find_user(app, wanted, create=True), bundle)
    if user is None:
        return importing.preview_for_newcomer(bundle)
    return await app.db.read(importing.preview, app.documents, user, bundle)


def _with_app(command: Callable[["App"], Awaitable[T]]) -> T:
    with _refusing():
        return with_app(command)


def _with_unopened_app(command: Callable[["App"], Awaitable[T]]) -> T:
    """For commands that must not create, migrate or repair anything just by starting."""
    import asyncio

    from bot.service.app import App
    from bot.settings import load

    async def run() -> T:
        async with aclosing(App(load(os.environ, Path.cwd()))) as app:
            return await command(app)

    with _refusing():
        return asyncio.run(run())


@contextmanager
def _refusing() -> Iterator[None]:
    from bot.cli.transfer.disk import TransferError
    from bot.settings import SettingsError
    from storage.errors import DatabaseError, cause_of
    from storage.migrations import NewerDatabase

    try:
        yield
    except (SettingsError, Refusal, TransferError, NewerDatabase, DatabaseError, OSError) as error:
        line = str(error)
        if isinstance(error, DatabaseError):
            line = f"The database cannot be used: {cause_of(error)}."
        elif isinstance(error, OSError):
            line = f"Cannot use {error.filename or 'the disk'}: {error.strerror}."
        print(reveal(line), file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, SettingsError) else 1) from None


def _settings_outside(home: Path) -> list[str]:
    is_outside = Path(".env").is_file() and Path.cwd() != home.resolve()
    return ["./.env: it is outside the data folder"] if is_outside else []


def _counted(counts: dict[str, int]) -> list[str]:
    return [plural(counts[kind], noun) for kind, noun in NOUNS.items() if counts.get(kind)]


def _listed(verb: str, entries: list[str]) -> list[str]:
    lines = [f"{verb} {entry}." for entry in entries[:LINES_SHOWN]]
    if rest := entries[LINES_SHOWN:]:
        lines.append(f"{verb} {len(rest)} more, which --json lists.")
    return lines


def _figures(manifest: "Manifest") -> dict[str, int]:
    rows = {name: table.rows for name, table in manifest.tables.items()}
    return {"users": rows["users"], "rows": sum(rows.values()), "files": len(manifest.files)}


def _contents(manifest: "Manifest") -> str:
    return ", ".join(plural(count, name[:-1]) for name, count in _figures(manifest).items())
