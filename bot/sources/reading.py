"""The readers, run in a child process."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import replace

from bot.memory.item import Item
from bot.sources import readers
from bot.sources.disk import File
from bot.sources.isolation.parser import Parser
from bot.sources.readers.base import MAX_COLLECTION_BYTES, Failure, Origin, Reading, sorted_out
from bot.sources.unreadable import TooHeavy, Unreadable
from bot.text.i18n import N_

MOST_FAILURES = 10_000
MOST_COLLECTED = 100_000

Stream = AsyncGenerator[Item | Failure, None]


def read_bytes(parser: Parser, data: bytes, origin: Origin) -> Stream:
    return _read(parser, origin.name, len(data), readers.read, data, origin)


def read_file(parser: Parser, file: File, source_id: str, item_id: str = "") -> Stream:
    """The child opens it, so that its bytes are never in this process."""
    file = replace(file, path=file.path.absolute())
    return _read(parser, file.name, file.size, file.read, source_id, item_id)


async def collect(stream: Stream) -> tuple[list[Item], list[Failure]]:
    """All of it at once. Raises `TooHeavy` if that is more than this process should hold."""
    found: list[Item | Failure] = []
    characters = 0
    async with aclosing(stream):
        async for one in stream:
            found.append(one)
            characters += sum(len(text) for text in vars(one).values() if isinstance(text, str))
            if len(found) > MOST_COLLECTED or characters > MAX_COLLECTION_BYTES:
                raise TooHeavy(
                    N_("it has more than {most:,} items, or 100 MB of text", most=MOST_COLLECTED)
                )
    return sorted_out(iter(found))


async def _read(
    parser: Parser, name: str, size: int, reader: Callable[..., Reading], *args: object
) -> Stream:
    """Whatever cannot be read, the whole or a part, comes out as a `Failure`."""
    failures = 0
    try:
        async with aclosing(parser.stream(reader, *args, size=size)) as stream:
            async for found in stream:
                failures += isinstance(found, Failure)
                if failures > MOST_FAILURES:
                    raise Unreadable(
                        N_("after {most:,} bad parts, the rest was not read", most=MOST_FAILURES)
                    )
                yield found
    except Unreadable as error:
        yield Failure(name, str(error))
