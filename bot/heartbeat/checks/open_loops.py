"""Who owes the user a reply, and whom they owe one."""

import re
from dataclasses import dataclass
from datetime import timedelta

from bot.heartbeat.checks import expectations
from bot.heartbeat.checks.result import Check, Matter, Result
from bot.heartbeat.tasks.rule import searchable
from bot.schedule.schedule import describe_moment
from bot.sources.mail.threads import Message, Thread, has_written_to
from bot.sources.readers.mail_facts import FORWARD, Bulk
from bot.sources.writing.mailbox import ARCHIVE
from bot.text.addresses import name_of
from bot.text.i18n import _
from bot.text.markdown import shorten
from storage.stores import alerts, mails, own_addresses
from storage.stores.memory import items
from storage.transaction import Transaction

OPEN_FOR = timedelta(days=30)
MOST_THREADS = 1000
NOT_WRITTEN = (Bulk.BOUNCE, Bulk.AUTO_REPLY, Bulk.CALENDAR, Bulk.AUTOMATIC)
LOOK_BACK = timedelta(days=7)
"""A mail that was overdue for longer than this when a task first saw it is left to /waiting."""

LOOK_AGAIN = timedelta(hours=1)
"""A source that was down, or is new, brings mail that is old already."""

LONGEST_THANKS, LONGEST_CLOSING = 50, 320
ASKS = re.compile(
    r"[?？]|\b(?:please|let me know|could you|can you|need|send me|by \w+day|confirm"
    r"|bitte|por favor|merci de)\b",
    re.I,
)
THANKS = re.compile(
    r"\b(?:thanks?|thx|cheers|great|perfect|noted|danke|gracias|merci)\b|谢谢", re.I
)


@dataclass(frozen=True)
class Loop:
    message: Message
    people: list[str]

    @property
    def names(self) -> str:
        return shorten(", ".join(map(name_of, self.people)), 60)


@dataclass(frozen=True)
class Loops:
    """Each oldest first."""

    owed: list[Loop]
    awaited: list[Loop]
    is_whole: bool


def find(tx: Transaction, user_id: int, within: timedelta = OPEN_FOR) -> Loops:
    own, since = own_addresses.of_user(tx, user_id), tx.now - within
    is_known = has_written_to(tx, user_id, own)
    recent = mails.in_recent_threads(tx, user_id, since, NOT_WRITTEN, MOST_THREADS)
    owed, awaited = [], []
    for thread in (Thread([Message(*one, own) for one in whole]) for whole in recent):
        unanswered = thread.unanswered(is_known)
        wanting = [
            one
            for one in unanswered
            if one.item.author and one.mail.folder != ARCHIVE and not _only_thanks(tx, one)
        ]
        if wanting:
            owed.append(Loop(wanting[-1], [wanting[-1].item.author]))
        if thread.awaited and thread.last_sent and _asks(tx, thread.last_sent):
            awaited.append(Loop(thread.last_sent, thread.awaited))
    settled = alerts.announced(
        tx, user_id, [alerts.settled_key(one.message.id) for one in (*owed, *awaited)]
    )

    def still_open(loops: list[Loop]) -> list[Loop]:
        kept = (one for one in loops if alerts.settled_key(one.message.id) not in settled)
        return sorted(
            (one for one in kept if one.message.mail.dated >= since),
            key=lambda one: one.message.mail.dated,
        )

    return Loops(still_open(owed), still_open(awaited), len(recent) < MOST_THREADS)


def check(tx: Transaction, check: Check) -> Result:
    task, patience = check.task, check.task.length or timedelta()
    loops = find(tx, check.user.id, patience + LOOK_BACK)
    waiting = loops.owed if task.kind == "owed" else _not_expected(tx, check, loops.awaited)
    fitting = [one for one in waiting if _fits(tx, check, one)]
    times = [one.message.mail.dated + patience for one in fitting]
    overdue = [
        _matter(tx, check, one) for one, at in zip(fitting, times, strict=True) if at <= tx.now
    ]
    return Result(
        min([tx.now + min(LOOK_AGAIN, patience), *(at for at in times if at > tx.now)]), overdue
    )


def _fits(tx: Transaction, check: Check, loop: Loop) -> bool:
    if (rule := check.task.rule) is None:
        return True
    item = loop.message.item
    return rule.matches(
        searchable(author=" ".join(loop.people), title=item.title, text=items.text_of(tx, item))
    )


def _not_expected(tx: Transaction, check: Check, loops: list[Loop]) -> list[Loop]:
    """An expectation gives its mail a deadline of its own."""
    if not loops:
        return []
    rules = (
        task.rule
        for task in check.tasks.active("expectation")
        if task.rule and not check.tasks.states[task.key].outcome.startswith("it came")
    )
    asked = (expectations.asked_mail(tx, check.user.id, rule) for rule in rules)
    expected = {message.id for thread in asked if thread for message in thread.messages}
    return [one for one in loops if one.message.id not in expected]


def _matter(tx: Transaction, check: Check, loop: Loop) -> Matter:
    message = loop.message
    subject, when = (
        shorten(message.item.title, 100),
        describe_moment(message.mail.dated, check.user.zone),
    )
    if message.is_sent:
        text = _(
            "{names} has not answered your mail “{subject}” of {when}.",
            names=loop.names,
            subject=subject,
            when=when,
        )
    else:
        text = _(
            "You have not answered {names}'s mail “{subject}” of {when}.",
            names=loop.names,
            subject=subject,
            when=when,
        )
    if failing := [source.name for source in check.sources if source.problem]:
        text += " " + _(
            "I cannot be sure, as I cannot read “{name}” at the moment.", name=failing[0]
        )
    return check.matter(tx, message.mail.message, text, [message.id])


def _asks(tx: Transaction, sent: Message) -> bool:
    """A short reply or a forward that asks nothing, such as "Tuesday works", ends an exchange."""
    if not (sent.mail.parent or FORWARD.match(sent.item.title)):
        return True
    text = items.text_of(tx, sent.item)
    return bool(ASKS.search(text)) or (
        len(text) > LONGEST_CLOSING and not FORWARD.match(sent.item.title)
    )


def _only_thanks(tx: Transaction, received: Message) -> bool:
    text = items.text_of(tx, received.item) if received.mail.parent else ""
    return len(text) < LONGEST_THANKS and bool(THANKS.search(text)) and not ASKS.search(text)
