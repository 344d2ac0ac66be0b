"""How much a backup may unpack to. A small archive can hold more than memory or the disk does."""

import json
import shutil
from io import BufferedReader
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from bot.cli.transfer.disk import TransferError

MB = 2**20
ALWAYS_ALLOWED = 1024 * MB
LARGEST_RATIO = 100
"""Of the unpacked size to the archive's. Mail and chat have under 10, and a run of zeros 1,000."""

LARGEST_RECORD = 16 * MB
"""The list of members, the manifest or one row, each of which is held in memory whole."""

MOST_VALUES = 1_000_000
"""JSON values in one record. The three bytes `[],` become a Python list of 64 bytes."""


class TooLarge(TransferError):
    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The backup is damaged, or unusually large: {cause}. Nothing was changed. "
            "If you made it yourself, restore it with --any-size."
        )


class BoundedFile(BufferedReader):
    """`ZipFile` reads the list of members in one call, however long it claims to be."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > LARGEST_RECORD:
            raise TooLarge("it lists too many files")
        return super().read(size)


def check_unpacked_size(file: ZipFile, packed: int, into: Path, *, any_size: bool) -> None:
    """A header can lie, but `ZipFile` inflates a member no further than its header says."""
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in file.infolist()):
        raise BadZipFile  # The other methods are unpacked first, and cut to size afterwards.
    unpacked = sum(member.file_size for member in file.infolist())
    if unpacked > max(ALWAYS_ALLOWED, LARGEST_RATIO * packed) and not any_size:
        raise TooLarge(f"its {packed / MB:,.1f} MB unpack to {unpacked // MB:,} MB")
    free = shutil.disk_usage(next(filter(Path.exists, [into, *into.absolute().parents]))).free
    if unpacked > free:
        raise TransferError(
            f"The backup unpacks to {unpacked // MB:,} MB, and {into} has {free // MB:,} MB free. "
            "Nothing was changed."
        )


def parse_record(record: bytes, *, any_size: bool) -> Any:
    """Read `LARGEST_RECORD` bytes of it at most, unless any size will do."""
    if not any_size:
        if len(record) >= LARGEST_RECORD:
            raise TooLarge(f"it has a record of over {LARGEST_RECORD // MB} MB")
        if len(record) > MOST_VALUES and sum(map(record.count, b",[{")) > MOST_VALUES:
            raise TooLarge(f"it has a record of over {MOST_VALUES:,} values")
    return json.loads(record)
