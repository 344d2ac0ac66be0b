"""`tidings sources`."""

import sys
from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, report, with_app

if TYPE_CHECKING:
    from bot.service.app import App
    from storage.stores.sources import Source

T = TypeVar("T")


class Security(StrEnum):
    TLS = "tls"
    STARTTLS = "starttls"
    PLAIN = "plain"


app = typer.Typer(help="Connect mailboxes, calendars, feeds, pages and folders.")
Kind = Annotated[str, typer.Argument(help="imap, caldav, ics, feed, page or folder.")]
Address = Annotated[
    str, typer.Argument(help="A host[:port], URL or folder. Leave out a secret one to be asked.")
]
Name = Annotated[str, typer.Argument(help="As `tidings sources` lists it.")]


@app.callback(invoke_without_command=True)
def default(context: typer.Context, user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        show(user, as_json)
    elif user != OWNER or as_json:
        raise typer.BadParameter(f"put the options after `{context.invoked_subcommand}`.")


@app.command()
def add(
    kind: Kind,
    address: Address = "",
    name: Annotated[str, typer.Option(help="What to call it. By default, its kind.")] = "",
    username: Annotated[str, typer.Option(help="The password is asked for, or piped in.")] = "",
    security: Annotated[Security, typer.Option(help="plain is not encrypted.")] = Security.TLS,
    ca: Annotated[
        typer.FileText | None, typer.Option(help="A PEM certificate to trust for a mail server.")
    ] = None,
    extra: Annotated[
        list[str] | None, typer.Option("--set", help="NAME=VALUE, for an extension's source.")
    ] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Test a source, and add it if it can be read."""
    from bot.sources import manage

    settings = _parse_settings(extra or []) | {"security": security.value}
    if ca:
        settings["ca"] = ca.read()

    async def check(app: "App") -> None:
        from bot.sources.kinds import all_kinds, kind_of

        await find_user(app, user)
        kind_of(kind, all_kinds(app.plugins.sources))

    async def connect(app: "App") -> tuple["Source", list[str]]:
        from bot.sources.kinds import all_kinds

        user_id, reader = (await find_user(app, user)).id, all_kinds(app.plugins.sources)[kind]
        added = await manage.add(app.db, app.locks, app.vault, user_id, reader, name, settings)
        return added, manage.seen_by(app.settings.models)

    _with_sources(check)  # Before anyone types a password in vain.
    settings |= _address_and_login(kind, address, username)
    source, models = _with_sources(connect)
    lines = [
        f"Added {source.name}. Whatever arrives from now on is news.",
        manage.disclosure(models),
    ]
    report({**_describe(source), "seen_by": models}, lines, as_json)


@app.command("list")
def show(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List the sources, and how each is doing."""

    async def read(app: "App") -> list["Source"]:
        from storage.stores import sources

        return list(await app.db.read(sources.of_user, (await find_user(app, user)).id))

    found = with_app(read)
    lines = [f"{source.name} ({source.kind}): {_health(source)}" for source in found]
    none = ["There are no sources. `tidings sources add` connects one."]
    report({"sources": [_describe(source) for source in found]}, lines or none, as_json)


@app.command("test")
def try_out(name: Name = "", user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Check that a source, or every source, can be read now. Nothing is stored."""

    async def check(app: "App") -> dict[str, str | None]:
        from bot.sources import manage
        from bot.sources.kinds import all_kinds
        from storage.stores import sources

        chosen = await app.db.read(sources.of_user, (await find_user(app, user)).id)
        chosen = [await _find(app, user, name)] if name else chosen
        kinds = all_kinds(app.plugins.sources)
        return {
            one.name: await manage.problem_of(app.db, app.vault, kinds, one, app.guard)
            for one in chosen
        }

    problems = with_app(check)
    results = [{"name": name, "problem": problem} for name, problem in problems.items()]
    lines = [f"{name}: {problem or 'OK'}" for name, problem in problems.items()]
    report({"sources": results}, lines or ["There are no sources."], as_json)
    if any(problems.values()):
        raise typer.Exit(1)


@app.command()
def remove(
    name: Name,
    forget: Annotated[bool, typer.Option("--forget", help="Also remove its items.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Stop reading a source, and delete its password."""

    async def run(app: "App") -> str:
        from bot.sources import manage

        source = await _find(app, user, name)
        return await app.db.write(source.user_id, manage.remove, source, forget=forget)

    report({"removed": name, "forgotten": forget}, [with_app(run)], as_json)


@app.command("forget")
def forget_kept(name: Name, user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Erase the items that removed sources of this name have left in memory."""

    async def run(app: "App") -> bool:
        from bot.sources import manage
        from bot.sources.kinds import all_kinds

        user_id, kinds = (await find_user(app, user)).id, all_kinds(app.plugins.sources)
        return await app.db.write(user_id, manage.forget_kept, user_id, name, kinds)

    if not with_app(run):
        raise Refusal(f"No removed source called {name} has items in memory.")
    report({"forgotten": name}, [f"The items kept from {name} are gone from memory."], as_json)


def _with_sources(command: Callable[["App"], Awaitable[T]]) -> T:
    async def run(app: "App") -> T:
        from bot.sources.contract import SourceError

        try:
            return await command(app)
        except SourceError as error:
            raise Refusal(f"Not added. {error}") from None

    return with_app(run)


async def _find(app: "App", user: str, name: str) -> "Source":
    from storage.stores import sources

    if source := await app.db.read(sources.named, (await find_user(app, user)).id, name):
        return source
    raise Refusal(f"There is no source called {name}. `tidings sources` lists them.")


def _parse_settings(pairs: list[str]) -> dict[str, str]:
    if any("=" not in pair or pair.startswith("password=") for pair in pairs):
        raise typer.BadParameter("--set takes NAME=VALUE, and never a password.")
    return dict(pair.split("=", 1) for pair in pairs)


def _address_and_login(kind: str, address: str, username: str) -> dict[str, str]:
    from bot.sources.manage import holds_password

    if kind == "imap" and not username:
        raise typer.BadParameter("a mailbox needs --username.")
    if kind != "folder" and holds_password(address):
        raise typer.BadParameter("take the password out of the address, and give --username.")
    address = (address or _ask_secret("Address")).strip()
    if kind == "folder":
        address = str(Path(address).expanduser().resolve())
    login = {"username": username, "password": _ask_secret("Password")} if username else {}
    return {"address": address, **login}


def _ask_secret(what: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(what, hide_input=True, err=True))
    if line := sys.stdin.readline().rstrip("\r\n"):
        return line
    raise typer.BadParameter(f"the {what.lower()} must come on a line of standard input.")


def _health(source: "Source") -> str:
    if source.problem:
        return f"failing since {source.failing_since:%Y-%m-%d %H:%M} UTC. {source.problem}"
    if source.checked_at:
        return f"OK at {source.checked_at:%Y-%m-%d %H:%M} UTC"
    return "waiting for Tidings to run"


def _describe(source: "Source") -> dict[str, Any]:
    shown = {"name", "kind", "source_kind", "checked_at", "problem", "failing_since", "failures"}
    return {**source.model_dump(mode="json", include=shown), "source_id": source.source_id}
