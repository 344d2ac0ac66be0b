"""What the platforms share in handling files."""

from collections.abc import AsyncIterable

from channels.messages import FileKind
from channels.protocol import LARGEST_FILE, FileUnavailable
from channels.wording import N_

TOO_LARGE = N_("it is larger than {most} MB", most=LARGEST_FILE // 2**20)
TRANSFER_SECONDS = 120


def kind_of(media_type: str | None) -> FileKind:
    kinds: dict[str, FileKind] = {"image": "photo", "audio": "audio", "video": "video"}
    return kinds.get((media_type or "").partition("/")[0], "document")


async def read_capped(chunks: AsyncIterable[bytes]) -> bytes:
    data = bytearray()
    async for chunk in chunks:
        data += chunk
        if len(data) > LARGEST_FILE:
            raise FileUnavailable(TOO_LARGE)
    return bytes(data)
