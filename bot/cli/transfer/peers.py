"""Reading what people bring from OpenClaw, nanobot and Hermes, or a single document."""

import json
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from unicodedata import normalize
from zoneinfo import ZoneInfo

from bot.cli.transfer.disk import TransferError, files_under, read_text
from bot.cli.transfer.merging import with_new_lines
from bot.cli.transfer.records import Bundle, Item
from bot.conversation.memory_edits import MEMORY_BUDGET
from bot.memory.documents.store import HEARTBEAT, LARGEST_BYTES, MEMORY, SOUL
from bot.skills import folder as skills
from bot.skills.skill import BadSkill
from bot.sources.digest import digest
from bot.sources.disk import File, printable
from bot.sources.readers.base import Failure, cleaned, tidy
from bot.text.decode import NotText

SOURCE_ID = "import"
GOES_INTO = {
    "identity.md": SOUL,
    "soul.md": SOUL,
    "user.md": MEMORY,
    "memory.md": MEMORY,
    "heartbeat.md": HEARTBEAT,
}
HISTORY = "history.jsonl"
LOOKED_INTO = ("workspace", "memories", "memory")
HEARTBEAT_ARCHIVE = "backups/heartbeat-migration"
ENTRY_BREAK = re.compile(r"^[^\S\n]*§[^\S\n]*$", re.MULTILINE)


def read_peer(path: Path, zone: ZoneInfo) -> Bundle:
    """`zone` is for times that name none."""
    bundle = Bundle(printable(path))
    if not path.is_dir():
        _take(bundle, path, path.name, zone)
        return bundle
    found = _files_in(path, path, bundle)
    known = {file.name.lower() for file in found} & {*GOES_INTO, HISTORY}
    if not (known or bundle.files or any(file.parent.name == "memory" for file in found)):
        raise TransferError(
            f"{path} is not an OpenClaw, nanobot or Hermes folder, nor an export. "
            "`tidings ingest` adds any folder to memory."
        )
    for file in found:
        _take(bundle, file, file.name, zone)
    if "heartbeat.md" not in known and (archived := _archived_heartbeat(path)):
        _take(bundle, archived, HEARTBEAT, zone)
    return bundle


def _files_in(folder: Path, root: Path, bundle: Bundle) -> list[Path]:
    """Only notes and skills are read, so the keys in the other bot's settings stay behind."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_dir(), path.name.lower())):
        name, in_notes = path.name.lower(), folder.name.lower() == "memory"
        is_note = name.endswith(".md") or name == HISTORY
        if path.is_symlink() and name not in GOES_INTO:
            bundle.skipped.append(f"{printable(path.relative_to(root))}: it is a link")
        elif path.is_dir() and name == skills.SKILLS:
            _take_skills(bundle, path)
        elif path.is_dir() and name in LOOKED_INTO:
            found += _files_in(path, root, bundle)
        elif path.is_dir() and in_notes and not name.startswith("."):
            within = list(files_under(path, bundle.skipped))
            found += [file for file in within if file.suffix.lower() == ".md"]
            bundle.skipped += [_no_use(file, root) for file in within if file not in found]
        elif is_note and not path.is_dir() and not name.startswith("."):
            found.append(path)
        else:
            bundle.skipped.append(_no_use(path, root))
    return found


def _take_skills(bundle: Bundle, folder: Path) -> None:
    """The workspace's are read last, and win over shared ones of their name, as they did there."""
    found = skills.find(folder)
    bundle.failures += found.problems
    for skill in found.skills.values():
        place = Path(skills.SKILLS, skill.folder.name)  # Its own commands may name that path.
        try:
            files = {place / name: path for name, path in skills.files_of(skill).items()}
        except BadSkill as error:
            bundle.failures.append(f"{printable(skill.folder)}: {error}")
            continue
        others = {n: path for n, path in bundle.files.items() if not n.is_relative_to(place)}
        if len(others) < len(bundle.files):
            bundle.skipped.append(f"{printable(place)}: another of that name takes its place")
        bundle.files = others | files


