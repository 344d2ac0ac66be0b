"""What a user has spent this month, by day, purpose and model."""

from collections import defaultdict
from dataclasses import asdict, fields
from datetime import timedelta
from typing import Any

from bot.agent.events import Tally
from bot.agent.hooks import Budgets, dollars
from bot.text.markdown import plural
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
        f"Today: {dollars(today['usd'])} of {dollars(today['budget_usd'])}",
        f"This month: {dollars(month['usd'])} of {dollars(month['budget_usd'])} "
        f"({dollars(month['charged_usd'])} charged, {dollars(month['estimated_usd'])} estimated)",
    ]
    for by in ("day", "purpose", "model"):
        if entries := report[f"by_{by}"][-DAYS_SHOWN if by == "day" else 0 :]:
            lines += ["", f"By {by}:", *(_line(entry[by], entry) for entry in entries)]
    return lines


def _figures(tally: Tally) -> dict[str, Any]:
    return {name: round(n, 9) for name, n in (asdict(tally) | {"usd": tally.usd}).items()}


def _line(name: str, entry: dict[str, Any]) -> str:
    return (
        f"{name}: {dollars(entry['usd'])}, {plural(entry['calls'], 'call')}, "
        f"{entry['input_tokens']:,} tokens in ({entry['cached_tokens']:,} cached), "
        f"{entry['output_tokens']:,} out"
    )
