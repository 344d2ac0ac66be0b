"""Reading, writing, finding and sending files in the user's own folder."""

import asyncio
import os
import shutil
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar
from uuid import uuid4

from pydantic import Field

from bot.agent.results import SUMMARISE_ABOVE
from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError, read_only_tool
from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.memory.documents.store import HEARTBEAT, MEMORY, SOUL
from bot.skills.folder import SKILLS
from bot.sources.isolation.parser import Parser
from bot.sources.isolation.protocol import Limits
from bot.sources.unreadable import Unreadable
from bot.text.folder import FolderError, confine, read_text, walk
from bot.text.i18n import _
from bot.text.markdown import escape
from bot.text.storable import storable
from bot.tools.grep import search
from channels.files import TOO_LARGE
from channels.protocol import LARGEST_FILE
from storage.database import Database

T = TypeVar("T")

LARGEST_WRITE = 2**20
EXACT_CHARS = SUMMARISE_ABOVE - 100
MOST_PATHS = 200
LIST_CAP = 25_000
PROTECTED = {
    SOUL: "SOUL.md cannot be written with this tool. The user can edit it.",
    MEMORY: "MEMORY.md cannot be written with this tool. Use remember or forget.",
    HEARTBEAT: "HEARTBEAT.md cannot be written with this tool. Use watch.",
    "inbox": "inbox/ is for files that the user adds. Write elsewhere, or use remember.",
    SKILLS: "skills/ cannot be written with this tool. Skills come by `tidings skills add`.",
}


class Read(Arguments):
    path: str
    offset: int | None = Field(None, ge=0, description="First line, for an exact excerpt")


class Write(Arguments):
    path: str
    content: str


class Glob(Arguments):
    pattern: str


class Grep(Arguments):
    pattern: str = Field(max_length=1000)
    path: str | None = None


class Send(Arguments):
    path: str


async def _in_folder(context: ToolContext, job: Callable[[Path], T]) -> T:
    try:
        return await asyncio.to_thread(lambda: job(context.folder.resolve()))
    except FolderError as error:
        raise ToolError(str(error)) from None
    except OSError as error:
        raise ToolError(f"{error.strerror or 'The file system failed'}.") from None


async def _read(arguments: Read, context: ToolContext) -> str:
    def read(root: Path) -> str:
        text = read_text(confine(root, arguments.path))
        return text if arguments.offset is None else _excerpt(text, max(arguments.offset, 1))

    return await _in_folder(context, read)


def _excerpt(text: str, first: int) -> str:
    """As many whole lines as will reach the model without being summarised."""
    lines = text.removesuffix("\n").count("\n") + 1
    if first > lines:
        raise FolderError(f"The file ends at line {lines}.")
    rest = text.split("\n", first - 1)[-1]
    if len(rest) <= EXACT_CHARS:
        return rest
    shown, newline, _cut = rest[:EXACT_CHARS].rpartition("\n")
    if not newline:
        return f"{rest[:EXACT_CHARS]}\n[line {first} of {lines} is cut here]"
    following = first + shown.count("\n") + 1
    return f"{shown}\n[{lines} lines in all: continue at offset {following}]"


async def _write(arguments: Write, context: ToolContext) -> str:
    data = storable(arguments.content).encode()
    if len(data) > LARGEST_WRITE:
        raise ToolError(f"The content is larger than {LARGEST_WRITE // 2**20} MB.")

    def write(root: Path) -> None:
        target = confine(root, arguments.path)
        _refuse_protected(root, target)
        if target == root or (target.exists() and not target.is_file()):
            raise FolderError("That path is a folder or a special file.")
        _replace(target, data)

    await _in_folder(context, write)
    return OwnText(f"Wrote {len(data)} bytes.")


def _refuse_protected(root: Path, target: Path) -> None:
    for name, refusal in PROTECTED.items():
        # A document may be a link, and is saved by way of a draft beside the real file.
        real = Path(os.path.realpath(root / name))
        for place in (root / name, real, real.parent / f".{name}.new"):
            if _folded(target).is_relative_to(_folded(place)):
                raise FolderError(refusal)