def _no_use(path: Path, root: Path) -> str:
    return f"{printable(path.relative_to(root))}: Tidings has no use for it"


def _archived_heartbeat(folder: Path) -> Path | None:
    """Newer releases of OpenClaw move the file out of the workspace."""
    root = folder.resolve()
    archive = (root.parent if root.name == "workspace" else root) / HEARTBEAT_ARCHIVE
    copies = [path for path in files_under(archive, []) if ".md" in path.name.lower()]
    return max(copies, key=lambda path: path.stat().st_mtime, default=None)


def _take(bundle: Bundle, path: Path, name: str, zone: ZoneInfo) -> None:
    name = name.lower()
    try:
        if name in GOES_INTO:
            _take_document(bundle, GOES_INTO[name], path)
        elif name == HISTORY:
            _take_history(bundle, read_text(path), zone)
        elif name.endswith(".md") and not read_text(path).strip():
            bundle.skipped.append(f"{printable(path.name)}: it is empty")
        else:
            _take_note(bundle, path, zone)
    except NotText as error:
        bundle.failures.append(f"{printable(path.name)}: {error}")


def _take_document(bundle: Bundle, name: str, path: Path) -> None:
    text = cleaned(read_text(path, LARGEST_BYTES))
    if not text.strip():
        bundle.skipped.append(f"{printable(path.name)}: it is empty")
        return
    if name == MEMORY and ENTRY_BREAK.search(text):
        entries = (entry.strip().removeprefix("- ") for entry in ENTRY_BREAK.split(text))
        text = "".join("- " + entry.replace("\n", "\n  ") + "\n" for entry in entries if entry)
    bundle.documents[name] = with_new_lines(bundle.documents.get(name, ""), text)
    if name == MEMORY and len(text) > MEMORY_BUDGET / 2:
        # A prompt may not have room for all of it, but a search finds any part.
        bundle.memory.append(_item(path.name, text, None, path.name))


def _take_note(bundle: Bundle, path: Path, zone: ZoneInfo) -> None:
    day = None
    with suppress(ValueError):
        day = datetime.strptime(path.name[:10], "%Y-%m-%d").replace(hour=12, tzinfo=zone)
    for found in File.at(path, path.name).read(SOURCE_ID):
        if isinstance(found, Failure):
            bundle.failures.append(str(found))
        else:
            dated = {"timestamp": day} if day and found.source_kind == "document" else {}
            bundle.memory.append(Item.model_validate(found).model_copy(update=dated))


def _take_history(bundle: Bundle, text: str, zone: ZoneInfo) -> None:
    """nanobot's log of what it has summarised. A model wrote it, so it counts as outside text."""
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            content, moment = _history_entry(line, zone)
        except ValueError as error:
            bundle.failures.append(f"{HISTORY}, line {number}: {error}")
            continue
        if content:
            ref = f"history/{digest(content, f'{moment:%Y-%m-%d %H:%M}')}"
            bundle.memory.append(_item(ref, content, moment, "Earlier conversation"))
        else:
            bundle.skipped.append(f"{HISTORY}, line {number}: it is empty")


def _history_entry(line: str, zone: ZoneInfo) -> tuple[str, datetime]:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError("it is not one JSON object on one line") from None
    match entry:
        case {"content": str(content), "timestamp": str(written)}:
            with suppress(ValueError):
                moment = datetime.fromisoformat(written.strip())
                return normalize("NFC", tidy(content)), moment.replace(tzinfo=moment.tzinfo or zone)
            raise ValueError('write its "timestamp" as 2026-12-01 09:00')
    raise ValueError('it needs a "content" and a "timestamp", both as text')


def _item(ref: str, text: str, moment: datetime | None, title: str) -> Item:
    return Item(
        id=ref,
        source_kind="document",
        source_id=SOURCE_ID,
        text=text,
        timestamp=moment,
        title=title,
    )
