"""`tidings sources`."""

import sys
from collections.abc import Awaitable, Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer
from typer.core import TyperCommand

from bot.cli.common import (
    OWNER,
    JsonOption,
    Refusal,
    UserOption,
    find_user,
    pass_app,
    report,
    with_app,
)

if TYPE_CHECKING:
    from bot.service.app import App
    from bot.sources.contract import SourceKind
    from bot.sources.kinds.form import Form
    from storage.stores.sources import Source

T = TypeVar("T")


class Security(StrEnum):
    TLS = "tls"
    STARTTLS = "starttls"
    PLAIN = "plain"


class AddCommand(TyperCommand):
    def format_epilog(self, _: object, formatter: Any) -> None:
        """Lists the kinds. They are slow to import, so no other command's help waits for them."""
        from bot.sources.kinds import all_kinds
        from bot.sources.kinds.form import form_of

        with formatter.section("Kinds"):
            formatter.write_dl([(name, form_of(kind).label) for name, kind in all_kinds().items()])


app = typer.Typer(help="Connect mailboxes, calendars, feeds, pages and folders.")
Kind = Annotated[str, typer.Argument(help="One of those below, or an extension's.")]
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


@app.command(cls=AddCommand)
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
        list[str] | None,
        typer.Option("--set", help="NAME=VALUE, for any other setting of its kind."),
    ] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Test a source, and add it if it can be read."""
    from bot.sources import manage
    from bot.sources.kinds import all_kinds, kind_of
    from bot.sources.kinds.form import form_of

    async def find(app: "App") -> tuple[int, "SourceKind"]:
        return (await find_user(app, user)).id, kind_of(kind, all_kinds(app.plugins.sources))

    async def connect(app: "App") -> tuple["Source", list[str]]:
        settings = form.settings(given)
        added = await manage.add(app.db, app.locks, app.vault, user_id, chosen, name, settings)
        return added, manage.seen_by(app.settings.models)

    user_id, chosen = _while_adding(find)  # Before anyone types a password in vain.
    form = form_of(chosen)
    given = _parse_settings(extra or [], form) | {"address": address, "security": security.value}
    given |= {"ca": ca.read()} if ca else {}
    given |= {"username": username} if username else {}
    given |= _ask_missing(form, given, wants_password=bool(username))
    source, models = _while_adding(connect)
    lines = [
        f"Added {source.name}. Whatever arrives from now on is news.",
        manage.disclosure(models),
    ]
    report({**_describe(source), "seen_by": models}, lines, as_json)


@app.command("list")
@pass_app
async def show(app: "App", user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List the sources, and how each is doing."""
    from storage.stores import sources

    found = await app.db.read(sources.of_user, (await find_user(app, user)).id)
    lines = [f"{source.name} ({source.kind}): {_health(source)}" for source in found]
    none = ["There are no sources. `tidings sources add` connects one."]
    report({"sources": [_describe(source) for source in found]}, lines or none, as_json)


@app.command("test")
@pass_app
async def try_out(
    app: "App", name: Name = "", user: UserOption = OWNER, as_json: JsonOption = False
) -> None:
    """Check that a source, or every source, can be read now. Nothing is stored."""
    from bot.sources import manage
    from bot.sources.kinds import all_kinds
    from storage.stores import sources

    chosen = await app.db.read(sources.of_user, (await find_user(app, user)).id)
    chosen = [await _find(app, user, name)] if name else chosen
    kinds = all_kinds(app.plugins.sources)
    problems = {
        one.name: await manage.problem_of(app.db, app.vault, kinds, one, app.guard)
        for one in chosen
    }
    results = [{"name": name, "problem": problem} for name, problem in problems.items()]
    lines = [f"{name}: {problem or 'OK'}" for name, problem in problems.items()]
    report({"sources": results}, lines or ["There are no sources."], as_json)
    if any(problems.values()):
        raise typer.Exit(1)


@app.command()
@pass_app
async def remove(
    app: "App",
    name: Name,
    forget: Annotated[bool, typer.Option("--forget", help="Also remove its items.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Stop reading a source, and delete its password."""
    from bot.sources import manage

    source = await _find(app, user, name)
    said = await app.db.write(source.user_id, manage.remove, source, forget=forget)
    report({"removed": name, "forgotten": forget}, [said], as_json)


@app.command("forget")
@pass_app
async def forget_kept(
    app: "App", name: Name, user: UserOption = OWNER, as_json: JsonOption = False
) -> None:
    """Erase the items that removed sources of this name have left in memory."""
    from bot.sources import manage
    from bot.sources.kinds import all_kinds

    user_id, kinds = (await find_user(app, user)).id, all_kinds(app.plugins.sources)
    if not await app.db.write(user_id, manage.forget_kept, user_id, name, kinds):
        raise Refusal(f"No removed source called {name} has items in memory.")
    report({"forgotten": name}, [f"The items kept from {name} are gone from memory."], as_json)


def _while_adding(command: Callable[["App"], Awaitable[T]]) -> T:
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


def _parse_settings(pairs: list[str], form: "Form") -> dict[str, str]:
    secrets = {"password", *(field.name for field in form.fields if field.secret)}
    if any("=" not in pair or pair.partition("=")[0] in secrets for pair in pairs):
        raise typer.BadParameter("--set takes NAME=VALUE, and never a password.")
    return dict(pair.split("=", 1) for pair in pairs)


def _ask_missing(form: "Form", given: dict[str, str], *, wants_password: bool) -> dict[str, str]:
    """Only secrets are asked for, and the address, which may be one. The rest must be options."""
    if form.holds_password(given["address"]):
        raise typer.BadParameter("take the password out of the address, and give --username.")
    wanted = []
    for field in form.missing(given):
        if not field.secret and field.name != "address":
            flag = "--username" if field.name == "username" else f"--set {field.name}=VALUE"
            raise typer.BadParameter(f"{form.phrase[0].lower()}{form.phrase[1:]} needs {flag}.")
        wanted.append(field.name)
    wanted += ["password"] if wants_password and "password" not in wanted else []
    return {name: _ask_secret(name) for name in wanted}


def _ask_secret(what: str) -> str:
    if sys.stdin.isatty():
        return str(typer.prompt(what.capitalize(), hide_input=True, err=True))
    if line := sys.stdin.readline().rstrip("\r\n"):
        return line
    raise typer.BadParameter(f"the {what} must come on a line of standard input.")


def _health(source: "Source") -> str:
    if source.problem:
        return f"failing since {source.failing_since:%Y-%m-%d %H:%M} UTC. {source.problem}"
    if source.checked_at:
        return f"OK at {source.checked_at:%Y-%m-%d %H:%M} UTC"
    return "waiting for Tidings to run"


def _describe(source: "Source") -> dict[str, Any]:
    shown = {"name", "kind", "source_kind", "checked_at", "problem", "failing_since", "failures"}
    return {**source.model_dump(mode="json", include=shown), "source_id": source.source_id}
