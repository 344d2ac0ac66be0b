"""/remind, /reminders, and a reminder's buttons."""

from bot.chat.commands.invocation import Invocation, number
from bot.heartbeat import reminding
from bot.schedule.schedule import Once
from bot.schedule.words import UnclearTime, parse_moment, split_when
from bot.text.deferred import translated
from bot.text.i18n import N_, _
from bot.text.markdown import escape, excerpt
from storage.stores import reminders as stored

HOW_TO_REMIND = N_(
    "Say when and what. For instance: `/remind in 20 min call Sam`, `/remind tomorrow 9am rent` "
    "or `/remind every weekday at 8 stand-up`"
)


def remind(call: Invocation) -> str:
    try:
        schedule, text = split_when(call.argument, call.tx.now, call.user.zone)
    except UnclearTime as error:
        return escape(translated(error)) if call.argument else _(HOW_TO_REMIND)
    if not text.strip():
        return _(HOW_TO_REMIND)
    return reminding.confirmation(
        reminding.add(call.tx, call.user, call.chat, schedule, text), call.user
    )


def reminders(call: Invocation) -> str:
    if not call.argument:
        return _list(call)
    tx, (verb, which, when) = call.tx, [*call.argument.split(maxsplit=2), "", ""][:3]
    reminder, verb = stored.get(tx, call.user.id, number(which) or 0), verb.lower()
    if reminder is None or verb not in ("cancel", "done", "snooze") or (when and verb != "snooze"):
        return _("There is no such reminder. Say `/reminders cancel` and a number from /reminders.")
    call.settled = True
    if verb == "snooze":
        try:
            until = (
                parse_moment(when, tx.now, call.user.zone) if when else tx.now + reminding.SNOOZE
            )
        except UnclearTime as error:
            return escape(translated(error))
        again = reminding.add(tx, call.user, call.chat, Once(until), reminder.text)
        return _("Snoozed until {when}.", when=escape(reminding.when(again, call.user)))
    text = excerpt(reminder.text)
    if verb == "cancel":
        is_cancelled = reminding.cancel(tx, reminder)
        return _("Cancelled: {text}", text=text) if is_cancelled else reminding.too_late(reminder)
    if reminder.due_at is None and not reminding.cancel(tx, reminder):
        tx.delete(reminder)
    return _("Done: {text}", text=text)


def _list(call: Invocation) -> str:
    coming = stored.coming(call.tx, call.user.id)
    if not coming:
        return _("You have no reminders. Set one with /remind.")
    entries = [
        f"**{r.id}.** {excerpt(r.text)}\n↳ {escape(reminding.when(r, call.user))}" for r in coming
    ]
    return "\n".join(
        [*entries, "", _("Cancel one with `/reminders cancel {number}`.", number=coming[0].id)]
    )
