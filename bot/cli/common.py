"""What every command shares: opening the app, choosing the user, and reporting."""

import gc
import inspect
import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Concatenate, ParamSpec, TypeVar

import typer

if TYPE_CHECKING:
    from bot.service.app import App
    from storage.stores.users import User
    from storage.transaction import Transaction

P = ParamSpec("P")
T = TypeVar("T")

UserOption = Annotated[
    str, typer.Option("--user", help="A name, or an account such as telegram:123.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
OWNER = "owner"


class Refusal(Exception):
    """Ends a command with one line on standard error."""


def with_app(command: Callable[["App"], Awaitable[T]], *, log_to: str | None = None) -> T:
    """`log_to` is "stderr" or "file". Otherwise only warnings are logged, to standard error."""
    import asyncio

    from bot.service import logs
    from bot.settings import SettingsError, load

    async def run() -> T:
        settings = load(os.environ, Path.cwd())
        with _uncollected():
            from bot.service.app import App
            from storage.errors import DatabaseError, cause_of
            from storage.migrations import NewerDatabase

        try:
            async with App(settings) as app:
                file = settings.home / "tidings.log" if log_to == "file" else None
                level = settings.log_level if log_to else "WARNING"
                logs.configure(level, settings.secrets, file, as_json=settings.log_json)
                return await command(app)
        except NewerDatabase as error:
            raise Refusal(error) from None
        except DatabaseError as error:
            where = (
                "TIDINGS_DATABASE_URL" if settings.database_url else settings.home / "tidings.db"
            )
            raise Refusal(f"The database ({where}) cannot be used: {cause_of(error)}.") from None

    try:
        return asyncio.run(run())
    except (SettingsError, Refusal) as error:
        print(error, file=sys.stderr)
        raise typer.Exit(2 if isinstance(error, SettingsError) else 1) from None


def pass_app(command: Callable[Concatenate["App", P], Awaitable[None]]) -> Callable[P, None]:
    """Make a command of `async def command(app, ...)`. Typer sees only the other parameters."""

    @wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        with_app(lambda app: command(app, *args, **kwargs))

    _, *options = inspect.signature(command).parameters.values()
    run.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in options}
    return run


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pauses the garbage collector, which would slow the imports and find almost nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def find_user(app: "App", wanted: str, *, create: bool = False) -> "User":
    """With `create`, an account that we have not met gets a user. That does not let it in."""
    from bot.chat import people
    from channels.registry import is_account
    from storage.stores import users

    def find(tx: "Transaction") -> "User | None":
        if not is_account(wanted):
            return users.named(tx, wanted.lower())
        channel, _, sender_id = wanted.partition(":")
        account = users.account(tx, channel, sender_id)
        if account is None and create:
            account = people.ensure_account(tx, app.documents, channel, sender_id, wanted)
        return users.get(tx, account.user_id) if account else None

    user = await (app.db.write_global(find) if create else app.db.read(find))
    if user is None:
        raise Refusal(f"There is no user {wanted}. `tidings users` lists them.")
    return user


def report(data: object, lines: Iterable[str], as_json: bool) -> None:
    """Lines may quote outside text, which must not be able to drive the terminal."""
    from bot.text.markdown import reveal

    print(json.dumps(data, indent=2, default=str) if as_json else reveal("\n".join(lines)))
