"""Which of a group's messages are meant for the bot."""

import re

from telegram import Message, MessageEntity, User

from channels.messages import Group
from channels.telegram.rich import rich_text

_COMMAND = re.compile(r"/\w+(?:@(\w+))?(?!\S)")


def addressed(message: Message, me: User) -> Group | None:
    """The group, unless the message is other chatter, or nobody can tell who wrote it."""
    # An anonymous admin or a channel has a stand-in for a sender, which they all share.
    if message.sender_chat or not message.from_user or message.from_user.is_bot:
        return None
    if message.forward_origin or message.via_bot:  # A mention in it is not the sender's.
        return None
    title = message.chat.title or ""
    command = _COMMAND.match(message.text or message.caption or "")
    if command and command[1]:
        return Group(title) if command[1].lower() == (me.username or "").lower() else None
    if _mentions(message, me) or _replies_to(message, me):
        return Group(title)
    return Group(title, is_addressed=False) if command else None


def without_mention(text: str, me: User) -> str:
    """A mention that opens the text or stands in a command says only whom it is for."""
    mention = _mention_of(me)
    rest = re.sub(rf"\A\s*{mention}[\s,:]*", "", text)
    return (re.sub(rf"\s+{mention}", "", rest) if _COMMAND.match(rest) else rest) or text


def _mentions(message: Message, me: User) -> bool:
    if rich := message.api_kwargs.get("rich_message"):
        return bool(re.search(_mention_of(me), rich_text(rich)))
    kinds: list[str | None] = [MessageEntity.MENTION, MessageEntity.TEXT_MENTION]
    # The library counts the offsets in UTF-16, as Telegram does.
    found = message.parse_entities(kinds) | message.parse_caption_entities(kinds)
    return any(
        entity.user.id == me.id if entity.user else re.fullmatch(_mention_of(me), words)
        for entity, words in found.items()
    )


def _replies_to(message: Message, me: User) -> bool:
    """In a topic, a message that replies to nothing comes as a reply to the topic's creation."""
    earlier = message.reply_to_message
    if earlier is None or earlier.forum_topic_created or earlier.from_user is None:
        return False
    return earlier.from_user.id == me.id


def _mention_of(me: User) -> str:
    return rf"(?<!\w)@(?i:{re.escape(me.username or '')})(?![A-Za-z0-9_])"
