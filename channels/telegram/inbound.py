"""Telegram's updates as our messages."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from telegram import (
    CallbackQuery,
    MaybeInaccessibleMessage,
    Message,
    MessageEntity,
    MessageOrigin,
    Update,
    User,
)
from telegram.constants import ChatType

from channels.files import kind_of
from channels.messages import (
    Chat,
    Content,
    File,
    FileKind,
    Group,
    Inbound,
    Moved,
    Quote,
    Sender,
    Tap,
    Text,
    Unsupported,
)
from channels.telegram.addressing import addressed, without_mention
from channels.telegram.rich import rich_files, rich_text, with_address
from channels.wording import N_

NAME = "telegram"
STOPPED = "stopped_message_generation"
"""The update for a draft's Stop button. The library does not know it, so it comes as JSON."""

GROUPS = (ChatType.GROUP, ChatType.SUPERGROUP)

_GENERAL_TOPIC = 1
"""Telegram refuses a message that names it."""

_UNREAD = {
    "sticker": N_("stickers"),
    "location": N_("locations"),
    "contact": N_("contacts"),
    "poll": N_("polls"),
}
_NOTICES = (
    "pinned_message",
    "message_auto_delete_timer_changed",
    "write_access_allowed",
    "chat_background_set",
    "forum_topic_created",
    "forum_topic_edited",
)
_ADDRESSED_COMMAND = re.compile(r"\A(/\w+)@\w+")


def read_update(update: Update, me: User | None = None) -> Inbound | None:
    """Nothing for what needs no answer: a group's chatter, edits, and notices such as a pin.

    `me` is the bot. Without it, no message in a group is for the bot.
    """
    if stopped := update.api_kwargs.get(STOPPED):
        chat, topic = stopped["chat"], stopped.get("message_thread_id")
        place = Chat(NAME, str(chat["id"]), str(topic) if topic else None)
        sender = Sender(place.id, chat.get("first_name", "someone"))  # A private chat has its id.
        return Inbound(
            f"stop:{update.update_id}:{stopped['draft_id']}", place, sender, Tap("/stop")
        )
    if query := update.callback_query:
        return _tap(query)
    if (message := update.message) is None:
        return None
    # Update ids start afresh after an idle week, and message ids with a new bot.
    key = f"{update.update_id}:{message.message_id}"
    if is_migration(update):
        old_id = str(message.migrate_from_chat_id or message.chat.id)
        moved = Moved(str(message.migrate_to_chat_id or message.chat.id))
        return Inbound(key, Chat(NAME, old_id), Sender(old_id, ""), moved)
    if not message.from_user or any(getattr(message, notice) for notice in _NOTICES):
        return None
    inbound = _inbound(key, message, message.from_user, _content(message))
    if message.chat.type == ChatType.PRIVATE:
        return inbound
    return _in_group(inbound, message, me) if me and message.chat.type in GROUPS else None


def is_migration(update: Update) -> bool:
    """A group has become a supergroup. Telegram says so once in each of the two."""
    message = update.message
    return bool(message and (message.migrate_to_chat_id or message.migrate_from_chat_id))


def _in_group(inbound: Inbound, message: Message, me: User) -> Inbound | None:
    if (group := addressed(message, me)) is None:
        return None
    if isinstance(content := inbound.content, Text):
        content = replace(content, text=without_mention(content.text, me))
    return replace(inbound, content=content, group=group)


def _tap(query: CallbackQuery) -> Inbound | None:
    message = query.message
    if not (query.data and message and message.chat.type in (ChatType.PRIVATE, *GROUPS)):
        return None
    group = Group(message.chat.title or "") if message.chat.type in GROUPS else None
    tap = _inbound(f"tap:{query.id}", message, query.from_user, Tap(query.data))
    return replace(tap, group=group)


def _inbound(key: str, message: MaybeInaccessibleMessage, user: User, content: Content) -> Inbound:
    # A private chat has its person's id.
    chat_id = message.chat.id if message.chat.type in GROUPS else user.id
    sender = Sender(str(user.id), user.full_name, language=user.language_code)
    return Inbound(key, Chat(NAME, str(chat_id), _topic(message)), sender, content)


def _topic(message: MaybeInaccessibleMessage) -> str | None:
    """Outside a forum, a chain of replies has a thread id too, but nothing can be sent to it."""
    if not (isinstance(message, Message) and message.is_topic_message):
        return None
    is_general = message.chat.type in GROUPS and message.message_thread_id == _GENERAL_TOPIC
    return None if is_general else str(message.message_thread_id)


