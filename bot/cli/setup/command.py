"""`tidings setup`."""

import os
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from bot.text.markdown import reveal

INTERRUPTED = 130


def setup(
    model: Annotated[
        str | None, typer.Option(help="provider:name, or none. A missing Ollama model is pulled.")
    ] = None,
    model_url: Annotated[str | None, typer.Option(help="The address of its server.")] = None,
    total_budget: Annotated[
        str | None, typer.Option(help="USD a month for all users together, or none.")
    ] = None,
    telegram: Annotated[bool, typer.Option("--telegram", help="Connect Telegram.")] = False,
    slack: Annotated[bool, typer.Option("--slack", help="Connect Slack.")] = False,
    timezone: Annotated[str | None, typer.Option(help="The owner's, or a city.")] = None,
) -> None:
    """Choose a model and connect Telegram, Slack and a first source.

    With any option, nothing is asked and only those steps are taken. Keys and tokens then come
    from their usual environment variables, or else one a line from standard input.
    """
    from bot.cli.setup import wizard
    from bot.cli.setup.asking import Asker, Rejected
    from bot.cli.setup.places import Places
    from bot.cli.setup.session import Session
    from bot.service import logs
    from bot.settings import SettingsError
    from storage.errors import DatabaseError, cause_of
    from storage.migrations import NewerDatabase

    if model_url is not None and model is None:
        raise typer.BadParameter("--model-url goes with --model.")
    flags = wizard.Flags(model, model_url, total_budget, telegram, slack, timezone)
    logs.configure("ERROR", [])  # Each failure is explained where it happens.
    try:
        session = Session(Asker(scripted=flags != wizard.Flags()), Places(os.environ, Path.cwd()))
        _check_home(session.places.overrides())
        if session.ask.scripted:
            wizard.follow(session, flags)
        else:
            wizard.converse(session)
    except (KeyboardInterrupt, EOFError) as stop:
        status = INTERRUPTED if isinstance(stop, KeyboardInterrupt) else 1
        _end("\nStopped. What was checked is saved: run `tidings setup` to go on.", status)
    except SettingsError as error:
        _end(str(error), 2)
    except (Rejected, NewerDatabase) as error:
        _end(str(error), 1)
    except DatabaseError as error:
        _end(f"The database cannot be used: {cause_of(error)}. Run `tidings doctor`.", 1)


def _check_home(given: dict[str, str]) -> None:
    """The wizard can mend any other setting, but would save its answers in the wrong folder."""
    from bot.settings import SettingsError, values

    try:
        values.folder(given.get("TIDINGS_HOME", ""))
    except ValueError as error:
        raise SettingsError(f"TIDINGS_HOME {error}.") from None


def _end(line: str, status: int) -> NoReturn:
    print(reveal(line), file=sys.stderr)
    raise typer.Exit(status)
