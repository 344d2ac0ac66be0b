"""`tidings ingest`, `search` and `mcp`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.common import OWNER, JsonOption, Refusal, UserOption, find_user, pass_app, report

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


@pass_app
async def search(
    app: "App",
    words: Annotated[list[str], typer.Argument(metavar="QUERY")],
    user: UserOption = OWNER,
    limit: Annotated[int, typer.Option(min=1, max=50)] = 10,
    as_json: JsonOption = False,
) -> None:
    """Search a user's memory, by keywords and by meaning."""
    from bot.conversation.indexing import index_conversations, source_name
    from bot.text.snippet import snippet
    from bot.text.storable import storable

    query = storable(" ".join(words)).strip()
    if not query:
        raise Refusal("The query is blank.")
    whose = await find_user(app, user)
    await index_conversations(app.db)
    hits = await app.memory.recall(whose.id, query, limit)
    lines = []
    for chunk, _ in hits:
        source = source_name(chunk.source_kind, chunk.source_id)
        heading = f"{chunk.day(whose.zone)}  {chunk.source_kind} ({source})  {chunk.title}"
        lines += [heading.rstrip(), f"    {snippet(chunk.content, query)}"]
    found = {
        "chunks": [asdict(chunk) for chunk, _ in hits],
        "scores": [score for _, score in hits],
    }
    report(found, lines or ["Nothing found."], as_json)


@pass_app
async def mcp(app: "App", user: UserOption = OWNER) -> None:
    """Serve a user's memory, read-only, to an MCP client on standard input and output."""
    from bot.conversation.indexing import index_conversations
    from bot.service.mcp_server import serve_stdio

    whose = await find_user(app, user)
    await index_conversations(app.db)
    await serve_stdio(app.memory, whose.id)
