"""The heartbeat's state and tasks in plain words, for chat and the command line."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks.task import NOTICE_MINUTES, Task
from bot.schedule.schedule import Every, Once, describe_moment, load
from bot.settings.schema import Models
from bot.text.markdown import plural, shorten
from storage.stores.heartbeats import TaskState


def status_lines(status: Mapping[str, Any], zone: ZoneInfo) -> list[str]:
    def moment(name: str) -> str:
        return describe_moment(datetime.fromisoformat(status[name]), zone)

    lines = ["Heartbeat: off"]
    if status["enabled"]:
        every = Every(timedelta(seconds=status["interval_seconds"])).describe(zone)
        lines = [f"Heartbeat: {every} and on news; next {moment('next_tick_at')}"]
    if status["last_tick_at"]:
        ticks = plural(status["total_ticks"], "tick")
        escalations = plural(status["total_escalations"], "escalation")
        last = f"{status['last_decision']}, {moment('last_tick_at')}"
        lines.append(f"Last tick: {last} ({ticks} and {escalations} so far)")
    if status["held_alerts"]:
        lines.append(f"Held for later: {plural(status['held_alerts'], 'alert')}")
    return lines + [f"Problem: {problem}" for problem in status["problems"]]


def action_lines(actions: Mapping[str, Any], zone: ZoneInfo) -> list[str]:
    lines = [
        f"{describe_moment(datetime.fromisoformat(entry['tick_at']), zone)}: "
        f"{action['type']}, {shorten(action['description'], 160)}"
        for entry in actions["entries"]
        for action in entry["actions"]
    ]
    return lines or ["The heartbeat has not had to act yet."]


def understood(task: Task, zone: ZoneInfo, state: TaskState | None = None) -> str:
    if not task.active:
        return "paused or done"
    if state and state.finished:
        return "done"
    if task.kind == "scheduled" and task.schedule:
        due = describe_moment(state.due_at, zone) if state and state.due_at else None
        schedule = load(state.schedule) if state and state.schedule else task.schedule
        if isinstance(schedule, Once):
            return f"scheduled once, {schedule.describe(zone)}"
        upcoming = f", next {due}" if due else ""
        return f"scheduled {schedule.describe(zone)}{upcoming}; each run calls the model"
    if task.rule:
        return f"a rule, free and instant: {task.rule.describe()}"
    return {
        "health": "a free check of your sources and tools",
        "events": f"a free notice {NOTICE_MINUTES} minutes before each event",
    }.get(task.kind, "the triage model judges each new item")


def lacking(task: Task, models: Models, source_kinds: Collection[str]) -> list[str]:
    """What the task needs and does not have."""
    if not task.active:
        return []
    missing = []
    if task.kind == "watch" and models.triage is None:
        missing.append("a triage model")
    if task.kind == "scheduled" and models.escalation is None:
        missing.append("a model")
    return missing + [f"a source of {kind} items" for kind in sorted(task.needs - {*source_kinds})]
