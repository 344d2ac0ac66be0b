"""Setting and cancelling reminders."""

from starlette.responses import Response

from bot.heartbeat import reminding
from bot.schedule.words import UnclearTime, split_when
from bot.service.web.dashboard.commands import ANYWHERE
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.notices import Notice
from bot.service.web.dashboard.rendering import plain_text
from bot.service.web.dashboard.visit import Page, Visit, no_such
from storage.stores import reminders
from storage.transaction import Transaction

LONGEST = 1000


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    coming = await visit.app.db.read(reminders.coming, visit.user.id)
    paging = visit.paging(len(coming))
    entries = [(reminder, reminding.when(reminder, visit.user)) for reminder in paging.of(coming)]
    return visit.page("reminders", refusal, entries=entries, paging=paging)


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
    def change(tx: Transaction) -> Notice:
        reminder = reminders.get(tx, visit.user.id, visit.number("id"))
        if reminder is None:
            raise no_such("reminder")
        if not reminding.cancel(tx, reminder):
            return Notice(
                path="/reminders", text=plain_text(reminding.too_late(reminder)), is_bad=True
            )
        undo = reminding.undo_buttons(tx, reminder) if reminder.due_at else []
        return Notice(path="/reminders", text="Cancelled.", buttons=undo)

    return await visit.announce(await visit.app.db.write(visit.user.id, change))


PAGES = (
    Page("GET", "/reminders", show),
    Page("POST", "/reminders/add", add),
    Page("POST", "/reminders/cancel", cancel),
)
