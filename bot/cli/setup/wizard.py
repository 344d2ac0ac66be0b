"""`tidings setup`: the steps in their order."""

import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from bot.cli.setup import chat_apps, models, owner, web_search
from bot.cli.setup.session import Session
from bot.service.app import App
from bot.service.leadership import has_leader
from bot.settings import SettingsError


@dataclass(frozen=True)
class Flags:
    """With any of these, nothing is asked and only the steps that they name are taken."""

    model: str | None = None
    model_url: str | None = None
    total_budget: str | None = None
    services: tuple[str, ...] = ()
    timezone: str | None = None
    search: str | None = None
    search_url: str | None = None


def run_interactive(session: Session) -> None:
    ask = session.ask
    ask.say(
        f"Each answer is checked, then saved in {session.places.home}.",
        "Enter takes what is in brackets. Stop with Ctrl-C, and run this again at any time.",
    )
    _repair(session)
    ask.say("", "== Model")
    models.ask_model(session)
    for service in session.settings.chat_services:
        ask.say("", f"== {service.title}")
        chat_apps.connect(session, service)
    _repair(session)
    _require_valid_settings(session)
    steps = [("Time zone", owner.ask_timezone), ("First source", owner.ask_source)]
    steps += [("Web search", web_search.ask_search)] if session.settings.models.main else []
    for title, step in steps:
        ask.say("", f"== {title}")
        step(session)
    _finish(session)


def run_scripted(session: Session, flags: Flags) -> None:
    if flags.total_budget is not None:
        models.set_budget(session, flags.total_budget)
    if flags.model is not None:
        models.set_model(session, flags.model, flags.model_url)
    for service in session.settings.chat_services:
        if service.name in flags.services:
            chat_apps.connect(session, service)
    if flags.search is not None:
        web_search.set_search(session, flags.search, flags.search_url)
    _require_valid_settings(session)
    if flags.timezone is not None:
        owner.set_timezone(session, flags.timezone)
    _finish(session)


def _repair(session: Session) -> None:
    """Offer to take out each line that keeps Tidings from starting."""
    places, seen = session.places, set[str]()
    while fault := next((one for one in places.settings()[1] if one not in seen), None):
        seen.add(fault)
        session.ask.say(f"Broken setting: {fault}")
        for file in places.files:
            if number := file.line_behind(fault):
                question = f"Turn line {number} of {file.path} into a comment?"
                if session.ask.confirm(question, default=True):
                    file.comment_out(number)
                    seen.remove(fault)  # Another line may have the same fault.
                break


def _require_valid_settings(session: Session) -> None:
    if faults := session.places.settings()[1]:
        raise SettingsError(f"{faults[0]} Mend that and run this again: your answers are saved.")


def _finish(session: Session) -> None:
    async def pair(app: App) -> bool:
        await chat_apps.pair(session, app)
        return await has_leader(app)

    running = owner.in_app(session, pair)
    command = _command(session)
    step = "Restart Tidings to use new settings" if running else f"Start it with `{command}`"
    session.ask.say("", f"Done. {step}. `{command} doctor` checks everything.")


def _command(session: Session) -> str:
    """In a clone it lies in .venv, where the shell does not look."""
    on_path = shutil.which("tidings", path=session.places.environment.get("PATH", ""))
    started_as = sys.argv[0]
    return "tidings" if on_path or Path(started_as).name != "tidings" else shlex.quote(started_as)
