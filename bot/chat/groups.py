"""Letting groups in and out. A group is a user of its own, and its chat is its account."""

from datetime import timedelta

from bot.chat import access, codes, people
from bot.delivery.admission import Admission
from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.delivery.questions import approve_or_deny
from bot.heartbeat import time_zone
from bot.memory.documents.store import DocumentStore
from bot.text.i18n import N_, _
from bot.text.markdown import excerpt
from bot.text.storable import storable
from channels.messages import Group, Inbound, Text
from storage.stores import codes as stored_codes
from storage.stores import questions, users
from storage.stores.tokens import digest_of
from storage.stores.users import Account
from storage.transaction import Transaction

MOST_BROUGHT = 10
"""For anyone but the owner. Each group has a budget, so without this, spending had no ceiling."""

NOTICE_LASTS = timedelta(days=30)
PRIVATE_ONLY = N_("That works only in a private chat with me, never in a group.")
CODE_SHOWN = N_(
    "A code works only in a private chat. Others have seen this one, so I cancelled it."
)
TOO_MANY = N_(
    "You have brought me into too many groups. Someone else has to address me here first."
)


def may_bring_another(tx: Transaction, channel: str, sender_id: str) -> bool:
    account = users.account(tx, channel, sender_id)
    if account and users.get(tx, account.user_id).is_owner:
        return True
    return sum(one.brought_by == sender_id for one in users.accounts_on(tx, channel)) < MOST_BROUGHT


def let_in(tx: Transaction, documents: DocumentStore, inbound: Inbound, group: Group) -> Account:
    """For a group that we have not met. The owner is told, with a button to shut it out."""
    tx.require(None)  # The owner is told.
    chat, title = inbound.chat, storable(group.title)
    account = people.add_group(tx, documents, chat.channel, chat.id, title)
    account.approved, account.brought_by = True, inbound.sender.id
    bringer = users.account(tx, chat.channel, inbound.sender.id)
    if bringer and (zone := users.get(tx, bringer.user_id).timezone):
        time_zone.change(tx, documents, users.get(tx, account.user_id), zone)
    owner, subject = users.owner(tx), {"user": account.user_id}
    who = f"{excerpt(storable(inbound.sender.name), 64)} (`{chat.channel}:{inbound.sender.id}`)"
    where = f"{excerpt(title, 64)} (`{account}`)"
    with speaking_to(tx, owner.id):
        labels = _("Keep"), _("Shut out")
        buttons = approve_or_deny(
            tx, owner.id, questions.Kind.GROUP, subject, labels=labels, lasts=NOTICE_LASTS
        )
        notice = _(
            "{who} has brought me into the group {group}, which has a budget of its own.",
            who=who,
            group=where,
        )
        post(tx, owner.id, notice, buttons=buttons)
    return account


def shut_out(tx: Transaction, admission: Admission, user_id: int) -> str:
    """Its account stays, so that the next mention does not let it in again."""
    accounts = users.remote_accounts_of(tx, user_id)
    if not accounts:
        return _("That group is gone already.")
    access.shut_out(tx, admission, accounts[0])
    return _(
        "The group is shut out. To let it back in, run `tidings users approve {account}`.",
        account=accounts[0],
    )


def cancel_code(tx: Transaction, inbound: Inbound) -> bool:
    """Whether the message is a good code, which anyone in the group could now use."""
    code = codes.code_in(inbound.content.text) if isinstance(inbound.content, Text) else None
    found = stored_codes.link_code(tx, digest_of(code)) if code else None
    if found:
        tx.require(None)  # The code may be any user's.
        tx.delete(found)
    return found is not None
