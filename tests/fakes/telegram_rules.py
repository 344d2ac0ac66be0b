"""What the Bot API demands of a message."""

import re
from itertools import combinations
from urllib.parse import urlsplit

from tests.channels.fake_service import Rejected

CODE = {"code", "pre"}
STYLES = {"bold", "italic", "underline", "strikethrough", "spoiler", "text_link", "blockquote"}
INVISIBLE = dict.fromkeys([*range(0x200B, 0x2010), 0x2800, 0xFEFF])


def check_text(text):
    if not text.translate(INVISIBLE).strip():
        raise Rejected("Bad Request: message text is empty")
    if len(text) > 4096 or len(text.encode()) > 32768:
        raise Rejected("Bad Request: message is too long")


def read_entities(text, entities):
    """Give (style, text, detail) for each. What Telegram would silently drop is refused too."""
    if len(entities) > 100:
        raise _unparsable("entities past the hundredth are ignored")
    for first, second in combinations(entities, 2):
        _check_nesting(first, second)
    units = text.encode("utf-16-le")
    return [_read_entity(units, entity) for entity in entities]


def entities_in(text):
    """The mentions and commands that Telegram marks in a person's text, counting in UTF-16."""

    def units(part):
        return len(part.encode("utf-16-le")) // 2

    return [
        {
            "type": "mention" if found[0].startswith("@") else "bot_command",
            "offset": units(text[: found.start()]),
            "length": units(found[0]),
        }
        for found in re.finditer(r"(?<![\w/])(?:/\w+(?:@\w+)?|@\w{5,32})", text, re.ASCII)
    ]


def read_keyboard(markup):
    """Give each button's data by its label."""
    buttons = [button for row in markup.get("inline_keyboard", []) for button in row]
    for button in buttons:
        if not button.get("text"):
            raise Rejected("Bad Request: can't parse inline keyboard button")
        if not 1 <= len(button.get("callback_data", "").encode()) <= 64:
            raise Rejected("Bad Request: BUTTON_DATA_INVALID")
    return {button["text"]: button["callback_data"] for button in buttons}


def _read_entity(units, entity):
    start, end = _extent(entity)
    if entity["type"] not in STYLES | CODE:
        raise _unparsable("Unsupported type specified")
    if not 0 <= start < end <= len(units) // 2:
        raise _unparsable(f"Entity beginning at UTF-16 offset {start} ends after the text")
    try:
        covered = units[2 * start : 2 * end].decode("utf-16-le")
    except UnicodeDecodeError:
        raise _unparsable("Entity ends in a middle of a UTF-16 symbol") from None
    if entity["type"] == "text_link" and not _is_url(entity.get("url", "")):
        raise Rejected("Bad Request: entity URL is invalid: Wrong HTTP URL")
    return entity["type"], covered, entity.get("url") or entity.get("language")


def _is_url(url):
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and "." in (parts.hostname or "")
    except ValueError:
        return False


def _check_nesting(first, second):
    (a, b), (c, d) = _extent(first), _extent(second)
    if b <= c or d <= a:
        return
    if not (a <= c and d <= b) and not (c <= a and b <= d):
        raise _unparsable("entities overlap")
    kinds = {first["type"], second["type"]}
    if len(kinds) == 1 or (kinds & CODE and "blockquote" not in kinds):
        raise _unparsable(f"{first['type']} and {second['type']} do not nest")


def _extent(entity):
    return entity["offset"], entity["offset"] + entity["length"]


def _unparsable(why):
    return Rejected(f"Bad Request: can't parse entities: {why}")
