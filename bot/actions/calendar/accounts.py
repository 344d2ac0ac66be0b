"""Finding the calendar that has an event, or that is to get one."""

from datetime import date
from typing import Literal

from bot.actions import abilities
from bot.actions.context import ActionContext, writable_source_of
from bot.sources.writing.calendars.account import writer_for
from bot.sources.writing.calendars.protocol import CalendarWriter, Entry, certainly_not_done
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_
from storage.stores import own_addresses
from storage.stores.memory import items
from storage.stores.sources import Source

Scope = date | Literal["all"] | None
"""One occurrence by its day, the whole series, or not said."""

WHICH = (
    "It repeats. Ask the user whether they mean one occurrence or all of them, unless they have "
    'said so, and give its date or "all" as the occurrence.'
)


async def writer(context: ActionContext, source_id: int) -> CalendarWriter:
    own = await context.db.read(own_addresses.of_user, context.user.id)
    return writer_for(await context.connect(source_id), context.user.zone, own)


async def writable_sources(context: ActionContext) -> list[Source]:
    return await context.db.read(abilities.writable_calendars, context.user.id)


async def event_of(context: ActionContext, item_id: int, scope: Scope) -> tuple[Source, Entry]:
    """As its server has it now."""
    item = await context.db.read(items.get, context.user.id, item_id)
    if item is None or item.source_kind != abilities.CALENDAR:
        raise NotDone("That is not an event. The calendar tool gives the numbers of events.")
    source = await context.db.read(writable_source_of, context.user, item_id)
    day = scope if isinstance(scope, date) else None
    with certainly_not_done():
        entry = await (await writer(context, source.id)).find(item.ref, day)
    if entry is None:
        if day:
            raise NotDone(N_("I cannot find that event in its calendar on {day}.", day=day))
        raise NotDone(N_("I cannot find that event in its calendar."))
    if entry.is_series and scope is None:
        raise NotDone(WHICH)
    return source, entry


async def place_for(context: ActionContext, new: Entry, name: str) -> tuple[Source, Entry]:
    """`name` is a source's or a calendar's. Without one, the first source's main calendar."""
    sources = await writable_sources(context)
    named = [source for source in sources if source.name == name]
    for source in named or sources:
        if placed := await (await writer(context, source.id)).place(new, "" if named else name):
            return source, placed
    raise NotDone(N_("There is no such calendar that I may write to."))
