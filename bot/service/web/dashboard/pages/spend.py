"""What the models have cost this month, against the budgets."""

from calendar import monthrange
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from math import floor, log10
from typing import Any

from starlette.responses import Response

from bot.agent.usage import usage
from bot.service.web.dashboard.visit import Page, Visit
from storage.stores import ledger
from storage.transaction import Transaction

BUDGET_IN_SIGHT = 5
"""A budget more than this many times the dearest day is left off, or it would flatten the bars."""

CENTS_FROM = 0.1
"""With any amount below this, every amount on the page has four decimals."""


@dataclass(frozen=True)
class Chart:
    days: list[tuple[date, float]]
    top: float
    """The amount at the chart's upper edge."""


async def show(visit: Visit) -> Response:
    app, user, budgets = visit.app, visit.user, visit.app.budgets
    today = app.db.clock().astimezone(user.zone).date()

    def read(tx: Transaction) -> tuple[dict[str, Any], ledger.Spent]:
        spent = ledger.spent(tx, user.id, today, with_everyone=user.is_owner)
        return usage(tx, user, budgets), spent

    report, spent = await app.db.read(read)
    # For chat, the report goes a week back, which may be into last month.
    report["by_day"] = [one for one in report["by_day"] if one["day"] >= f"{today:%Y-%m}"]
    month, tables = report["month"], {by: report[f"by_{by}"] for by in ("day", "purpose", "model")}
    is_fine = any(0 < row["usd"] < CENTS_FROM for rows in tables.values() for row in rows)
    places = 4 if is_fine else 2
    for rows in tables.values():
        _round_to_total(rows, month["usd"], places)
    by_day = {row["day"]: row["usd"] for row in tables["day"]}
    day = sum(usd for day, usd in by_day.items() if day >= today.isoformat())
    meters = [("Today", day, budgets.day), ("This month", month["usd"], budgets.month)]
    if user.is_owner and budgets.total:
        meters.append(("Everyone, this month", round(spent.everyone_month, 9), budgets.total))
    return visit.page(
        "spend",
        month=month,
        tables=tables,
        meters=meters,
        money=lambda usd: f"${usd:,.{places}f}",
        budget=budgets.day,
        chart=_chart(today, by_day, budgets.day),
        today=today,
    )


def _round_to_total(rows: Sequence[dict[str, Any]], total: float, places: int) -> None:
    """Round each row down or up, so that together they make the rounded total."""
    scale = 10**places
    exact = [round(row["usd"] * scale, 5) for row in rows]
    short = round(round(total, places) * scale) - sum(map(floor, exact))
    by_remainder = sorted(range(len(rows)), key=lambda n: exact[n] % 1, reverse=True)
    for rank, n in enumerate(by_remainder):
        rows[n]["usd"] = (floor(exact[n]) + (rank < short)) / scale


def _chart(today: date, by_day: Mapping[str, float], budget: float) -> Chart:
    month = (today.replace(day=n + 1) for n in range(monthrange(today.year, today.month)[1]))
    days = [(day, by_day.get(day.isoformat(), 0)) for day in month]
    dearest = max(usd for _, usd in days)
    in_sight = not dearest or budget <= dearest * BUDGET_IN_SIGHT
    return Chart(days, _round_up(max(dearest, budget) if in_sight else dearest))


def _round_up(usd: float) -> float:
    """To an amount whose half is round as well."""
    unit = 10.0 ** floor(log10(usd))
    return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10, 20) if unit * step >= usd)


PAGES = (Page("GET", "/spend", show),)