def _folded(path: Path) -> Path:
    """One spelling for all that macOS or Windows would take for the same path."""
    parts = (unicodedata.normalize("NFKC", part).casefold() for part in path.parts)
    return Path(*(part.rstrip(". ") for part in parts))


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.new")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


async def _glob(arguments: Glob, context: ToolContext) -> str:
    pattern = PurePosixPath(arguments.pattern.casefold())
    if pattern.is_absolute() or ".." in pattern.parts:
        raise ToolError("A pattern is relative to the user's folder, and cannot leave it.")
    wanted = pattern.parts if "/" in arguments.pattern else ("**", *pattern.parts)
    if arguments.pattern.endswith("/"):
        wanted = (*wanted, "**")

    def find(root: Path) -> list[str]:
        paths = (path.relative_to(root).as_posix() for path in walk(root, root))
        found = (path for path in paths if _fits(path.casefold().split("/"), wanted))
        return list(islice(found, MOST_PATHS + 1))

    paths = await _in_folder(context, find)
    if len(paths) > MOST_PATHS:
        paths[-1] = f"[only the first {MOST_PATHS} files are shown]"
    return storable("\n".join(paths)) or OwnText("No files match.")


def _fits(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Tracks every position that the pattern could have reached, so it never backtracks."""
    reached = {0}
    for piece in pattern:
        if piece == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(parts) and fnmatchcase(parts[at], piece)
            }
    return len(parts) in reached


def grep(seconds: int = 10) -> Tool[Grep]:
    async def run(arguments: Grep, context: ToolContext) -> str:
        def locate(root: Path) -> tuple[Path, Path]:
            start = confine(root, arguments.path or ".")
            start.stat()  # A missing path is an error, not a search that found nothing.
            return root, start

        root, start = await _in_folder(context, locate)
        parser, lines = Parser(context.work.user.id, Limits(seconds)), list[str]()
        try:
            async with asyncio.timeout(6 * seconds):  # The parser's limit is for each line.
                async for line in parser.stream(search, root, start, arguments.pattern):
                    lines.append(storable(line))
        except FolderError as error:
            raise ToolError(str(error)) from None
        except (Unreadable, TimeoutError):
            note = "The search took too long and was stopped. Simplify the pattern or give a path."
            if not lines:
                raise ToolError(note) from None
            lines.insert(0, f"[{note}]")
        return "\n".join(lines) or OwnText("No lines match.")

    description = "Search the user's files for a regex, ignoring case. Gives path:line: text."
    return read_only_tool("grep", description, Grep, run, LIST_CAP)


def send_file(db: Database) -> Tool[Send]:
    async def run(arguments: Send, context: ToolContext) -> str:
        path = await _in_folder(context, lambda root: _sendable(confine(root, arguments.path)))
        work = context.work
        # The text is for a chat that takes no files.
        with await db.read(speaking_to, work.user.id, work.chat):
            text = _("File: {path}", path=escape(str(path)))
        await db.write(work.user.id, post, work.user.id, text, work.chat, file=path)
        return OwnText("It is on its way.")

    # It can reach nobody but the file's owner, so it needs no tap.
    description = "Send the user a file from their folder."
    return Tool("send_file", description, Send, run, approval=Approval.NEVER)


def _sendable(path: Path) -> Path:
    size = path.stat().st_size
    if not path.is_file():
        raise FolderError("That is not a file.")
    if not 0 < size <= LARGEST_FILE:
        raise FolderError(f"The file cannot be sent: {TOO_LARGE if size else 'it is empty'}.")
    return path


FILE_TOOLS: tuple[Tool[Any], ...] = (
    read_only_tool(
        "file_read", "Read a text file in the user's folder. A long one is summarised.", Read, _read
    ),
    Tool(
        "file_write",
        "Create or replace a text file in the user's folder.",
        Write,
        _write,
        approval=Approval.WHEN_TAINTED,
    ),
    read_only_tool(
        "glob", "List the user's files by pattern, such as *.md or notes/**.", Glob, _glob, LIST_CAP
    ),
    grep(),
)
