"""The heartbeat's state in plain words, for chat and the command line."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from bot.schedule.schedule import Every, describe_moment
from bot.text.markdown import plural, shorten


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
