"""A rich message as plain text and files. The library does not know them, so they come as JSON."""

from collections.abc import Iterator
from textwrap import indent
from typing import Any

from channels.files import kind_of
from channels.messages import File, FileKind

Json = dict[str, Any]

_WORDS = ("summary", "text", "alternative_text", "expression", "button")
_MEDIA: dict[str, FileKind] = {
    "photo": "photo",
    "video": "video",
    "animation": "video",
    "audio": "audio",
    "voice_note": "audio",
    "document": "document",
}


def with_address(label: str, url: str | None) -> str:
    return label if url in (None, label) else f"{label} ({url})"


def rich_text(block: Json) -> str:
    """Read by its fields and not by its type, so that a new kind of block still gives its words."""
    lines = [
        _inline(block),
        *map(rich_text, block.get("blocks", ())),
        *map(_item, block.get("items", ())),
        *(" | ".join(map(_inline, row)) for row in block.get("cells", ())),
        *map(_inline, block.get("buttons", ())),
        _inline(block.get("caption")),
        _inline(block.get("credit")),
    ]
    text = "\n".join(filter(None, lines))
    return indent(text, "> ") if "quot" in block.get("type", "") else text


def rich_files(block: Json) -> Iterator[File]:
    for field in block.keys() & _MEDIA.keys():
        file = (
            max(block[field], key=lambda size: size["width"]) if field == "photo" else block[field]
        )
        kind = kind_of(file.get("mime_type")) if field == "document" else _MEDIA[field]
        yield File(kind, file["file_id"], file.get("file_name", ""), file.get("file_size", 0))
    for inner in (*block.get("blocks", ()), *block.get("items", ())):
        yield from rich_files(inner)


def _item(item: Json) -> str:
    box = ("[x] " if item.get("is_checked") else "[ ] ") if item.get("has_checkbox") else ""
    return f"{item.get('label') or '-'} {box}{rich_text(item)}"


def _inline(text: object) -> str:
    match text:
        case str():
            return text
        case list():
            return "".join(map(_inline, text))
        case dict():
            words = "".join(_inline(text.get(field)) for field in _WORDS)
            # Struck-out words would otherwise read as if they still held.
            struck = text.get("type") == "strikethrough"
            return f"~~{words}~~" if struck else with_address(words, text.get("url"))
    return ""
