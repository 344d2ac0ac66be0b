"""Every change of an action's state that the user causes, each inside the caller's transaction."""

from collections.abc import Collection
from datetime import timedelta

from bot.actions.context import writable
from bot.actions.plan import Plan, Request, Stored, load
from bot.delivery.post import post
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_, _
from bot.text.markdown import escape
from channels.messages import Button, Chat
from storage.stores import actions, history, outbox
from storage.stores.actions import Action, State
from storage.stores.users import User
from storage.transaction import Transaction

PREVIEW_LASTS = timedelta(days=3)
APPROVAL_LASTS = timedelta(hours=1)
"""What could not be begun by then may no longer be wanted, so it needs a new tap."""

LATELY = timedelta(hours=1)
"""A preview as recent as this may be what the user meant to revise."""

UNDO_LASTS = timedelta(days=7)
APPROVE, INSTEAD, EDIT, CANCEL, UNDO = "approve", "instead", "edit", "cancel", "undo"
NOT_OPEN = {
    State.REPLACED: N_("That preview was replaced by a newer one, so I did nothing."),
    State.CANCELLED: N_("That was cancelled, so I did nothing."),
    State.DONE: N_("That has been done already, and I did not do it again."),
    State.FAILED: N_("That failed. To try again, use the button under my message about it."),
    State.UNKNOWN: N_("That was tried already, and I did not try it again."),
}


def chat_of(action: Action) -> Chat | None:
    if action.channel and action.chat_id:
        return Chat(action.channel, action.chat_id, action.thread)
    return None


def add(tx: Transaction, user: User, content: Stored, state: State, chat: Chat | None) -> Action:
    action = Action(
        user_id=user.id,
        state=state,
        content={},
        created_at=tx.now,
        expires_at=tx.now + PREVIEW_LASTS,
    )
    _fill(action, user, content)
    _answer_in(action, chat)
    tx.announce(actions.TOPIC)
    return tx.insert(action)


def request(tx: Transaction, user: User, wanted: Request, chat: Chat) -> None:
    """The worker prepares it, and shows its preview. A double tap asks once."""
    if all(one.content != wanted.dump() for one in actions.in_state(tx, user.id, State.REQUESTED)):
        add(tx, user, wanted, State.REQUESTED, chat)


def propose(
    tx: Transaction, user: User, action: Action, plan: Plan, siblings: Collection[int] = ()
) -> str:
    """Show the preview, and give it. `siblings` were proposed in the same turn."""
    note = ""
    for other in actions.in_state(tx, user.id, State.PROPOSED):
        if other.id == action.id:
            continue
        earlier, is_sibling = load(other.content), other.id in siblings
        is_lately = not is_sibling and other.created_at > tx.now - LATELY
        if plan.revises(earlier, is_sibling):
            note = _replace(tx, other)
        elif is_lately and type(earlier) is type(plan):
            note = note or _(
                "An earlier preview is still open: {summary}", summary=escape(other.summary)
            )
    return _show(tx, user, action, plan, note)


def buttons(action: Action, plan: Plan, verb: str) -> list[Button]:
    other = plan.alternative()
    instead = [Button(_(other.verb), action.command(INSTEAD))] if other else []
    cancel = Button(_(plan.refusal), action.command(CANCEL))
    return [Button(verb, action.command(APPROVE)), *instead, cancel]


def approve(tx: Transaction, user: User, action: Action, chat: Chat, most_sends: int) -> None:
    """The only way by which anything that reaches another person gets to run."""
    plan = _open_plan(tx, action)
    since = tx.now - timedelta(days=1)  # Not since midnight, which a change of zone would move.
    if plan.reaches_others and actions.sends_since(tx, user.id, since) >= most_sends:
        raise NotDone(
            N_(
                "I have sent {most} things for you in 24 hours, which is the limit. The preview "
                "stays open for tomorrow, and the owner can raise TIDINGS_DAY_SENDS.",
                most=most_sends,
            )
        )
    writable(tx, user, plan.source_id)
    _start(tx, action, chat)


