"""The answers to our questions, which buttons send: /approve, /deny and /undo with a number."""

import json
from collections.abc import Mapping
from functools import reduce

from bot.chat import access, groups
from bot.chat.commands.invocation import Invocation, number
from bot.conversation.approvals import WHOLE_SITE, site_asked_for
from bot.conversation.memory_edits import confirm_removal
from bot.heartbeat import reminding
from bot.heartbeat.task_changes import TaskEditor
from bot.memory.documents import lines
from bot.memory.documents.store import HEARTBEAT
from bot.text.i18n import N_, _, ngettext
from bot.text.markdown import escape, excerpt
from storage.stores import history, inbox, reminders, sites, users
from storage.stores.questions import Kind, Question

UNDOING = (Kind.UNDO_LINES, Kind.UNDO_REMINDER)
GONE = N_("That is not open to you: it has expired, was answered, or was asked of someone else.")
DEALT_WITH = N_("That request has been dealt with already, so nothing was changed.")
WHICH = N_("Which one? Add the number shown under the question, or press its button.")


def approve(call: Invocation) -> str | None:
    whole_site = call.argument.endswith(WHOLE_SITE)
    call.argument = call.argument.removesuffix(WHOLE_SITE)
    question = _take(call, undoing=False)
    if question is None:
        return call.refuse(_(GONE) if call.argument else _(WHICH))
    tx, subject = call.tx, question.subject
    match question.kind:
        case Kind.TOOL:
            call.enqueue(inbox.Kind.APPROVAL, json.dumps(subject))
            if whole_site and (site := site_asked_for(**subject)):
                sites.allow(tx, call.user.id, site)
                return _(
                    "From now on I read `{site}` without asking. /sites takes that back.", site=site
                )
        case Kind.FORGET:
            call.enqueue(inbox.Kind.FORGET, subject["text"])
        case Kind.LINK:
            user = users.get(tx, subject["user"])
            return access.join(tx, user, subject["channel"], subject["id"])
        case Kind.EROSION:
            count = confirm_removal(
                tx, call.services.documents, call.user, subject["compaction"], subject["removed"]
            )
            return ngettext(
                "Removed {count} line. /undo brings them back.",
                "Removed {count} lines. /undo brings them back.",
                count,
            )
        case Kind.GROUP:
            return _("Nothing was changed.")
        case Kind.PAIRING:
            stranger = access.waiting_with(tx, subject["code"])
            if stranger is None:
                return _(DEALT_WITH)
            user = access.let_in(tx, call.services.documents, stranger)
            return _("Let in as {name}.", name=excerpt(user.name))
    return None


def deny(call: Invocation) -> str:
    question = _take(call, undoing=False)
    if question is None:
        return call.refuse(_(GONE) if call.argument else _(WHICH))
    if question.kind == Kind.TOOL:
        note = f"The user refused the pending {question.subject['name']} call. It did not run."
        history.append(call.tx, call.user.id, history.Kind.NOTE, note)
        return _("I will not run it.")
    if question.kind == Kind.PAIRING:
        return escape(_turn_down(call, question.subject))
    if question.kind == Kind.GROUP:
        return groups.shut_out(call.tx, call.admission, question.subject["user"])
    return _("Nothing was changed.")


def undo_receipt(call: Invocation) -> str:
    """Take back that one change, whatever has happened since."""
    question = _take(call, undoing=True)
    if question is None:
        return call.refuse(_(GONE))
    tx, subject = call.tx, question.subject
    if question.kind == Kind.UNDO_REMINDER:
        if "cancelled" in subject:
            reminding.restore(tx, call.user, subject["cancelled"])
        reminder = reminders.get(tx, call.user.id, subject.get("id", 0))
        if reminder and not reminding.cancel(tx, reminder):
            return reminding.too_late(reminder)
    elif subject["document"] == HEARTBEAT:
        TaskEditor(tx, call.services.documents, call.user).undo(
            subject["added"], subject["removed"]
        )
    else:

        def revert(text: str) -> str:
            return reduce(
                lines.with_line, subject["removed"], lines.without(text, subject["added"])
            )

        call.services.documents.change(tx, call.user, subject["document"], revert, "undo")
    history.append(tx, call.user.id, history.Kind.NOTE, "The user undid a change that you made.")
    return _("Undone.")


def _turn_down(call: Invocation, request: Mapping[str, str]) -> str:
    if stranger := access.waiting_with(call.tx, request["code"]):
        return access.turn_down(call.tx, call.admission, stranger)
    if "id" in request:
        return access.standing(call.tx, call.admission, request["channel"], request["id"])
    return _(DEALT_WITH)  # Release 0.1.0 stored only the code.


def _take(call: Invocation, *, undoing: bool) -> Question | None:
    """Use up the question, if it is this user's to answer."""
    question = call.tx.get(Question, number(call.argument) or 0)
    if not question or question.user_id != call.user.id or (question.kind in UNDOING) != undoing:
        return None
    if question.member not in (None, call.chat.member):
        return None
    if question.kind in (Kind.LINK, Kind.PAIRING, Kind.GROUP):
        call.tx.require(None)  # The answer changes someone else's account.
    call.tx.delete(question)
    call.settled = True
    return question if question.expires_at > call.tx.now else None
