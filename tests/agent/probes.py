"""Extensions that show what the loop does with a tool, and a way to install any."""

import asyncio
from pathlib import Path

from bot.extensions import Approval, Arguments, OwnText, Tool


def install(folder, entry_points):
    """Write the metadata that pip would. Gives the folder to put on the import path."""
    info = Path(folder, "site", "probes-1.dist-info")
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: probes\nVersion: 1\n")
    lines = []
    for group, entries in entry_points.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))
    return info.parent


class Stamp(Arguments):
    mark: str
    until: str = ""
    """Do not finish before this mark has been made."""

    together: bool = False


def marks(folder):
    path = folder / "marks"
    return path.read_text().split() if path.exists() else []


async def _stamp(given, context):
    def mark(text):
        with (context.folder / "marks").open("a") as file:
            file.write(f"{text}\n")

    mark(given.mark)
    while given.until and given.until not in marks(context.folder):
        await asyncio.sleep(0.01)
    await asyncio.sleep(0)
    mark(f"/{given.mark}")
    return OwnText(given.mark)


class Size(Arguments):
    chars: int


async def _flood(given, context):
    if given.chars < 0:
        raise ValueError("words of the tool")
    return "x" * given.chars


stamp = Tool("stamp", "Leave a mark.", Stamp, _stamp, concurrent=lambda given: given.together)
careful = Tool("careful", "Leave a mark.", Stamp, _stamp, approval=Approval.AFTER_READING)
flood = Tool("flood", "Say a lot.", Size, _flood, approval=Approval.NEVER)
capped = Tool("capped", "Say a lot.", Size, _flood, cap=20_000, approval=Approval.NEVER)
twin = Tool("remember", "Take a name that is in use.", Size, _flood)
TOOLS = {"tidings.tools": {name: f"{__name__}:{name}" for name in ("stamp", "flood", "capped")}}


def raising(progress):
    raise ValueError


def truthful(progress):
    return True
