"""Listing and reading the user's mail, thread by thread."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any, Literal

from pydantic import Field

from bot.actions.references import mail_named
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError, read_only_tool
from bot.memory.terms import fold
from bot.sources import wording
from bot.sources.mail.filing import UNSEEN
from bot.sources.mail.threads import Message, Thread, has_written_to
from bot.sources.readers.quotes import unseen_lines
from bot.text.addresses import address_of
from bot.text.markdown import plural, shorten
from bot.text.size import cut, fair_share, tokens
from bot.tools.freshness import warnings
from bot.tools.proposing import explained
from storage.database import Database
from storage.stores import mails, own_addresses
from storage.stores.mails import EMAIL
from storage.stores.memory import items
from storage.stores.users import User
from storage.transaction import Transaction

CAP = 24_000
THREAD_TOKENS = 4500
MOST_READ = 30
MOST_THREADS_LOOKED_AT = 5000
OWED_FOR = timedelta(days=30)
"""How far back replies that are owed are listed, unless a date is given."""


class ThreadFilter(Arguments):
    state: Literal["any", "unread", "i_owe_reply", "they_owe_reply"] = "any"
    person: str = Field("", description="Part of a name or address", max_length=200)
    since: date | None = None
    until: date | None = None
    limit: int = Field(default=20, ge=1, le=50)
    skip: int = Field(default=0, ge=0, le=MOST_THREADS_LOOKED_AT)


class MailReference(Arguments):
    id: int | str = Field(description="A mail's number, a chunk id, or an alert's: \"#7\"")


def mail_tools(db: Database) -> list[Tool[Any]]:
    async def threads(wanted: ThreadFilter, context: ToolContext) -> str:
        return await db.read(_list, context.work.user, wanted)

    async def read(which: MailReference, context: ToolContext) -> str:
        return await db.read(_read, context.work.user, str(which.id))

    listing = "List mail threads, newest first. Knows what is unread or unanswered."
    return [
        read_only_tool("mail_threads", listing, ThreadFilter, threads, CAP),
        read_only_tool("mail_read", "Read a mail with its whole thread.", MailReference, read, CAP),
    ]


def _list(tx: Transaction, user: User, wanted: ThreadFilter) -> str:
    own, notes = own_addresses.of_user(tx, user.id), warnings(tx, user.id, EMAIL)
    if not own and wanted.state.endswith("reply"):
        raise ToolError("the user's own address is not known. They can say: /addresses add ADDRESS")
    start, end = _span(tx, user, wanted)
    keys = _threads_between(tx, user.id, start, end, wanted.person)
    if len(keys) > MOST_THREADS_LOOKED_AT:
        notes.append(f"Only the newest {MOST_THREADS_LOOKED_AT:,} threads were looked at.")
    threads = (Thread.load(tx, user.id, key, own) for key in keys[:MOST_THREADS_LOOKED_AT])
    is_known = has_written_to(tx, user.id, own)
    matching = _in_state(threads, wanted, is_known, start, end)
    found = list(islice(matching, wanted.skip, wanted.skip + wanted.limit + 1))
    if len(found) > wanted.limit:
        notes.append(f"There are more: give skip={wanted.skip + wanted.limit}.")
    if wanted.state == "i_owe_reply":
        notes.append("Not listed: mail that only copies the user, bulk mail and invitations.")
    if start > (mails.earliest(tx, user.id) or start) and not wanted.since:
        notes.append("Older mail needs `since`.")
    last_day = min(end - timedelta(seconds=1), tx.now).astimezone(user.zone).date()
    head = f"Mail from {start.astimezone(user.zone).date()} to {last_day}, in {user.zone.key}."
    entries = [_entry(tx, user, *one) for one in found[: wanted.limit]]
    text = "\n\n".join([" ".join([head, *notes]), *(entries or ["No such thread."])])
    return text if entries else OwnText(text)


def _span(tx: Transaction, user: User, wanted: ThreadFilter) -> tuple[datetime, datetime]:
    if any(day and not 1970 < day.year < 2200 for day in (wanted.since, wanted.until)):
        raise ToolError("a date is out of range.")
    last = wanted.until or tx.now.astimezone(user.zone).date() + timedelta(days=1)
    end = datetime.combine(last + timedelta(days=1), time(), user.zone)
    if wanted.since:
        if wanted.since > last:
            raise ToolError("since must not be after until.")
        return datetime.combine(wanted.since, time(), user.zone), end
    if wanted.state.endswith("reply") and not wanted.person:
        return min(end, tx.now) - OWED_FOR, end
    return mails.earliest(tx, user.id) or tx.now, end


def _threads_between(
    tx: Transaction, user_id: int, start: datetime, end: datetime, person: str
) -> list[str]:
    keys: dict[str, None] = {}
    for key, people in mails.newest_first(tx, user_id, start, end):
        if _includes(people, person):
            keys[key] = None
        if len(keys) > MOST_THREADS_LOOKED_AT:
            break
    return list(keys)


def _includes(people: list[str], person: str) -> bool:
    """Whether one of them has every word of the name, in any order."""
    words = fold(person).replace(",", " ").split()
    return not words or any(all(word in one for word in words) for one in map(fold, people))


def _in_state(
    threads: Iterator[Thread],
    wanted: ThreadFilter,
    is_known: Callable[[str], bool],
    start: datetime,
    end: datetime,
) -> Iterator[tuple[Thread, Message]]:
    """Each with the latest mail that puts it in that state."""
    for thread in threads:
        fitting = thread.messages
        match wanted.state:
            case "unread":
                fitting = [one for one in fitting if one.is_unread]
            case "i_owe_reply":
                owed = thread.unanswered(is_known)
                fitting = [one for one in owed if _includes([one.item.author], wanted.person)]
            case "they_owe_reply":
                is_awaited = thread.awaited and _includes(thread.awaited, wanted.person)
                fitting = [thread.last_sent] if is_awaited and thread.last_sent else []
        if fitting := [one for one in fitting if start <= one.mail.dated < end]:
            yield thread, fitting[-1]


def _entry(tx: Transaction, user: User, thread: Thread, message: Message) -> str:
    count, later = len(thread.once_each()), thread.messages[thread.messages.index(message) + 1 :]
    about = [f"{plural(count, 'mail')} in the thread"] if count > 1 else []
    about += [f"followed by: {one.mail.bulk}" for one in later[-1:] if one.is_by_machine]
    if message is thread.last_sent and thread.awaited:
        about.append(f"no answer yet from {wording.people([*map(address_of, thread.awaited)], 3)}")
    text = _quoted(shorten(items.text_of(tx, message.item), 200))
    return "\n".join([*_head(user, thread, message, 3, *about), text])


def _quoted(text: str) -> str:
    """So that a mail's own lines cannot pass for the head of another mail."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def _read(tx: Transaction, user: User, which: str) -> str:
    with explained():
        item_id = mail_named(tx, user.id, which).id
    if not (thread := Thread.around(tx, user.id, item_id)):
        raise ToolError("there is no such mail. mail_threads gives their numbers.")
    messages = thread.once_each()
    asked = next((n for n, one in enumerate(messages) if one.id == item_id), len(messages))
    first = max(0, min(asked, len(messages) - MOST_READ))
    shown = messages[first : first + MOST_READ]
    texts = [items.text_of(tx, one.item) for one in shown]
    # The mail that was asked for may take half, so that asking for a cut one shows more of it.
    share = fair_share([tokens(text) for text in texts], THREAD_TOKENS // 2)
    if sum(map(tokens, texts)) <= THREAD_TOKENS // 2 or len(shown) == 1:
        share = THREAD_TOKENS
    parts = [f"{plural(len(messages), 'mail')}, oldest first, in {user.zone.key}."]
    if len(shown) < len(messages):
        others = [str(one.id) for one in messages if one not in shown]
        parts.append(f"Not shown, but can be read by number: {', '.join(others)}.")
    known = [items.text_of(tx, one.item) for one in messages[max(0, first - MOST_READ) : first]]
    for one, text in zip(shown, texts, strict=True):
        most = max(share, THREAD_TOKENS // 2) if one.id == item_id else share
        unseen = unseen_lines(one.mail.quoted, known)
        known += [text, unseen]
        whole = f"{text}\n\n{UNSEEN}\n{unseen}" if unseen else text
        parts.append("\n".join([*_head(user, thread, one, 12), _quoted(cut(whole, most))]))
    return "\n\n".join(parts)


def _head(user: User, thread: Thread, message: Message, most_people: int, *more: str) -> list[str]:
    remarks = [wording.moment(message.mail.dated, user.zone), *wording.remarks_on(message)]
    remarks += ["unread"] if message.is_unread else []
    remarks += ["the user has answered it"] if message.id in thread.answered else []
    lines = {
        "From": shorten(message.item.author, 120),
        "To": wording.people(message.to, most_people),
        "Cc": wording.people(message.cc, most_people),
        "Subject": shorten(message.item.title, 160),
        "Folder": shorten(message.mail.folder or "", 60),
    }
    first = f"[mail {message.id}] {'; '.join([*remarks, *more])}"
    return [first, *(f"{name}: {text}" for name, text in lines.items() if text)]
