from pathlib import Path

from bot.memory.ingest import remember
from bot.memory.item import Item


async def store(db, user_id, ref, text, kind="email", source="inbox", **more):
    return await db.write_global(remember, user_id, Item(ref, kind, source, text, **more))


def refs(chunks):
    return [chunk.source_ref for chunk in chunks]


def on_disk(folder: Path):
    return b"".join(path.read_bytes() for path in folder.glob("tidings.db*")).lower()