def _content(message: Message) -> Content:
    text, files = _text(message), _files(message)
    if not text and not files:
        kinds = (plural for field, plural in _UNREAD.items() if getattr(message, field))
        return Unsupported(next(kinds, N_("messages of this kind")))
    if message.forward_origin or message.via_bot:
        return Text("", quotes=(Quote("forward", text, _author(message), files),))
    return Text(_ADDRESSED_COMMAND.sub(r"\1", text), files, _replied_to(message))


def _replied_to(message: Message) -> tuple[Quote, ...]:
    excerpt = message.quote.text if message.quote else ""
    if elsewhere := message.external_reply:
        return (Quote("reply", excerpt, _name(elsewhere.origin)),) if excerpt else ()
    earlier = message.reply_to_message
    # In a topic, every message replies to the topic's creation, which has no content.
    if earlier is None or not (_text(earlier) or _files(earlier)):
        return ()
    theirs = earlier.from_user == message.from_user
    own = theirs and not earlier.forward_origin and not earlier.via_bot
    author = None if own else _author(earlier)
    if message.quote:
        # Telegram strips the links from an excerpt, but says where it was taken from.
        excerpt = _with_links(excerpt, _entities(earlier), start=message.quote.position)
    return (Quote("reply", excerpt or _text(earlier), author, _files(earlier)),)


def _text(message: Message) -> str:
    if rich := message.api_kwargs.get("rich_message"):
        return rich_text(rich)
    text, entities = message.text or message.caption or "", _entities(message)
    quoted = _quoted_lines(text, entities)
    lines = enumerate(_with_links(text, entities).split("\n"))
    return "\n".join(f"> {line}" if number in quoted else line for number, line in lines)


def _quoted_lines(text: str, entities: Iterable[MessageEntity]) -> set[int]:
    """The numbers of the lines in a block quote, which must not pass for the sender's words."""
    units = text.encode("utf-16-le", "surrogatepass")

    def line_at(offset: int) -> int:
        return units[: 2 * offset].decode("utf-16-le", "replace").count("\n")

    quotes = (one for one in entities if one.type.endswith("blockquote"))
    spans = (range(line_at(q.offset), line_at(q.offset + q.length - 1) + 1) for q in quotes)
    return {number for span in spans for number in span}


def _entities(message: Message) -> Iterable[MessageEntity]:
    return message.entities or message.caption_entities


def _with_links(text: str, entities: Iterable[MessageEntity], start: int = 0) -> str:
    """Spell out each hidden address after its label. Telegram counts in UTF-16."""
    units, done, pieces = text.encode("utf-16-le", "surrogatepass"), 0, []

    def between(first: int, last: int | None) -> str:
        return units[first:last].decode("utf-16-le", "replace")

    for link in sorted((one for one in entities if one.url), key=lambda one: one.offset):
        first = max(2 * (link.offset - start), done)
        last = min(2 * (link.offset + link.length - start), len(units))
        if first < last:
            pieces += [between(done, first), with_address(between(first, last), link.url)]
            done = last
    return "".join(pieces) + between(done, None)


def _files(message: Message) -> tuple[File, ...]:
    if rich := message.api_kwargs.get("rich_message"):
        return tuple(rich_files(rich))
    # In order, since an animation is also a document.
    candidates: list[tuple[FileKind, Any]] = [
        ("video", message.animation or message.video or message.video_note),
        ("photo", max(message.photo, key=lambda size: size.width, default=None)),
        ("voice", message.voice),
        ("audio", message.audio),
        (kind_of(message.document.mime_type if message.document else None), message.document),
    ]
    for kind, file in candidates:
        if file:
            name = getattr(file, "file_name", None) or ""
            in_album = message.media_group_id is not None
            return (File(kind, file.file_id, name, file.file_size or 0, in_album),)
    return ()


def _author(message: Message) -> str:
    if message.forward_origin:
        return _name(message.forward_origin)
    writer = message.via_bot or message.sender_chat or message.from_user
    return (writer and (writer.full_name or getattr(writer, "title", None))) or "someone"


def _name(origin: MessageOrigin) -> str:
    places = (getattr(origin, field, None) for field in ("sender_user", "sender_chat", "chat"))
    names = (place.full_name or getattr(place, "title", None) for place in places if place)
    return next(names, None) or getattr(origin, "sender_user_name", None) or "someone"
