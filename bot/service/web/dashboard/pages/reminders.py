"""Setting and cancelling reminders."""

from starlette.responses import Response

from bot.heartbeat import reminding
from bot.schedule.words import UnclearTime, split_when
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.visit import Page, Visit, no_such
from channels.messages import Chat
from storage.stores import reminders
from storage.transaction import Transaction

LONGEST = 1000
ANYWHERE = Chat("dashboard", "")
"""It reaches nobody, so the reminder goes wherever its user can be reached when it is due."""


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    coming = await visit.app.db.read(reminders.coming, visit.user.id)
    entries = [(reminder, reminding.when(reminder, visit.user)) for reminder in coming]
    return visit.page("reminders", refusal, entries=entries)


async def add(visit: Visit) -> Response:
    db, user, words = visit.app.db, visit.user, visit.text("reminder")
    if len(words) > LONGEST:
        return await show(visit, Refusal(422, f"Write {LONGEST:,} characters at most."))
    try:
        schedule, text = split_when(words, db.clock(), user.zone)
    except UnclearTime as error:
        return await show(visit, Refusal(422, str(error)))
    if not text.strip():
        return await show(visit, Refusal(422, "Say what to remind you of, as well as when."))
    reminder = await db.write(visit.user.id, reminding.add, user, ANYWHERE, schedule, text)
    return await visit.done("/reminders", f"{reminding.announcement(reminder, user)}.")


async def cancel(visit: Visit) -> Response:
    def change(tx: Transaction) -> None:
        reminder = reminders.get(tx, visit.user.id, visit.number("id"))
        if reminder is None:
            raise no_such("reminder")
        reminding.cancel(tx, reminder)

    await visit.app.db.write(visit.user.id, change)
    return await visit.done("/reminders", "Cancelled.")


PAGES = (
    Page("GET", "/reminders", show),
    Page("POST", "/reminders/add", add),
    Page("POST", "/reminders/cancel", cancel),
)
