"""Setting, describing and firing reminders."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from bot.delivery.audience import speaking_in
from bot.delivery.post import post
from bot.delivery.questions import undo
from bot.delivery.routing import Router
from bot.schedule.phrases import find_phrases
from bot.schedule.resolve import resolve
from bot.schedule.schedule import Cron, Once, Schedule, describe_moment, dump, in_new_zone, load
from bot.schedule.when import Clock, When
from bot.schedule.words import UnclearTime, read_when, split_when
from bot.text.i18n import N_, _
from bot.text.markdown import escape, excerpt
from bot.text.storable import storable
from channels.messages import Button, Chat
from storage.database import Database
from storage.stores import history, outbox, questions, reminders, users
from storage.stores.reminders import Reminder
from storage.stores.users import User
from storage.transaction import Transaction

LATE_AFTER = timedelta(minutes=1)
SNOOZE = timedelta(minutes=10)


def add(tx: Transaction, user: User, chat: Chat, schedule: Schedule, text: str) -> Reminder:
    reminder = Reminder(
        user_id=user.id,
        text=storable(text),
        schedule=dump(schedule),
        due_at=schedule.next_after(tx.now, user.zone),
        channel=chat.channel,
        chat_id=chat.id,
        thread=chat.thread,
    )
    return tx.insert(reminder)


def cancel(tx: Transaction, reminder: Reminder) -> bool:
    """Also takes back its messages that still wait to go out. False if it is too late for that."""
    was_waiting = outbox.withdraw(tx, reminder.user_id, _done_command(reminder))
    if reminder.due_at is None and not was_waiting:
        return False  # The row stays for its Snooze button.
    tx.delete(reminder)
    return True


def too_late(reminder: Reminder) -> str:
    return _(
        "That reminder has gone off already, so there was nothing to cancel: {text}",
        text=excerpt(reminder.text),
    )


def undo_buttons(tx: Transaction, reminder: Reminder) -> list[Button]:
    """They bring it back once it is cancelled."""
    kept = reminder.model_dump(mode="json", exclude={"id", "user_id", "fired_at"})
    return undo(tx, reminder.user_id, questions.Kind.UNDO_REMINDER, {"cancelled": kept})


def cancel_with_undo(tx: Transaction, user: User, reminder: Reminder, chat: Chat | None) -> None:
    text = _(
        "Cancelled the reminder: {text} ({when})",
        text=escape(reminder.text),
        when=escape(when(reminder, user)),
    )
    post(tx, user.id, text, chat, undo_buttons(tx, reminder))
    cancel(tx, reminder)


def restore(tx: Transaction, user: User, cancelled: Mapping[str, Any]) -> None:
    tx.insert(Reminder.model_validate({**cancelled, "user_id": user.id}))


def change(tx: Transaction, user: User, reminder: Reminder, words: str) -> None:
    """To a new time, new words or both. Raises `UnclearTime`."""
    try:
        schedule = _moved(tx, user, reminder, read_when(words))
    except UnclearTime:
        if not (words.strip() and any(find_phrases(words))):
            reminder.text = storable(words.strip()) or reminder.text
            return
        schedule, text = split_when(words, tx.now, user.zone)
        reminder.text = storable(text) or reminder.text
    if (due_at := schedule.next_after(tx.now, user.zone)) is None:
        raise UnclearTime(
            N_("{when} has passed. Give a later time.", when=schedule.describe(user.zone))
        )
    reminder.schedule, reminder.due_at, reminder.paused = dump(schedule), due_at, False


def _moved(tx: Transaction, user: User, reminder: Reminder, when: When) -> Schedule:
    """An hour alone keeps the day or the repeat, and a day alone keeps the hour."""
    old = load(reminder.schedule)
    at = (reminder.due_at or tx.now).astimezone(user.zone)
    if when.names_day and not (when.names_time or when.keeps_time or when.interval):
        when = replace(when, clocks=(Clock(at.hour, at.minute),))
    if when.names_day or when.recurring or when.delay:
        return resolve(when, tx.now, user.zone)
    that_day = resolve(
        replace(when, days=(at.day,), month=at.month, year=at.year), tx.now, user.zone
    )
    if isinstance(old, Once):
        return that_day
    if isinstance(old, Cron) and old.has_time_of_day and isinstance(that_day, Once):
        hour = that_day.at.astimezone(user.zone)
        return Cron(f"{hour.minute} {hour.hour} {old.expression.split(maxsplit=2)[2]}")
    raise ValueError("Give the whole repeat, such as “every other Friday at 10:30”.")


def set_paused(tx: Transaction, user: User, reminder: Reminder, paused: bool) -> None:
    """A repeat goes on from now. A one-off whose time has gone meanwhile comes at once."""
    reminder.paused = paused
    if not paused and reminder.due_at and reminder.due_at < tx.now:
        reminder.due_at = load(reminder.schedule).next_after(tx.now, user.zone) or reminder.due_at


def twin(tx: Transaction, user: User, schedule: Schedule, text: str) -> Reminder | None:
    """One that is set already, give or take the moments that asking twice takes."""
    due_at = schedule.next_after(tx.now, user.zone)
    for other in reminders.coming(tx, user.id):
        near = due_at and other.due_at and abs(other.due_at - due_at) < timedelta(minutes=1)
        alike = isinstance(schedule, Once) or other.schedule == dump(schedule)
        if near and alike and not other.paused and other.text == text:
            return other
    return None


def when(reminder: Reminder, user: User) -> str:
    schedule = load(reminder.schedule)
    if reminder.paused:
        return _("paused ({schedule})", schedule=schedule.describe(user.zone))
    if isinstance(schedule, Once) or reminder.due_at is None:
        return schedule.describe(user.zone)
    return _(
        "{schedule}, next {when}",
        schedule=schedule.describe(user.zone),
        when=describe_moment(reminder.due_at, user.zone),
    )


def announcement(reminder: Reminder, user: User) -> str:
    words = when(reminder, user)
    # An unusual cron line is worded with a preposition of its own.
    return (
        _("Reminder set {when}", when=words)
        if words.startswith("at ")
        else _("Reminder set for {when}", when=words)
    )


def confirmation(reminder: Reminder, user: User) -> str:
    said = _(
        "{announcement}: {text}",
        announcement=escape(announcement(reminder, user)),
        text=escape(reminder.text),
    )
    hint = _("Set your time zone with /timezone if it is not UTC.")
    return said if user.timezone else f"{said}\n{hint}"


def follow_timezone(tx: Transaction, user: User) -> None:
    for reminder in reminders.coming(tx, user.id):
        if reminder.due_at:
            reminder.due_at = in_new_zone(reminder.schedule, reminder.due_at, tx.now, user.zone)


async def fire_due(db: Database, router: Router) -> None:
    user_ids = {reminder.user_id for reminder in await db.read(reminders.due)}
    await asyncio.gather(*(db.write(user_id, _fire_due, router, user_id) for user_id in user_ids))


def _fire_due(tx: Transaction, router: Router, user_id: int) -> None:
    """Queueing the message and moving the due time commit together, so a kill loses nothing."""
    for reminder in reminders.due(tx, user_id):
        user, due_at = users.get(tx, reminder.user_id), reminder.due_at or tx.now
        chat = Chat(reminder.channel, reminder.chat_id, reminder.thread)
        with speaking_in(chat, user):
            text = f"⏰ {escape(reminder.text)}"
            if tx.now - due_at > LATE_AFTER:
                text += "\n" + _(
                    "(late: it was due {when})", when=describe_moment(due_at, user.zone)
                )
            buttons = [
                Button(_("Done"), _done_command(reminder)),
                Button(_("Snooze"), f"/reminders snooze {reminder.id}"),
            ]
        post(tx, user.id, text, chat if router.reaches(tx, user.id, chat) else None, buttons)
        note = f"A reminder went out to the user, and needs no action from you: {reminder.text}"
        history.append(tx, user.id, history.Kind.NOTE, note)

        schedule = load(reminder.schedule)
        # From the due time, so that an interval does not drift. Missed ones are not made up.
        following = schedule.next_after(due_at, user.zone)
        if following and following <= tx.now:
            following = schedule.next_after(tx.now, user.zone)
        reminder.due_at, reminder.fired_at = following, tx.now


def _done_command(reminder: Reminder) -> str:
    return f"/reminders done {reminder.id}"
