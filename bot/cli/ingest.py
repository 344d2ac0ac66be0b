"""`tidings ingest`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.common import OWNER, JsonOption, UserOption, find_user, pass_app, report

if TYPE_CHECKING:
    from bot.service.app import App

Paths = Annotated[list[Path], typer.Argument(help="Files and folders.", readable=False)]


@pass_app
async def ingest(
    app: "App", paths: Paths, user: UserOption = OWNER, as_json: JsonOption = False
) -> None:
    """Add files or folders to memory. The exit status is 1 if anything was refused."""
    from bot.sources.files import ingest_paths

    done = await ingest_paths(app.db, await find_user(app, user, create=True), paths)
    lines = [f"{done.new} new, {done.changed} changed, {done.unchanged} already known."]
    if done.skipped:
        examples = ", ".join(done.skipped[:3])
        lines.append(f"Skipped {len(done.skipped)} empty or of another type, such as {examples}.")
    lines += [f"Refused {failure}" for failure in done.failures]
    failures = [{"name": failure.name, "cause": failure.cause} for failure in done.failures]
    report({**asdict(done), "failures": failures}, lines, as_json)
    if done.failures:
        raise typer.Exit(1)
