"""The first page: what needs the user today, and the buttons that deal with it."""

from dataclasses import replace

from starlette.responses import RedirectResponse, Response

from bot.chat.commands.day import finding_for
from bot.chat.commands.invocation import number
from bot.delivery.open_alerts import DONE, NOT_USEFUL, command
from bot.heartbeat import alerting
from bot.heartbeat.task_list import TaskFile
from bot.service.web.dashboard import commands, day_view
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.notices import Notice
from bot.service.web.dashboard.pages.actions import next_steps
from bot.service.web.dashboard.rendering import ROOT
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.text.markdown import plural
from storage.stores import alerts
from storage.stores.actions import UNDER_WAY, Action, State
from storage.stores.memory import items
from storage.transaction import Transaction

PAGES_WITH_BUTTONS = ("", "/actions", "/reminders")
TICKED_ALERT = "alert-"


async def show(visit: Visit, refusal: Refusal | None = None) -> Response:
    if before := visit.number("before"):  # A link to the timeline, from when that was here.
        return RedirectResponse(f"{ROOT}/heartbeat?before={before}")
    app = visit.app
    tasks = await TaskFile(app.db, app.documents, visit.user).load()
    return visit.page("day", refusal, **await app.db.read(day_view.gather, visit, tasks))


async def press(visit: Visit) -> Response:
    """Any button that chat has too. `words` were typed beside it, and `item` is its row's."""
    db, user, words = visit.app.db, visit.user, visit.text("words").replace("\r\n", "\n")
    try:
        call = await db.write(user.id, _run, visit, words)
    except Refusal as refusal:
        return await show(visit, refusal)
    ended = await commands.outcomes(db, user.id, call.started) if call.started else []
    if unprepared := [one for one in ended if one.state == State.FAILED and not one.approved_at]:
        return await show(visit, Refusal(422, unprepared[0].outcome))
    steps = [step for one in ended for step in await db.read(next_steps, visit, one)]
    notice = Notice(
        path=_way_back(visit),
        text=" ".join([_outcome(one) for one in ended] or call.said),
        buttons=[*call.buttons, *steps],
        is_bad=any(one.state in (State.FAILED, State.UNKNOWN) for one in ended),
    )
    return await visit.announce(notice)


async def acknowledge(visit: Visit) -> Response:
    """The address that release 0.1.0's Done and Not useful posted to."""
    verb = NOT_USEFUL if visit.text("feedback") == NOT_USEFUL else DONE
    if not await visit.app.db.read(alerts.in_message, visit.user.id, visit.number("id")):
        raise no_such("alert")
    return await press(replace(visit, fields={"command": command(verb, visit.number("id"))}))


async def finish_several(visit: Visit) -> Response:
    """Those that were ticked, or `all` that were open when the page was shown."""
    ticked = (name for name in visit.fields if name.startswith(TICKED_ALERT))
    named = [*(name.removeprefix(TICKED_ALERT) for name in ticked), *visit.text("all").split()]
    if not (ids := set(map(number, named))):
        return await show(visit, Refusal(422, "Tick the alerts that are done first."))

    def change(tx: Transaction) -> int:
        still_open = alerts.unanswered(tx, visit.user.id, is_held=False)
        chosen = [alert for alert in still_open if alert.id in ids]
        alerting.acknowledge(tx, chosen, DONE)
        return len(chosen)

    count = await visit.app.db.write(visit.user.id, change)
    return await visit.done(_way_back(visit), f"Done with {plural(count, 'alert')}.")


def _run(tx: Transaction, visit: Visit, words: str) -> commands.WebInvocation:
    """Commands name an alert. An item of the agenda or a loop has one only while they run."""
    user, pressed = visit.user, visit.text("command")
    if not visit.text("item"):
        return commands.run(tx, visit, pressed, words)
    if (item := items.get(tx, user.id, visit.number("item"))) is None:
        raise no_such("item")
    citing = alerts.open_citing(tx, user.id, [item.id])
    own = next((one for one, cited in citing if len(cited) == 1), None)
    alert = own or alerting.record_unsent(tx, user, finding_for(tx, user, item))
    numbered = pressed.replace(f" {day_view.NO_ALERT}", f" {alert.id}", 1)
    call = commands.run(tx, visit, numbered, words)
    if not own:
        tx.delete(alert)
    return call


def _way_back(visit: Visit) -> str:
    """To the same page of the same lists."""
    path = visit.text("back").partition("?")[0]
    return visit.text("back") if path in PAGES_WITH_BUTTONS else ""


def _outcome(action: Action) -> str:
    if action.state in UNDER_WAY:
        return "This is taking a while. Reload the page to see how it ends."
    return {
        State.PROPOSED: "Here is the preview. Nothing happens until you approve it.",
        State.FAILED: f"Not done. {action.outcome}",
        State.UNKNOWN: f"The outcome is unknown. {action.outcome}",
        State.DONE: action.outcome,
    }.get(action.state, f"That was {action.state} meanwhile.")


PAGES = (
    Page("GET", "", show),
    Page("POST", "/press", press),
    Page("POST", "/alerts/acknowledge", acknowledge),
    Page("POST", "/alerts/done", finish_several, largest_form=2**20),
)
