"""Letting people in: strangers ask the owner, and a code joins an account to a user."""

from datetime import timedelta

from bot.chat import people
from bot.chat.codes import random_code
from bot.chat.spelling import explained
from bot.conversation.closing import drop_messages
from bot.delivery.admission import Admission
from bot.delivery.audience import speaking_in, speaking_to
from bot.delivery.post import post
from bot.delivery.questions import approve_or_deny
from bot.memory.documents.store import NAMES, DocumentStore
from bot.text.i18n import N_, _
from bot.text.markdown import excerpt, shorten
from bot.text.storable import storable
from channels.messages import Chat, Sender
from storage.stores import (
    codes,
    history,
    inbox,
    outbox,
    questions,
    reminders,
    signins,
    sources,
    tokens,
    users,
    versions,
)
from storage.stores.codes import Stranger
from storage.stores.memory import sources as remembered
from storage.stores.users import Account, User
from storage.transaction import Transaction

REQUEST_LASTS = timedelta(days=1)
MOST_ANNOUNCED = 5
"""Past this many waiting strangers, the owner is not told of each: `tidings users` lists them."""

OTHER_WAY = N_(
    "This chat cannot join another user. Send /link here, and its code from the other one."
)
SAME_USER = N_("This account is yours already. Send the code from the one that you want to add.")


def refuse(tx: Transaction, chat: Chat, sender: Sender) -> None:
    """Tell a stranger how to get in. Whatever else they write that day gets no answer."""
    if codes.stranger(tx, chat.channel, sender.id):
        return
    tx.require(None)  # The owner is asked.
    code = random_code(groups=2)
    stranger = Stranger(
        channel=chat.channel,
        sender_id=sender.id,
        name=shorten(storable(sender.name), 64),
        code=code,
        expires_at=tx.now + REQUEST_LASTS,
    )
    tx.merge(stranger)
    post(
        tx,
        None,
        _("This assistant is private. To be let in, give its owner this code: `{code}`", code=code),
        chat,
    )
    if len(codes.waiting_strangers(tx)) <= MOST_ANNOUNCED:
        owner, kind = users.owner(tx), questions.Kind.PAIRING
        subject = {"code": code, "channel": chat.channel, "id": sender.id}
        who = f"{excerpt(stranger.name)} (`{chat.channel}:{sender.id}`)"
        with speaking_to(tx, owner.id):
            buttons = approve_or_deny(tx, owner.id, kind, subject, lasts=REQUEST_LASTS)
            post(
                tx,
                owner.id,
                _("{who} asks to be let in, with the code `{code}`.", who=who, code=code),
                buttons=buttons,
            )


def waiting_with(tx: Transaction, code: str) -> Stranger | None:
    return next((s for s in codes.waiting_strangers(tx) if s.code == code.strip().upper()), None)


def let_in(tx: Transaction, documents: DocumentStore, stranger: Stranger) -> User:
    account = people.ensure_account(
        tx, documents, stranger.channel, stranger.sender_id, stranger.name
    )
    account.approved, account.unreachable, account.last_used_at = True, False, tx.now
    _withdraw_request(tx, stranger)
    tx.delete(stranger)
    chat = Chat(account.channel, account.sender_id)
    user = users.get(tx, account.user_id)
    # A newcomer's language is stored when they next write. The owner's is the best guess.
    with speaking_in(chat, user if user.language else users.owner(tx)):
        welcome = explained(_("You are in. Write to me any time, or see /help."), chat.channel)
    post(tx, user.id, welcome, chat)
    return user


def turn_down(tx: Transaction, admission: Admission, stranger: Stranger) -> str:
    """The row stays until it expires, so that they cannot ask again at once."""
    _withdraw_request(tx, stranger)
    stranger.code = None
    return standing(tx, admission, stranger.channel, stranger.sender_id)


def standing(tx: Transaction, admission: Admission, channel: str, sender_id: str) -> str:
    """Tell whoever turns a request down if the sender was let in some other way."""
    account, name = users.account(tx, channel, sender_id), f"{channel}:{sender_id}"
    if admission.allows(channel, sender_id):
        return _("They are in, because TIDINGS_ALLOW lists them. Take {name} out of it.", name=name)
    if account and account.approved:
        return _(
            "They were let in meanwhile. To shut them out, run: tidings users revoke {name}",
            name=name,
        )
    return _("They stay out.")


def shut_out(tx: Transaction, admission: Admission, account: Account, spared: str = "") -> None:
    """Whoever holds the account may have signed in with it, and made codes and API tokens.

    `spared` is the dashboard session of whoever does this, who may be the account's own user.
    """
    account.approved = False
    drop_messages(tx, account)
    codes.revoke_link_codes(tx, account.user_id)
    outbox.unroute(tx, account.channel, account.sender_id)
    signins.end_all(tx, account.user_id, spared)
    if not admission.admits_user(tx, users.get(tx, account.user_id)):
        for token in tokens.of_user(tx, account.user_id):
            tx.delete(token)


def link(
    tx: Transaction, documents: DocumentStore, user: User, chat: Chat, account: Account | None
) -> None:
    """Join the chat's account to `user`, asking first if that leaves something behind."""
    holder = users.get(tx, account.user_id) if account else None
    if holder and holder.id == user.id:
        post(tx, holder.id, _(SAME_USER), chat)
        return
    if holder and holder.is_owner and not user.is_owner:
        post(tx, holder.id, _(OTHER_WAY), chat)  # It could leave the bot with nobody to ask.
        return
    codes.revoke_link_codes(tx, user.id)
    if holder and _has_a_past(tx, documents, holder):
        subject = {"user": user.id, "channel": chat.channel, "id": chat.id}
        labels = _("Link"), _("Cancel")
        buttons = approve_or_deny(tx, holder.id, questions.Kind.LINK, subject, labels=labels)
        question = _(
            "This account has a history of its own. Linking it to {name} sets that history aside, "
            "with its memory and tasks. Nothing is deleted. Link them?",
            name=excerpt(user.name),
        )
        post(tx, holder.id, question, chat, buttons)
    else:
        post(tx, user.id, join(tx, user, chat.channel, chat.id), chat)


def join(tx: Transaction, user: User, channel: str, sender_id: str) -> str:
    account = users.attach(tx, user, channel, sender_id)
    account.approved, account.unreachable, account.last_used_at = True, False, tx.now
    if stranger := codes.stranger(tx, channel, sender_id):
        _withdraw_request(tx, stranger)
        tx.delete(stranger)
    if user.is_owner:
        welcome = _("You are the owner, with one conversation on all your accounts. See /help.")
        return explained(welcome, channel)
    return _(
        "Linked to {name}: this is one conversation on all your accounts.", name=excerpt(user.name)
    )


def _withdraw_request(tx: Transaction, stranger: Stranger) -> None:
    """An owner who pressed Start before sending their code must not be asked about themselves."""
    for row in outbox.of_user(tx, users.owner(tx).id):
        if stranger.code and stranger.code in row.text and row.buttons:
            outbox.remove(tx, row.id)


def _has_a_past(tx: Transaction, documents: DocumentStore, user: User) -> bool:
    for name in NAMES:
        documents.read(tx, user, name)  # An edit on disk becomes a version.
    return bool(
        history.conversation(tx, user.id).last_seq
        or inbox.waiting(tx, user.id)
        or len(versions.of_user(tx, user.id)) > len(NAMES)
        or remembered.kinds_of(tx, user.id)
        or reminders.coming(tx, user.id)
        or sources.of_user(tx, user.id)
    )
