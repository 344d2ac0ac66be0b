"""Acting on an alert's mail or invitation, and the buttons under a preview. None needs a model."""

import re
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from itertools import count, islice

from bot.actions import kinds, lifecycle, plan
from bot.actions.context import writable_source_of
from bot.actions.mail.filing import FileMail
from bot.actions.mail.replying import WriteMail
from bot.actions.mail.sending import SendMail
from bot.actions.mail.unsubscribing import AskToUnsubscribe
from bot.actions.references import item_of_alert
from bot.chat.commands.invocation import Invocation, number
from bot.chat.commands.tasks import add_expectation
from bot.heartbeat.task_changes import NotChanged, TaskEditor
from bot.memory.documents import marks
from bot.schedule.schedule import describe_moment
from bot.sources.readers.mail_facts import bare_subject
from bot.sources.writing.connection import NotDone
from bot.sources.writing.mailbox import ARCHIVE
from bot.text.deferred import translated
from bot.text.i18n import N_, _, spelt
from bot.text.markdown import escape
from storage.stores import actions, inbox, mails
from storage.stores.actions import Action, State
from storage.stores.mails import EMAIL
from storage.stores.memory.items import StoredItem

RECORDS_SHOWN = 15
WORKING_DAYS_TO_ANSWER = 3
PLAIN_NUDGE = "Hello,\n\nI am following up on my last mail. Could you let me know?\n\nThank you."
STATES: dict[str, str] = {
    State.APPROVED: N_("approved"),
    State.ATTEMPTED: N_("attempted"),
    State.PERFORMED: N_("performed"),
    State.DONE: N_("done"),
    State.FAILED: N_("failed"),
    State.UNKNOWN: N_("unknown"),
    State.CANCELLED: N_("cancelled"),
}

Handler = Callable[[Invocation], str | None]


def explaining(handler: Handler) -> Handler:
    @wraps(handler)
    def run(call: Invocation) -> str | None:
        try:
            return handler(call)
        except NotDone as error:
            return call.refuse(escape(translated(error)))

    return run


@explaining
def reply(call: Invocation) -> str | None:
    return _reply(call, to_all=False)


@explaining
def reply_all(call: Invocation) -> str | None:
    return _reply(call, to_all=True)


@explaining
def archive(call: Invocation) -> None:
    named = call.argument.replace(",", " ").split() or [""]
    found = [_mail(call, "/archive 7", which)[0] for which in named]
    filing = FileMail.of(call.tx, call.user, [*{mail.id: mail for mail in found}.values()], ARCHIVE)
    lifecycle.run_at_once(call.tx, call.user, filing, call.chat)
    call.settled = True


@explaining
def unsubscribe(call: Invocation) -> None:
    mail, rest = _mail(call, "/unsubscribe 7", call.argument)
    if rest:
        raise NotDone(N_("Give one number at a time, as in: /unsubscribe 7"))
    lifecycle.request(call.tx, call.user, AskToUnsubscribe(item_id=mail.id), call.chat)


@explaining
def button(call: Invocation) -> str | None:
    tx, user = call.tx, call.user
    *words, text = [*call.argument.split(maxsplit=3), "", "", "", ""][:4]
    verb, which, seal = map(str.lower, words)
    action = actions.get(tx, user.id, number(which) or 0)
    if action is None or (action.content and seal not in ("", action.seal)):
        return call.refuse(_("There is no such action."))
    # A preview that the cap or a read-only source holds back keeps its buttons.
    call.settled = action.state != State.PROPOSED
    match verb:
        case lifecycle.APPROVE:
            lifecycle.approve(tx, user, action, call.chat, call.services.settings.day_sends)
        case lifecycle.INSTEAD:
            lifecycle.do_instead(tx, user, action, call.chat)
        case lifecycle.EDIT:
            lifecycle.edit(tx, user, action, text)
        case lifecycle.UNDO:
            lifecycle.undo(tx, user, action, call.chat)
        case lifecycle.CANCEL:
            lifecycle.cancel(tx, action)
            call.say(_("Cancelled. Nothing was sent or changed."))
        case kinds.SCHEDULE if action.item_id:
            wish = f"Put what I agreed in my reply to mail {action.item_id} in my calendar."
            call.enqueue(inbox.Kind.TEXT, wish)
        case kinds.EXPECT if action.state == State.DONE and action.content:
            return _expect_reply(call, action)
        case _:
            return call.refuse(_("There is no such action."))
    call.settled = True
    return None


