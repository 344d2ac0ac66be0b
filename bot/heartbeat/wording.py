"""The heartbeat's state in plain words, for chat and the command line."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from bot.schedule.schedule import Every, describe_moment
from bot.text.i18n import N_, _, ngettext
from bot.text.markdown import shorten

DECISIONS = {
    "noop": N_("noop"),
    "failed": N_("failed"),
    "act": N_("act"),
    "escalate": N_("escalate"),
}
ACTIONS = {
    "notify": N_("notify"),
    "store_memory": N_("store_memory"),
    "escalate_to_agent": N_("escalate_to_agent"),
}


def status_lines(status: Mapping[str, Any], zone: ZoneInfo) -> list[str]:
    def moment(name: str) -> str:
        return describe_moment(datetime.fromisoformat(status[name]), zone)

    lines = [_("Heartbeat: off")]
    if status["enabled"]:
        every = Every(timedelta(seconds=status["interval_seconds"])).describe(zone)
        lines = [
            _(
                "Heartbeat: {interval} and on news; next {when}",
                interval=every,
                when=moment("next_tick_at"),
            )
        ]
    if status["last_tick_at"]:
        last = _(
            "Last tick: {decision}, {when} ({ticks} and {escalations} so far)",
            decision=_(DECISIONS.get(status["last_decision"], str(status["last_decision"]))),
            when=moment("last_tick_at"),
            ticks=ngettext("{count} tick", "{count} ticks", status["total_ticks"]),
            escalations=ngettext(
                "{count} escalation", "{count} escalations", status["total_escalations"]
            ),
        )
        lines.append(last)
    if held := status["held_alerts"]:
        lines.append(
            ngettext("Held for later: {count} alert", "Held for later: {count} alerts", held)
        )
    return lines + [_("Problem: {problem}", problem=problem) for problem in status["problems"]]


def action_lines(actions: Mapping[str, Any], zone: ZoneInfo) -> list[str]:
    lines = [
        f"{describe_moment(datetime.fromisoformat(entry['tick_at']), zone)}: "
        f"{_(ACTIONS[action['type']])}, {shorten(action['description'], 160)}"
        for entry in actions["entries"]
        for action in entry["actions"]
    ]
    return lines or [_("The heartbeat has not had to act yet.")]
