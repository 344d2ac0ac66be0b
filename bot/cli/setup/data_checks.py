"""Checks of the data folder, the database and what it holds."""

import asyncio
import os
import shlex
import shutil
from datetime import timedelta
from pathlib import Path

from bot.cli.setup.findings import Finding, fault, ok, warning
from bot.heartbeat import listing, task_list
from bot.heartbeat.tasks.parser import parse
from bot.memory.documents.store import HEARTBEAT, read_document
from bot.service.app import App
from bot.sources import manage
from bot.text.decode import NotText
from bot.text.markdown import plural, shorten
from storage import migrations, snapshot
from storage.errors import DatabaseError, cause_of
from storage.stores import task_states, users, versions
from storage.stores.outbox import OutboxRow
from storage.stores.sources import Source
from storage.stores.users import TERMINAL, User
from storage.transaction import Transaction

MB = 2**20
TOO_LITTLE_SPACE, LITTLE_SPACE = 50 * MB, 500 * MB
OVERDUE = timedelta(minutes=10)


def folder(home: Path, env_files: list[Path]) -> list[Finding]:
    part = "data folder"
    nearest = next(path for path in (home, *home.parents) if os.access(path, os.F_OK))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        detail = f"{nearest} is not a folder that can be written to"
        return [fault(part, detail, "Make it one, or set TIDINGS_HOME to another.")]
    findings = []
    for path in (home, *env_files, home / "secret.key", home / "mcp.json"):
        if path.exists() and path.stat().st_mode & 0o077 and (path == home or path.is_file()):
            fix = f"chmod {700 if path == home else 600} {shlex.quote(str(path))}"
            findings.append(fault(part, f"other users have access to {path}", fix))
    state = "is private" if nearest == home else "will be made at the first start"
    return [*(findings or [ok(part, f"{home} {state}")]), _disk(nearest)]


def _disk(path: Path) -> Finding:
    free = shutil.disk_usage(path).free
    detail = f"{free // MB:,} MB free"
    if free >= LITTLE_SPACE:
        return ok("disk", detail)
    found = fault if free < TOO_LITTLE_SPACE else warning
    return found("disk", detail, "Free some space: on a full disk, no message can be taken in.")


async def database(app: App) -> Finding:
    part, known = "database", migrations.known_revisions()
    restore = "Restore a backup with `tidings restore --force FILE`."
    try:
        revision = await app.db.read(snapshot.revision)
        if revision and not await app.db.read(snapshot.is_intact):
            return fault(part, "it is damaged", restore)
    except (DatabaseError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else cause_of(error)
        fix = f"Check TIDINGS_DATABASE_URL, and that its server is up. Is it damaged? {restore}"
        return fault(part, f"it cannot be used: {cause}", fix)
    if revision is None:
        return warning(part, "there is none yet", "Run `tidings setup`, or start Tidings.")
    if revision not in known:
        return fault(part, "it was written by a newer Tidings", "Upgrade this one.")
    if revision != known[-1]:
        return warning(part, "it is from an older Tidings", "Start Tidings, which upgrades it.")
    return ok(part, f"sound, with {plural(len(await app.db.read(users.everyone)), 'user')}")


async def owner(app: App) -> list[Finding]:
    user = await app.db.read(users.owner)
    accounts = await app.db.read(users.remote_accounts_of, user.id)
    findings = []
    if not accounts and app.settings.configured_services:
        fix = "Send the bot the code that `tidings users code` prints."
        findings.append(warning("owner", "no chat account is the owner's", fix))
    if not user.timezone:
        fix = "Run `tidings setup --timezone CITY`."
        findings.append(warning("owner", "no time zone is set, so times are in UTC", fix))
    return findings or [ok("owner", ", ".join([*map(str, accounts), str(user.zone)]))]


async def sources_of_all(app: App) -> list[Finding]:
    everyone = {user.id: user for user in await app.db.read(users.everyone)}
    kinds, at_once = app.source_kinds, asyncio.Semaphore(8)

    async def check(source: Source) -> Finding:
        user = everyone[source.user_id]
        part = _whose(f"source {source.name}", user)
        if await app.db.read(app.admission.has_left, user.id):
            return ok(part, "is not read, since its user has left")
        async with at_once:
            problem = await manage.problem_of(app.db, app.locks, app.vault, kinds, source)
        retry = shlex.join(["tidings", "sources", "test", source.name, "--user", user.name])
        return fault(part, problem, f"Then run `{retry}`.") if problem else ok(part, "can be read")

    found = await asyncio.gather(*map(check, await app.db.read(snapshot.all_of, Source)))
    return found or [warning("sources", "there are none", "Run `tidings sources add`.")]


async def tasks(app: App) -> list[Finding]:
    def check_all(tx: Transaction) -> list[Finding]:
        return [finding for user in users.everyone(tx) for finding in _tasks_of(tx, app, user)]

    return await app.db.read(check_all)


def _tasks_of(tx: Transaction, app: App, user: User) -> list[Finding]:
    part, path = _whose(HEARTBEAT, user), app.documents.folder(user) / HEARTBEAT
    try:
        text = read_document(path)
    except FileNotFoundError:
        text = latest.text if (latest := versions.latest(tx, user.id, HEARTBEAT)) else ""
    except (OSError, NotText) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error)
        return [fault(part, f"it cannot be read: {cause}", f"Mend or delete {path}.")]
    listed = parse(text, tx.now, user.zone, task_list.forms(tx, user.id))
    known = task_list.Tasks(listed, task_states.of_user(tx, user.id))
    findings = [warning(part, line, f"Edit {path}.") for line in known.warnings()]
    kinds = task_list.source_kinds(tx, user)
    for task in listed.tasks:
        if needs := listing.lacking(task, app.settings.models, kinds):
            detail = f"“{shorten(task.text, 60)}” needs {' and '.join(needs)}"
            fix = "Add that with `tidings setup` or `tidings sources add`, or remove the task."
            findings.append(warning(part, detail, fix))
    active = sum(task.active for task in listed.tasks)
    return findings or [ok(part, f"{plural(active, 'task')}, with all that they need")]


async def delivery(app: App) -> list[Finding]:
    rows = await app.db.read(snapshot.all_of, OutboxRow)
    overdue = [row for row in rows if not row.refusal and app.db.clock() - row.created_at > OVERDUE]
    findings = []
    if refused := [row.refusal for row in rows if row.refusal]:
        detail = f"{plural(len(refused), 'message')} refused, the last because: {refused[-1]}"
        findings.append(fault("delivery", detail, "Retry from the dashboard's owner page."))
    if stuck := [row for row in overdue if row.channel not in (None, TERMINAL)]:
        since = f"{stuck[0].created_at:%Y-%m-%d %H:%M} UTC"
        detail = f"{plural(len(stuck), 'message')} undelivered, the first since {since}"
        findings.append(fault("delivery", detail, "Start Tidings, and mend any channel's fault."))
    if unrouted := len(overdue) - len(stuck):
        detail = f"{plural(unrouted, 'message')} waiting for someone who has no open chat"
        findings.append(warning("delivery", detail, "Have them write to the bot, or open a chat."))
    return findings or [ok("delivery", "no message is overdue")]


def _whose(part: str, user: User) -> str:
    return part if user.is_owner else f"{part} of {user.name}"
