"""`tidings setup` and `tidings doctor`."""

import os
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand
from typer.main import get_command

from bot.cli.common import JsonOption, report
from bot.text.markdown import plural, reveal

INTERRUPTED = 130


class SetupCommand(TyperCommand):
    """Has a flag for each chat service, made late so that `tidings --help` imports no channel."""

    def get_params(self, ctx: Any) -> list[Any]:
        from channels.registry import SERVICES

        flags = (_service_flag(service.name, service.title) for service in SERVICES.values())
        return [*flags, *super().get_params(ctx)]


@cache
def _service_flag(name: str, title: str) -> Any:
    """Typer makes options only from a function's signature, so this one comes from a dummy."""

    def record(context: typer.Context, given: bool) -> None:
        context.meta[name] = given

    option = typer.Option(
        f"--{name}", help=f"Connect {title}.", callback=record, expose_value=False
    )

    def dummy(_: Annotated[bool, option] = False) -> None: ...

    holder = typer.Typer(add_completion=False)
    holder.command()(dummy)
    [flag] = get_command(holder).params
    flag.name = name
    return flag


def setup(
    context: typer.Context,
    model: Annotated[
        str | None, typer.Option(help="provider:name, or none. A missing Ollama model is pulled.")
    ] = None,
    model_url: Annotated[str | None, typer.Option(help="The address of its server.")] = None,
    total_budget: Annotated[
        str | None, typer.Option(help="USD a month for all users together, or none.")
    ] = None,
    timezone: Annotated[str | None, typer.Option(help="The owner's, or a city.")] = None,
    search: Annotated[str | None, typer.Option(help="searxng, brave, tavily, ddgs or off.")] = None,
    search_url: Annotated[str | None, typer.Option(help="The address of your SearXNG.")] = None,
) -> None:
    """Choose a model and connect a chat service and a first source.

    With any option, nothing is asked and only those steps are taken. Keys and tokens then come
    from their usual environment variables, or else one a line from standard input.
    """
    from bot.cli.setup import wizard
    from bot.cli.setup.asking import Asker, Rejected
    from bot.cli.setup.places import Places
    from bot.cli.setup.session import Session
    from bot.service import logs
    from bot.settings import SettingsError
    from channels.registry import SERVICES
    from storage.errors import DatabaseError, cause_of
    from storage.migrations import NewerDatabase

    if model_url is not None and model is None:
        raise typer.BadParameter("--model-url goes with --model.")
    if search_url is not None and search is None:
        raise typer.BadParameter("--search-url goes with --search.")
    services = tuple(name for name in SERVICES if context.meta.get(name))
    flags = wizard.Flags(model, model_url, total_budget, services, timezone, search, search_url)
    logs.configure("ERROR", [])  # Each failure is explained where it happens.
    try:
        session = Session(Asker(scripted=flags != wizard.Flags()), Places(os.environ, Path.cwd()))
        _check_home(session.places.overrides())
        if session.ask.scripted:
            wizard.run_scripted(session, flags)
        else:
            wizard.run_interactive(session)
    except (KeyboardInterrupt, EOFError) as stop:
        status = INTERRUPTED if isinstance(stop, KeyboardInterrupt) else 1
        _end("\nStopped. What was checked is saved: run `tidings setup` to go on.", status)
    except SettingsError as error:
        _end(str(error), 2)
    except (Rejected, NewerDatabase) as error:
        _end(str(error), 1)
    except DatabaseError as error:
        _end(f"The database cannot be used: {cause_of(error)}. Run `tidings doctor`.", 1)


def doctor(as_json: JsonOption = False) -> None:
    """Check every part, and say how to fix each fault. The exit status is 1 if there is one."""
    import asyncio

    from bot.cli.setup.doctor import examine
    from bot.service import logs

    logs.configure("ERROR", [])  # Each failure is in the report.
    findings = asyncio.run(examine(os.environ, Path.cwd()))
    lines = []
    for finding in findings:
        label = "FAULT" if finding.status == "fault" else finding.status
        lines.append(f"{label:8}{finding.part}: {finding.detail}")
        lines += [f"{'':8}Fix: {finding.fix}"] if finding.fix else []
    statuses = [finding.status for finding in findings]
    lines += ["", ", ".join(plural(statuses.count(s), s) for s in ("fault", "warning")) + "."]
    report({"ok": "fault" not in statuses, "checks": list(map(asdict, findings))}, lines, as_json)
    if "fault" in statuses:
        raise typer.Exit(1)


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
