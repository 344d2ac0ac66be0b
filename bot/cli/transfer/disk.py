"""What moving data needs from the file system."""

from collections.abc import Iterator
from pathlib import Path

from bot.memory.documents.store import LARGEST_BYTES
from bot.sources.disk import cause_of_refusal, printable
from bot.text.decode import NotText, decode


class TransferError(Exception):
    """One line with the cause and the fix."""


def files_under(folder: Path, skipped: list[str]) -> Iterator[Path]:
    """Regular files only: a link may lead anywhere, and reading a pipe never ends."""
    try:
        entries = sorted(folder.iterdir())
    except FileNotFoundError:
        return
    for path in entries:
        if path.is_symlink() or (path.exists() and not (path.is_dir() or path.is_file())):
            skipped.append(f"{printable(path)}: it is a link or a special file")
        elif path.is_dir():
            yield from files_under(path, skipped)
        else:
            yield path


def read_text(path: Path, most_bytes: int | None = 100 * LARGEST_BYTES) -> str:
    """Raises `NotText`, with a cause that reads well after the file's name."""
    try:
        if not path.is_file():
            raise NotText("it is missing, or not a regular file")
        if most_bytes and path.stat().st_size > most_bytes:
            raise NotText(f"it is larger than {most_bytes // 2**20} MB: split it")
        return decode(path.read_bytes())
    except OSError as error:
        raise NotText(cause_of_refusal(error)) from None
