"""What the heartbeat decided, and why."""

from dataclasses import replace
from typing import Any

from starlette.responses import Response

from bot.heartbeat import feedback, status, task_list
from bot.service.web.dashboard.visit import Page, Visit, no_such
from bot.text.markdown import plural
from storage.stores import alerts, heartbeats, judgments, sources
from storage.stores.memory import browsing, items
from storage.transaction import Transaction

OUTCOMES = {
    "noop": "Checked. Nothing new matters.",
    "failed": "The check ran into a problem, so it may have missed something.",
}


async def show(visit: Visit) -> Response:
    return visit.page("heartbeat", **await visit.app.db.read(_gather, visit))


async def run_now(visit: Visit) -> Response:
    await visit.app.ticks.trigger(visit.user.id)
    said = await visit.app.db.read(_outcome, visit.user.id)
    return await visit.done("/heartbeat" if visit.text("back") == "/heartbeat" else "", said)


async def missed(visit: Visit) -> Response:
    def change(tx: Transaction) -> str:
        if (item := items.get(tx, visit.user.id, visit.number("id"))) is None:
            raise no_such("item")
        tasks = task_list.current(tx, visit.app.documents, visit.user)
        return feedback.missed(tx, visit.user, tasks, item)

    return await visit.done("/heartbeat", await visit.app.db.write(visit.user.id, change))


def _outcome(tx: Transaction, user_id: int) -> str:
    decision = heartbeats.of_user(tx, user_id).last_decision or ""
    said = [OUTCOMES.get(decision, "Checked.")]
    if decision == "failed":
        failing = [one.name for one in sources.of_user(tx, user_id) if one.problem]
        said.append(
            f"See Sources for what is wrong with {', '.join(failing)}."
            if failing
            else "The Heartbeat page has the cause."
        )
    if count := alerts.count_unanswered(tx, user_id, is_held=False):
        said.append(f"You have {plural(count, 'open alert')}.")
    if count := alerts.count_unanswered(tx, user_id, is_held=True):
        said.append(f"{plural(count, 'alert')} will come later.")
    return " ".join(said)


def _gather(tx: Transaction, visit: Visit) -> dict[str, Any]:
    user_id = visit.user.id
    paging = visit.paging(heartbeats.count_ticks(tx, user_id))
    if (before := visit.number("before")) and not paging.asked_for:  # As in release 0.1.0's links.
        newer = heartbeats.count_ticks(tx, user_id, since_id=before)
        paging = replace(paging, asked_for=newer // paging.size + 1)
    ticks = heartbeats.recent_ticks(tx, user_id, paging.size, offset=paging.offset)
    item_ids = {item_id for tick in ticks for item_id in (*tick.cited, *tick.passed_over)}
    return {
        "status": status.status(tx, visit.app.gate, user_id),
        "paging": paging,
        "ticks": ticks,
        "evidence": browsing.openings(tx, user_id, item_ids),
        "judged": {
            one: judgments.get(tx, user_id, one) for tick in ticks for one in tick.passed_over
        },
    }


PAGES = (
    Page("GET", "/heartbeat", show),
    Page("POST", "/run", run_now),
    Page("POST", "/alerts/missed", missed),
)
