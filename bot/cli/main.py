"""The console script."""

import inspect
import os
from typing import Annotated

import typer

from bot.cli import heartbeat, memory, serve, skills, sources, users
from bot.cli.demo.command import demo
from bot.cli.setup import command as setup
from bot.cli.transfer import commands as transfer

app = typer.Typer(
    help="A self-hosted assistant for Telegram and Slack that writes first only when it matters. "
    "With no command, it starts everything and opens the owner's chat in this terminal.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


@app.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        print(f"tidings {metadata.version('tidings')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        serve.everything()


def _keep_summaries_whole(group: typer.Typer) -> None:
    """A summary that Typer makes is cut to one line, and one that it is given is wrapped."""
    for command in group.registered_commands:
        text = " ".join((inspect.getdoc(command.callback) or "").split())
        command.short_help = text.partition(". ")[0].removesuffix(".") + "."
    for entry in group.registered_groups:
        assert entry.typer_instance
        entry.short_help = entry.typer_instance.info.help
        _keep_summaries_whole(entry.typer_instance)


app.command()(demo)
app.command(cls=setup.SetupCommand)(setup.setup)
app.command()(setup.doctor)
app.command()(serve.run)
app.command()(serve.chat)
app.command()(serve.worker)
app.command()(memory.ingest)
app.command()(memory.search)
app.command()(memory.mcp)
app.command()(users.usage)
app.command()(users.dashboard)
app.command("import")(transfer.import_)
app.command()(transfer.export)
app.command()(transfer.backup)
app.command()(transfer.restore)
app.add_typer(users.app, name="users")
app.add_typer(sources.app, name="sources")
app.add_typer(skills.app, name="skills")
app.add_typer(heartbeat.app, name="heartbeat")
_keep_summaries_whole(app)


def main() -> None:
    os.umask(0o077)  # Whatever we create is private, the database and its journals included.
    app()
