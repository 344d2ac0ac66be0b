"""What the models have cost this month, against the budgets."""

from calendar import monthrange
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from math import floor, log10

from starlette.responses import Response

from bot.agent.usage import usage
from bot.service.web.dashboard.visit import Page, Visit
from storage.stores import ledger

BUDGET_IN_SIGHT = 5
"""A budget more than this many times the dearest day is left off, or it would flatten the bars."""


@dataclass(frozen=True)
class Chart:
    days: list[tuple[date, float]]
    top: float
    """The amount at the chart's upper edge."""


async def show(visit: Visit) -> Response:
    app, user = visit.app, visit.user
    today = app.db.clock().astimezone(user.zone).date()
    report = await app.db.read(usage, user, app.budgets)
    spent = await app.db.read(ledger.spent, user.id, today, with_everyone=user.is_owner)
    meters = [("Today", spent.day, app.budgets.day), ("This month", spent.month, app.budgets.month)]
    if user.is_owner and app.budgets.total:
        meters.append(("Everyone, this month", spent.everyone_month, app.budgets.total))
    by_day = {entry["day"]: entry["usd"] for entry in report["by_day"]}
    chart = _chart(today, by_day, app.budgets.day)
    return visit.page("spend", report=report, meters=meters, chart=chart, today=today)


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
