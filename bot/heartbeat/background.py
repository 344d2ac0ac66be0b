"""What code knows about a mail or an event beyond its text, for whoever judges it."""

from dataclasses import dataclass, field
from datetime import datetime

from bot.sources import availability, wording
from bot.sources.mail.threads import Message, Thread, sent_to
from bot.sources.readers.mail_facts import Invitation
from bot.text.i18n import ENGLISH, speaking
from bot.text.markdown import shorten
from storage.stores import events
from storage.stores.events import DECLINED, Event
from storage.stores.mails import EMAIL, INBOX
from storage.stores.memory import items
from storage.stores.users import User
from storage.transaction import Transaction

PREVIOUS_CHARACTERS = 600
CLASHES_SHOWN = 3
MOST_OCCURRENCES = 70


@dataclass(frozen=True)
class Background:
    remarks: list[str] = field(default_factory=list)
    """In our own words, so they stand outside the fence, where no sender can imitate them."""

    lines: dict[str, str] = field(default_factory=dict)
    """By label. These quote outside text."""


@speaking(ENGLISH)  # A model reads it.
def of_item(tx: Transaction, user: User, item_id: int, source_kind: str) -> Background:
    if source_kind == EMAIL:
        thread = Thread.around(tx, user.id, item_id)
        message = thread.message(item_id) if thread else None
        return _of_mail(tx, user, thread, message) if thread and message else Background()
    return _of_event(tx, user, item_id) if source_kind == "calendar" else Background()


def _of_mail(tx: Transaction, user: User, thread: Thread, message: Message) -> Background:
    mail, remarks = message.mail, [f"mail {message.id}", *wording.remarks_on(message)]
    if not message.is_sent and sent_to(tx, user.id, message.sender, message.own):
        remarks.append("the user has written to this sender before")
    lines = {
        "To": wording.people(message.to),
        "Cc": wording.people(message.cc),
        "Folder": "" if mail.folder == INBOX else mail.folder or "",
    }
    if previous := thread.before(message):
        who = "the user" if previous.is_sent else shorten(previous.item.author, 80)
        when = wording.moment(previous.mail.dated, user.zone)
        text = shorten(items.text_of(tx, previous.item), PREVIOUS_CHARACTERS)
        lines["Previous message in the thread"] = f"(from {who}, {when}) {text}"
    if mail.invitation:
        key, start, end = Invitation.parse(mail.invitation)
        lines["Invites to, in the user's zone"] = wording.span(start, end, user.zone)
        around = _around(tx, user, [(key, start, end)])
        return Background([*remarks, *around.remarks], lines | around.lines)
    return Background(remarks, lines)


def _of_event(tx: Transaction, user: User, item_id: int) -> Background:
    its = events.of_item(tx, item_id)
    coming = [one for one in its if one.ends_at > tx.now and one.answer != DECLINED]
    item = items.get(tx, user.id, item_id)
    if not (coming and item):
        return Background()
    blocking = [(one.key, one.starts_at, one.ends_at) for one in coming if one.blocks_time]
    around = _around(tx, user, blocking[:MOST_OCCURRENCES]) if blocking else Background()
    lines = {
        "Attendees": wording.people(item.recipients),
        "Next on, in the user's zone": wording.when(coming[0], user.zone),
    }
    remarks = [f"event {item_id}", *wording.event_standing(coming[0]), *around.remarks]
    return Background(remarks, lines | around.lines)


def _around(tx: Transaction, user: User, times: list[tuple[str, datetime, datetime]]) -> Background:
    """What else is on at the times of an event, each given with its key."""
    clashing = [
        other
        for key, start, end in times
        for other in availability.in_the_way(tx, user.id, start, end, key=key)
    ]
    _, start, end = times[0]
    days = availability.whole_days(events.between(tx, user.id, start, end), start, end)
    remark = "it clashes with another event"
    if not clashing:
        is_sure = availability.is_kept(tx.now, end, tx.now)
        remark = (
            "it clashes with nothing" if is_sure else "repeating events are not checked so far off"
        )
    lines = {"Clashes with": _listed(clashing, user), "That day also has": _listed(days, user)}
    has_calendar = events.has_any(tx, user.id)
    return Background([remark] if has_calendar and (clashing or not days) else [], lines)


def _listed(found: list[Event], user: User) -> str:
    return wording.people([wording.named(one, user.zone) for one in found], CLASHES_SHOWN)
