"""Stop hooks: the checks that run before every model call."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bot.text.i18n import N_, _

BACKGROUND_SHARE = 0.5
MOST_REPEATS = 3


@dataclass(frozen=True)
class Progress:
    """Where a piece of work stands, just before a model call. Amounts are in USD."""

    user_name: str
    purpose: str
    model: str
    free: bool
    """The model about to be called costs nothing."""

    background: bool
    rounds: int
    repeats: int
    """In how many rounds the most repeated of the latest tool calls has been made."""

    turn_usd: float
    day_usd: float
    month_usd: float
    background_day_usd: float
    background_month_usd: float
    total_usd: float
    """Everyone's, this month. Zero unless there is a total budget."""


@dataclass(frozen=True)
class Stop:
    hook: str
    threshold: float
    message: str
    """For the user: which limit was hit, and what they can do."""


StopHook = Callable[[Progress], Stop | None]


class Stopped(Exception):
    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.message)
        self.stop = stop


def reached(amount: float, cap: float) -> bool:
    """Fails closed: a cap or an amount that makes no sense counts as reached."""
    return not (math.isfinite(cap) and cap > 0 and 0 <= amount < cap)


def dollars(usd: float) -> str:
    if 0 < usd < 0.0001:
        return _("under $0.0001")
    return f"${usd:.4f}".removesuffix("0").removesuffix("0") if usd < 0.1 else f"${usd:.2f}"


@dataclass(frozen=True)
class Budget:
    hook: str
    label: str
    setting: str
    cap: float
    spent: float


@dataclass(frozen=True)
class Budgets:
    turn: float
    day: float
    month: float
    total: float | None = None

    def __call__(self, progress: Progress) -> Stop | None:
        for budget in () if progress.free else self.standing(progress):
            if reached(budget.spent, budget.cap):
                message = N_(
                    "I stopped at {what} of {limit}. The owner can raise `{setting}`.",
                    what=budget.label,
                    limit=dollars(budget.cap),
                    setting=budget.setting,
                )
                return Stop(budget.hook, budget.cap, message)
        return None

    def standing(self, now: Progress) -> Iterator[Budget]:
        """The longest-lasting limit first, since it is the one that the user must hear of."""
        day, month = "TIDINGS_DAY_BUDGET_USD", "TIDINGS_MONTH_BUDGET_USD"
        if self.total is not None:
            label, setting = N_("everyone's total monthly budget"), "TIDINGS_TOTAL_BUDGET_USD"
            yield Budget("total_budget", label, setting, self.total, now.total_usd)
        yield Budget("month_budget", N_("this month's budget"), month, self.month, now.month_usd)
        yield Budget("day_budget", N_("today's budget"), day, self.day, now.day_usd)
        if now.background:
            label, cap = N_("this month's background budget"), self.month * BACKGROUND_SHARE
            yield Budget("background_month_budget", label, month, cap, now.background_month_usd)
            label, cap = N_("today's background budget"), self.day * BACKGROUND_SHARE
            yield Budget("background_day_budget", label, day, cap, now.background_day_usd)
        label, setting = N_("this turn's budget"), "TIDINGS_TURN_BUDGET_USD"
        yield Budget("turn_budget", label, setting, self.turn, now.turn_usd)


@dataclass(frozen=True)
class IterationCap:
    rounds: int

    def __call__(self, progress: Progress) -> Stop | None:
        if not reached(progress.rounds, self.rounds):
            return None
        message = N_(
            'I stopped at the limit of {most} rounds of tool calls. Say "go on" for more.',
            most=self.rounds,
        )
        return Stop("iteration_cap", self.rounds, message)


def repeated_call(progress: Progress) -> Stop | None:
    if not reached(progress.repeats, MOST_REPEATS):
        return None
    message = N_(
        "I stopped because I had repeated the same tool call {most} times.", most=MOST_REPEATS
    )
    return Stop("repeated_call", MOST_REPEATS, f"{message} " + N_("Try putting it another way."))
