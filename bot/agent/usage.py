"""What a user has spent this month, by day, purpose and model."""

from collections import defaultdict
from dataclasses import asdict, fields
from datetime import timedelta
from typing import Any

from bot.agent.events import Tally
from bot.agent.hooks import Budgets, dollars
from bot.text.i18n import _, ngettext
from storage.stores import ledger
from storage.stores.users import User
from storage.transaction import Transaction

DAYS_SHOWN = 7


def usage(tx: Transaction, user: User, budgets: Budgets) -> dict[str, Any]:
    today = tx.now.astimezone(user.zone).date()
    first = today.replace(day=1)
    month, day = Tally(), Tally()
    groups: dict[str, defaultdict[str, Tally]] = {
        by: defaultdict(Tally) for by in ("day", "purpose", "model")
    }
    for row in ledger.since(tx, user.id, min(first, today - timedelta(DAYS_SHOWN - 1))):
        tally = Tally(**{field.name: getattr(row, field.name) for field in fields(Tally)})
        groups["day"][row.day.isoformat()] += tally
        if row.day >= first:
            groups["purpose"][row.purpose] += tally
            groups["model"][row.model] += tally
            month += tally
        if row.day >= today:
            day += tally
    return {
        "today": _figures(day) | {"budget_usd": budgets.day},
        "month": _figures(month) | {"budget_usd": budgets.month},
        **{
            f"by_{by}": [{by: name} | _figures(tally) for name, tally in group.items()]
            for by, group in groups.items()
        },
    }


def usage_lines(report: dict[str, Any]) -> list[str]:
    today, month = report["today"], report["month"]
    lines = [
        _(
            "Today: {spent} of {limit}",
            spent=dollars(today["usd"]),
            limit=dollars(today["budget_usd"]),
        ),
        _(
            "This month: {spent} of {limit} ({charged} charged, {estimated} estimated)",
            spent=dollars(month["usd"]),
            limit=dollars(month["budget_usd"]),
            charged=dollars(month["charged_usd"]),
            estimated=dollars(month["estimated_usd"]),
        ),
    ]
    headings = {"day": _("By day:"), "purpose": _("By purpose:"), "model": _("By model:")}
    for by, heading in headings.items():
        if entries := report[f"by_{by}"][-DAYS_SHOWN if by == "day" else 0 :]:
            lines += ["", heading, *(_line(entry[by], entry) for entry in entries)]
    return lines


def _figures(tally: Tally) -> dict[str, Any]:
    return {name: round(n, 9) for name, n in (asdict(tally) | {"usd": tally.usd}).items()}


def _line(name: str, entry: dict[str, Any]) -> str:
    return _(
        "{name}: {spent}, {calls}, {read:,} tokens in ({cached:,} cached), {written:,} out",
        name=name,
        spent=dollars(entry["usd"]),
        calls=ngettext("{count} call", "{count} calls", entry["calls"]),
        read=entry["input_tokens"],
        cached=entry["cached_tokens"],
        written=entry["output_tokens"],
    )
