"""Which actions fit what. Importing this also makes every kind of action known to `plan.load`."""

from bot.actions import abilities
from bot.actions.calendar import answering, removing, writing
from bot.actions.context import source_of
from bot.actions.lifecycle import UNDO
from bot.actions.mail import filing, replying, unsubscribing
from bot.actions.mail.sending import SendMail
from bot.actions.plan import Plan
from bot.sources.readers.mail_facts import Bulk, Offer
from bot.text.i18n import _
from channels.messages import Button
from storage.stores import actions, alerts, events, mails
from storage.stores.actions import Action
from storage.stores.mails import EMAIL, INBOX, Mail
from storage.stores.memory.items import StoredItem
from storage.stores.users import User
from storage.transaction import Transaction

__all__ = [
    "answering",
    "filing",
    "for_alert",
    "label",
    "next_steps",
    "removing",
    "replying",
    "unsubscribing",
    "writing",
]

SCHEDULE, EXPECT = "schedule", "expect"


def for_alert(tx: Transaction, user_id: int, number: int) -> list[Button] | None:
    """None if nothing can be done about it. Otherwise the alert shows its number, for commands."""
    cited = alerts.items_of(tx, user_id, number)
    if len({item.thread or item.key for item in cited}) != 1:
        return None
    return for_item(tx, max(cited, key=lambda item: item.timestamp), number)


def for_item(tx: Transaction, item: StoredItem, number: int) -> list[Button] | None:
    """`number` is that of an alert about it."""
    user_id = item.user_id
    source = source_of(tx, user_id, item.id)
    if source is None or not source.may_write:
        return None
    if item.source_kind == EMAIL:
        mail = mails.get(tx, user_id, item.id)
        return _for_mail(tx, mail, number) if mail else None
    coming = [event for event in events.of_item(tx, item.id) if event.ends_at > tx.now]
    if any(event.answer == "needs-action" for event in coming):
        return _answers(number)
    return [] if coming else None


def next_steps(
    tx: Transaction, user: User, action: Action, plan: Plan, has_model: bool
) -> list[Button]:
    """After an action is done."""
    undo = [Button(_("Undo"), action.command(UNDO))] if action.undo else []
    if not isinstance(plan, SendMail):
        return undo
    steps = [Button(_("Expect a reply"), action.command(EXPECT))]
    if has_model and plan.is_reply and abilities.writable_calendars(tx, user.id):
        steps.insert(0, Button(_("Add to calendar"), action.command(SCHEDULE)))
    return [*undo, *steps]


def label(tx: Transaction, user_id: int, item_id: int) -> str:
    """As the tools name it."""
    return f"[{'mail' if mails.get(tx, user_id, item_id) else 'event'} {item_id}]"


def _for_mail(tx: Transaction, mail: Mail, number: int) -> list[Button]:
    if mail.sent:
        return [Button(_("Nudge"), f"/reply {number}")]
    archive = [Button(_("Archive"), f"/archive {number}")] if mail.folder == INBOX else []
    if mail.offer == Offer.INVITATION:
        return _answers(number)
    if mail.offer == Offer.CANCELLATION and abilities.writable_calendars(tx, mail.user_id):
        return [Button(_("Remove event"), f"/rsvp {number} remove"), *archive]
    has_draft = actions.suggested_for(tx, mail.user_id, mail.item_id)
    can_reply = has_draft or mail.bulk in (Bulk.NO, Bulk.LIST)
    reply = (
        [Button(_("Show draft") if has_draft else _("Reply"), f"/reply {number}")]
        if can_reply
        else []
    )
    leave = [Button(_("Unsubscribe"), f"/unsubscribe {number}")]
    return [*reply, *(leave if mail.offer == Offer.UNSUBSCRIBE else []), *archive]


def _answers(number: int) -> list[Button]:
    answers = {_("Accept"): "yes", _("Decline"): "no", _("Maybe"): "maybe"}
    return [Button(label, f"/rsvp {number} {word}") for label, word in answers.items()]