def do_instead(tx: Transaction, user: User, action: Action, chat: Chat) -> None:
    if (other := _open_plan(tx, action).alternative()) is None:
        raise NotDone(N_("There is no such action."))
    run_at_once(tx, user, other, chat)
    action.state, action.ended_at = State.REPLACED, tx.now
    note = f"Preview {action.id} was not carried out. The user chose instead: {other.deed()}."
    history.append(tx, user.id, history.Kind.NOTE, note)


def editable_text(tx: Transaction, action: Action, plan: Plan) -> str | None:
    """None also for what may have gone through, since the edited copy would look like a first."""
    if plan.editable_text is None:
        return None
    doubtful = actions.in_state(tx, action.user_id, State.UNKNOWN)
    return None if any(one.content == action.content for one in doubtful) else plan.editable_text


def edit(tx: Transaction, user: User, action: Action, text: str) -> None:
    """The new text gets a preview of its own, which replaces this one and no other."""
    plan = _open_plan(tx, action)
    if editable_text(tx, action, plan) is None:
        raise NotDone(N_("There is no such action."))
    plan = plan.with_text(text)
    edited = add(tx, user, plan, State.PROPOSED, chat_of(action))
    preview = _show(tx, user, edited, plan, _replace(tx, action))
    heading = f"Preview {edited.id}, which is the user's own edit of Preview {action.id}:"
    history.append(tx, user.id, history.Kind.PREVIEW, f"{heading}\n{preview}")


def run_at_once(tx: Transaction, user: User, plan: Plan, chat: Chat, by: str = "") -> Action:
    assert not plan.reaches_others
    writable(tx, user, plan.source_id)
    action = add(tx, user, plan, State.PROPOSED, chat)
    _start(tx, action, chat, by)
    return action


def cancel(tx: Transaction, action: Action) -> None:
    """Also after the tap, for as long as nothing has been attempted."""
    if action.state not in actions.NOT_BEGUN:
        raise NotDone(NOT_OPEN.get(action.state, N_("It is too late: that is being done.")))
    action.state, action.ended_at = State.CANCELLED, tx.now
    history.append(
        tx, action.user_id, history.Kind.NOTE, f"The user cancelled Preview {action.id}."
    )


def undo(tx: Transaction, user: User, action: Action, chat: Chat) -> None:
    if not action.undo or action.expires_at <= tx.now:
        raise NotDone(N_("That can no longer be undone."))
    run_at_once(tx, user, load(action.undo), chat)
    action.undo = {}


def _replace(tx: Transaction, action: Action) -> str:
    """Gives the note for the preview that takes its place."""
    action.state, action.ended_at = State.REPLACED, tx.now
    outbox.withdraw(tx, action.user_id, action.command(APPROVE))
    return _("This replaces the earlier preview.")


def _show(tx: Transaction, user: User, action: Action, plan: Plan, note: str) -> str:
    action.state = State.PROPOSED
    _fill(action, user, plan)
    preview = plan.preview(tx, user)
    text = f"{preview}\n\n{note}" if note else preview
    post(tx, user.id, text, chat_of(action), buttons(action, plan, _(plan.verb)))
    return preview


def _open_plan(tx: Transaction, action: Action) -> Plan:
    if action.state != State.PROPOSED:
        raise NotDone(NOT_OPEN.get(action.state, N_("I am on it already.")))
    if action.expires_at <= tx.now:
        raise NotDone(N_("That preview has expired, so I did nothing. Please ask for it again."))
    plan: Plan = load(action.content)
    return plan


def _start(tx: Transaction, action: Action, chat: Chat, by: str = "") -> None:
    action.state, action.expires_at = State.APPROVED, tx.now + APPROVAL_LASTS
    action.approved_at = tx.now
    action.approved_by = by or ":".join(filter(None, (chat.channel, chat.id)))
    _answer_in(action, chat)
    tx.announce(actions.TOPIC)


def _fill(action: Action, user: User, content: Stored) -> None:
    action.content, action.item_id = content.dump(), content.item_id
    if isinstance(content, Plan):
        action.summary, action.reaches_others = content.summary(user), content.reaches_others


def _answer_in(action: Action, chat: Chat | None) -> None:
    if chat:
        action.channel, action.chat_id, action.thread = chat.channel, chat.id, chat.thread