def record(call: Invocation) -> str:
    lines = [
        "- "
        + _(
            "{action}: **{state}**. Approved by {who}, {when}",
            action=escape(one.summary),
            state=_(STATES.get(one.state, one.state)),
            who=escape(one.approved_by or ""),
            when=escape(describe_moment(one.approved_at, call.user.zone)),
        )
        for one in actions.latest_approved(call.tx, call.user.id, RECORDS_SHOWN)
        if one.approved_at
    ]
    return "\n".join(lines) or _("I have done nothing in your name yet.")


def alert_item(call: Invocation, example: str, argument: str) -> tuple[StoredItem, str]:
    """The mail or event of the alert that the command names, and the rest of the argument."""
    which, rest = [*argument.split(maxsplit=1), "", ""][:2]
    if (alert := number(which)) is None:
        raise NotDone(
            N_(
                "Give the number that stands under the alert, as in: {example}",
                example=spelt(example),
            )
        )
    item = item_of_alert(call.tx, call.user.id, alert)
    writable_source_of(call.tx, call.user, item.id)
    return item, rest


def _expect_reply(call: Invocation, action: Action) -> str:
    if not isinstance(sent := plan.load(action.content), SendMail):
        return call.refuse(_("There is no such action."))
    tx, user = call.tx, call.user
    day = tx.now.astimezone(user.zone).date()
    working_days = (one for one in (day + timedelta(n) for n in count(1)) if one.weekday() < 5)
    deadline = next(islice(working_days, WORKING_DAYS_TO_ANSWER - 1, None))
    # What a filter cannot quote is left out, and the words before it still find the subject.
    subject = re.split(r'["“”„`*\\<\[]', bare_subject(sent.letter.subject))[0][:60].strip()
    terms = [f"from:{person.address}" for person in sent.letter.to[:5]]
    terms += [f'subject:"{subject}"'] if subject else []
    call.settled = False  # The message has other buttons.
    try:
        editor = TaskEditor(tx, call.services.documents, user)
        answer = add_expectation(call, editor, " ".join(terms), f"by {deadline}")
    except NotChanged as error:
        return escape(translated(error))
    marks.mark(tx, user.id, editor.change.added)  # The subject may be someone else's words.
    for state in editor.tasks.states.values():
        if state.since == tx.now and action.approved_at and state.kind == "expectation":
            state.since = action.approved_at  # The answer may have been quicker than the tap.
    return answer


def _mail(call: Invocation, example: str, argument: str) -> tuple[StoredItem, str]:
    item, rest = alert_item(call, example, argument)
    if item.source_kind != EMAIL:
        raise NotDone(N_("That alert is not about a mail."))
    return item, rest


def _reply(call: Invocation, *, to_all: bool) -> str | None:
    tx, user = call.tx, call.user
    mail, text = _mail(call, "/reply 7 Tuesday works.", call.argument)
    if not text and (draft := actions.suggested_for(tx, user.id, mail.id)):
        text, draft.state = draft.content["body"], State.REPLACED
    if not text and call.services.settings.models.main is None and _is_own(call, mail):
        text = PLAIN_NUDGE
    if not text and call.services.settings.models.main is None:
        return call.refuse(
            _("Add your text, as in `/reply {number} Tuesday works.`", number=number(call.argument))
        )
    wanted = WriteMail(item_id=mail.id, body=text or None, to_all=to_all)
    lifecycle.request(tx, user, wanted, call.chat)
    return None if text else _("Writing a draft…")


def _is_own(call: Invocation, item: StoredItem) -> bool:
    mail = mails.get(call.tx, call.user.id, item.id)
    return bool(mail and mail.sent)
