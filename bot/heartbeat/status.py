"""What chat, the command line and HTTP all report about a heartbeat."""

from datetime import datetime
from typing import Any

from bot.heartbeat.conditions import SOURCE
from bot.heartbeat.gate import Gate
from bot.text.deferred import translated
from storage.stores import alerts, heartbeats, sources
from storage.stores.heartbeats import Tick
from storage.transaction import Transaction


def status(tx: Transaction, gate: Gate, user_id: int) -> dict[str, Any]:
    heartbeat = heartbeats.of_user(tx, user_id)
    problems = [
        f"{s.name}: {translated(s.problem)}" for s in sources.of_user(tx, user_id) if s.problem
    ]
    for condition in alerts.conditions(tx, user_id):
        if condition.problem and not condition.key.startswith(SOURCE):
            problems.append(f"{condition.name}: {translated(condition.problem)}")
    return {
        "enabled": gate.interval is not None,
        "interval_seconds": int(gate.interval.total_seconds()) if gate.interval else None,
        "last_tick_at": _iso(heartbeat.last_tick_at),
        "last_decision": heartbeat.last_decision,
        "next_tick_at": _iso(gate.next_tick(heartbeat)),
        "total_ticks": heartbeat.total_ticks,
        "total_escalations": heartbeat.total_escalations,
        "held_alerts": len(alerts.held(tx, user_id)),
        "problems": problems,
    }


def actions(tx: Transaction, user_id: int, limit: int) -> dict[str, Any]:
    entries = [
        {"tick_at": _iso(tick.tick_at), "decision": tick.decision, "actions": _public(tick)}
        for tick in heartbeats.recent_ticks(tx, user_id, limit, ("act", "escalate"))
    ]
    return {"count": len(entries), "entries": entries}


def _public(tick: Tick) -> list[dict[str, Any]]:
    """Programs read this form, so what we keep for ourselves stays out of it."""
    return [{k: v for k, v in action.items() if k != "task_id"} for action in tick.actions]


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z") if moment else None
