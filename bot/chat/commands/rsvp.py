"""Answering an alert's invitation, with no model."""

from datetime import date

from bot.actions import lifecycle
from bot.actions.calendar.answering import ANSWERS, AnswerInvitation
from bot.actions.calendar.removing import FollowCancellation
from bot.chat.commands.actions import alert_item, explaining
from bot.chat.commands.invocation import Invocation
from bot.text.i18n import N_, _

USAGE = N_(
    "Say yes, no or maybe, as in `/rsvp 7 yes`. For one occurrence of a series, add its date: "
    "`/rsvp 7 no 2030-01-31`."
)


@explaining
def rsvp(call: Invocation) -> str | None:
    item, rest = alert_item(call, "/rsvp 7 yes", call.argument)
    word, _space, day = rest.lower().partition(" ")
    if word == "remove":
        lifecycle.request(call.tx, call.user, FollowCancellation(item_id=item.id), call.chat)
        return None
    word = {"accept": "yes", "decline": "no", "tentative": "maybe"}.get(word, word)
    try:
        answer, occurrence = ANSWERS[word], date.fromisoformat(day.strip()) if day else None
    except (KeyError, ValueError):
        return _(USAGE)
    wanted = AnswerInvitation(item_id=item.id, answer=answer, occurrence=occurrence or "all")
    lifecycle.request(call.tx, call.user, wanted, call.chat)
    return None
