"""What the heartbeat decided and why, and the alerts that wait for an answer."""

from typing import Any

from starlette.responses import Response

from bot.delivery.open_alerts import DONE, NOT_USEFUL
from bot.heartbeat import alerting, feedback, status, task_list
from bot.heartbeat.record import DECISIONS
from bot.service.web.dashboard.visit import Page, Visit, no_such
from storage.stores import alerts, heartbeats, judgments
from storage.stores.memory import browsing, items
from storage.transaction import Transaction

TICKS_SHOWN = 20
ALERTS_SHOWN = 20
OUTCOMES = {
    "noop": "Checked. Nothing needs you.",
    "failed": "The check ran into a problem.",
}


async def show(visit: Visit) -> Response:
    return visit.page("heartbeat", **await visit.app.db.read(_gather, visit))


async def run_now(visit: Visit) -> Response:
    await visit.app.ticks.trigger(visit.user.id)
    heartbeat = await visit.app.db.read(heartbeats.of_user, visit.user.id)
    outcome = OUTCOMES.get(heartbeat.last_decision or "", "Checked. The timeline has what it did.")
    return await visit.done("", outcome)


async def acknowledge(visit: Visit) -> Response:
    useful = visit.text("feedback") != NOT_USEFUL

    def change(tx: Transaction) -> None:
        # Only this one, and not the rest of a digest that it may have opened.
        number = visit.number("id")
        chosen = [a for a in alerts.in_message(tx, visit.user.id, number) if a.id == number]
        if not chosen:
            raise no_such("alert")
        alerting.acknowledge(tx, chosen, DONE if useful else NOT_USEFUL)

    await visit.app.db.write(visit.user.id, change)
    return await visit.done("", "Done." if useful else "Noted: the triage model will hear of it.")


async def missed(visit: Visit) -> Response:
    def change(tx: Transaction) -> str:
        if (item := items.get(tx, visit.user.id, visit.number("id"))) is None:
            raise no_such("item")
        tasks = task_list.current(tx, visit.app.documents, visit.user)
        return feedback.missed(tx, visit.user, tasks, item)

    return await visit.done("", await visit.app.db.write(visit.user.id, change))


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    user_id, before = visit.user.id, visit.number("before") or None
    found = heartbeats.recent_ticks(tx, user_id, TICKS_SHOWN + 1, DECISIONS, before)
    ticks = found[:TICKS_SHOWN]
    item_ids = {item_id for tick in ticks for item_id in (*tick.cited, *tick.passed_over)}
    waiting, total = alerts.unanswered(tx, user_id, ALERTS_SHOWN)
    return {
        "status": status.status(tx, visit.app.gate, user_id),
        "alerts": waiting,
        "alert_count": total,
        "ticks": ticks,
        "evidence": browsing.openings(tx, user_id, item_ids),
        "judged": {
            one: judgments.get(tx, user_id, one) for tick in ticks for one in tick.passed_over
        },
        "older": ticks[-1].id if len(found) > len(ticks) else None,
    }


PAGES = (
    Page("GET", "", show),
    Page("POST", "/run", run_now),
    Page("POST", "/alerts/acknowledge", acknowledge),
    Page("POST", "/alerts/missed", missed),
)
