"""What all readers share: their input, their failures and their limits."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from bot.memory.item import Item
from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

MB = 2**20
MAX_FILE_BYTES = 25 * MB
MAX_COLLECTION_BYTES = 100 * MB
MAX_UNPACKED_BYTES = 50 * MB
MAX_PDF_PAGES = 2_000
MAX_SHEET_CELLS = 5_000_000
MAX_ITEM_CHARACTERS = 1_000_000

NO_TEXT = N_("it holds no text")
PASSWORD = N_("it is protected by a password: save a copy without one")
TOO_LONG = N_("it has more than {most:,} characters of text: split it", most=MAX_ITEM_CHARACTERS)

UNWANTED = re.compile(r"[\0\ud800-\udfff\ufeff]|\x1b\[[\d;]{0,20}m")


@dataclass(frozen=True)
class Failure:
    name: str
    cause: str
    item_id: str = ""
    """Where it is known which item this would have been."""

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}"


@dataclass(frozen=True)
class Origin:
    """Where some bytes came from."""

    name: str
    """Safe to show: a file's name, or its path within the folder that it was found in."""

    source_id: str
    item_id: str = ""
    """For a file that is a single item with no id of its own. By default, the name."""

    modified_at: datetime | None = None

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    def failure(self, part: str, cause: object, item_id: str = "") -> Failure:
        return Failure(f"{self.name}, {part}", str(cause), item_id)


Reading = Iterator[Item | Failure]


def cleaned(text: str) -> str:
    """Without what a database would refuse, and what would keep a phrase from matching."""
    return UNWANTED.sub("", text).replace("\xa0", " ")


def one_line(text: object) -> str:
    return " ".join(cleaned(str(text)).split())


def tidy(text: str) -> str:
    lines = (line.rstrip() for line in cleaned(text).splitlines())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def check_length(text: str) -> str:
    if len(text) > MAX_ITEM_CHARACTERS:
        raise Unreadable(TOO_LONG)
    return text


def joined(lines: Iterable[str]) -> str:
    """Stops as soon as the text is too long, since a small file can repeat a long string."""
    kept, length = [], 0
    for line in lines:
        if (length := length + len(line) + 1) > MAX_ITEM_CHARACTERS:
            raise Unreadable(TOO_LONG)
        kept.append(line)
    return "\n".join(kept)


def sorted_out(reading: Reading) -> tuple[list[Item], list[Failure]]:
    found = list(reading)
    failures = [one for one in found if isinstance(one, Failure)]
    return [one for one in found if isinstance(one, Item)], failures
