"""Items written as JSON, in a file or a request."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from bot.memory.item import CONVERSATION, Item
from bot.sources.digest import digest
from bot.sources.readers.base import MAX_ITEM_CHARACTERS, Origin, Reading, cleaned
from bot.sources.readers.feeds import is_json_feed, read_feed
from bot.sources.unreadable import Unreadable
from bot.text.decode import decode

FIELDS = ("id", "source_kind", "source_id", "timestamp", "author", "title", "text")
MAX_FIELD_CHARACTERS = 1_000


def item_from_json(obj: object, source_id: str = "api") -> Item:
    """Raises `Unreadable`, naming the field. `source_id` serves where the item gives none."""
    if not isinstance(obj, dict):
        raise Unreadable('an item must be a JSON object, such as {"text": "…"}')
    for name in obj:
        # Other keys are let be, but this one was surely meant as a field.
        if name not in FIELDS and (meant := name.strip().lower()) in FIELDS:
            raise Unreadable(f'"{name}" must be spelled "{meant}"')
    given = {name: _field(name, obj.get(name)) for name in FIELDS}
    if not given["text"]:
        raise Unreadable('"text" is required, and must not be blank')
    kind = given["source_kind"].lower() or "document"
    return Item(
        id=given["id"] or digest(*(given[name] for name in FIELDS[3:])),
        # Outside text must not pass for the user's own words.
        source_kind="chat" if kind == CONVERSATION else kind,
        source_id=given["source_id"] or source_id,
        text=given["text"],
        timestamp=_timestamp(given["timestamp"]) if given["timestamp"] else None,
        title=given["title"],
        author=given["author"],
    )


def items_from_request(body: bytes, most: int) -> list[Item | str] | None:
    """Each entry's item, or why it is refused. None if there are more than `most`."""
    try:
        whole = json.loads(body)
    except (ValueError, RecursionError):
        raise Unreadable("it is not JSON") from None
    entries = whole if isinstance(whole, list) else [whole]
    if len(entries) > most:
        return None
    found = _read_whole(entries, Origin("the request", "api"))
    return [one if isinstance(one, Item) else one.cause for one in found]


def read_json_lines(data: bytes, origin: Origin) -> Reading:
    text = decode(data)
    filled = (line for line in _lines(text) if line.strip())
    if not (first := next(filled, "")):
        raise Unreadable("it is empty")
    is_lines = _is_json(first) and any(filled)
    if not is_lines and isinstance(whole := _parse_whole(text), list | dict):
        yield from _read_whole(whole, origin)
        return
    for number, line in enumerate(_lines(text), 1):
        if line := line.strip().lstrip("\ufeff"):
            try:
                yield item_from_json(_parse(line), origin.source_id)
            except Unreadable as error:
                yield origin.failure(f"line {number}", error)


def read_json(data: bytes, origin: Origin) -> Reading:
    return (read_feed if is_json_feed(data) else read_json_lines)(data, origin)


def _read_whole(whole: list[Any] | dict[str, Any], origin: Origin) -> Reading:
    for number, obj in enumerate(whole if isinstance(whole, list) else [whole], 1):
        try:
            yield item_from_json(obj, origin.source_id)
        except Unreadable as error:
            yield origin.failure(f"item {number}", error)


def _lines(text: str) -> Iterator[str]:
    """One at a time, since a list of them would double a large file's memory."""
    return (line[0] for line in re.finditer(r"(?m)^.*", text))


def _is_json(line: str) -> bool:
    try:
        _parse(line)
    except Unreadable:
        return False
    return True


def _parse_whole(text: str) -> object:
    """People also save an array, or one object over many lines. None if this is neither."""
    try:
        return _parse(text) if "\n" in text.strip() or text.lstrip()[:1] == "[" else None
    except Unreadable:
        return None


def _parse(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except Unreadable:
        raise
    except json.JSONDecodeError as error:
        raise Unreadable(f"it is not valid JSON ({error.msg}, column {error.colno})") from None
    except (RecursionError, ValueError):
        raise Unreadable("its JSON is nested too deeply, or holds an endless number") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    obj: dict[str, object] = {}
    for name, value in pairs:
        if obj.setdefault(name, value) != value and name in FIELDS:
            raise Unreadable(f'"{name}" is given twice')
    return obj


def _field(name: str, value: object) -> str:
    if value is None:
        return ""
    if name in ("id", "source_id") and type(value) is int:
        return str(value)
    if not isinstance(value, str):
        example = ', such as "2026-12-01T09:00:00Z"' if name == "timestamp" else ""
        raise Unreadable(f'"{name}" must be a string{example}')
    limit = MAX_ITEM_CHARACTERS if name == "text" else MAX_FIELD_CHARACTERS
    if len(value) > limit:
        raise Unreadable(f'"{name}" has more than {limit:,} characters')
    return cleaned(value).strip()


def _timestamp(value: str) -> datetime:
    try:
        moment = datetime.fromisoformat(value.upper())
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Unreadable(
            f'"timestamp" must be ISO 8601, such as "2026-12-01T09:00:00Z", not "{value[:40]}"'
        ) from None
