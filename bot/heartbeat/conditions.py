"""Standing conditions: a broken source, say, or a spent budget. Each is said once a day at most."""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from bot.heartbeat.alerting import take_back
from storage.database import Database
from storage.stores import alerts, sources, users
from storage.stores.alerts import Condition
from storage.transaction import Transaction

SOURCE, TOOL = "source:", "tool:"
"""How a condition's key starts."""

TRIAGE, BUDGET, TASKS = OWN = "triage", "budget", "tasks"
"""The keys of the heartbeat's own troubles."""

RAISE_AGAIN_AFTER = timedelta(hours=24)
PASSING_FAILURES = 1
"""A source that fails this often in a row has only hiccuped."""

Problems = Mapping[tuple[int, str], tuple[str, str]]
"""The name and the problem, by user and key."""


def failing_sources(tx: Transaction, asked_by: int | None = None) -> Problems:
    """Someone who asks for a check hears even of a first failure."""
    problems = {}
    for source in sources.failing(tx):
        key = f"{SOURCE}{source.id}"
        known = alerts.condition(tx, source.user_id, key)
        lasting = source.failures > PASSING_FAILURES or (known and known.problem)
        if source.problem and (lasting or source.user_id == asked_by):
            problems[source.user_id, key] = source.name, source.problem
    return problems


def note(tx: Transaction, kinds: tuple[str, ...], problems: Problems) -> None:
    """Make the standing conditions of these kinds match `problems`."""
    for user_id, key in _standing(tx, kinds).keys() - problems.keys():
        clear(tx, user_id, key)
    for (user_id, key), (name, problem) in problems.items():
        stand(tx, user_id, key, name, problem)


def stand(tx: Transaction, user_id: int, key: str, name: str, problem: str) -> Condition:
    known = alerts.condition(tx, user_id, key) or tx.insert(
        Condition(user_id=user_id, key=key, name=name, problem=problem, changed_at=tx.now)
    )
    if (known.name, known.problem) != (name, problem):
        known.name, known.problem, known.changed_at = name, problem, tx.now
    return known


def clear(tx: Transaction, user_id: int, key: str) -> None:
    known = alerts.condition(tx, user_id, key)
    if known is None or known.problem is None:
        return
    known.problem, known.acknowledged, known.changed_at = None, False, tx.now
    # What broke and mended during the night is not worth a word in the morning.
    notices = alerts.about_condition(tx, user_id, key)
    if any(alert.release_at and alert.message is None for alert in notices):
        known.raised_at = None
    take_back(tx, notices)


async def watch_health(
    db: Database, tool_problems: Callable[[str], Mapping[str, str]] | None
) -> None:
    def problems(tx: Transaction) -> Problems:
        found = dict(failing_sources(tx))
        if tool_problems:
            for user in users.everyone(tx):
                for name, problem in tool_problems(user.name).items():
                    found[user.id, f"{TOOL}{name}"] = name, problem
        return found

    kinds = SOURCE, TOOL
    if await db.read(lambda tx: _standing(tx, kinds) != problems(tx)):
        await db.write_global(lambda tx: note(tx, kinds, problems(tx)))


def is_due(condition: Condition, now: datetime) -> bool:
    said_lately = condition.raised_at and now - condition.raised_at < RAISE_AGAIN_AFTER
    return bool(condition.problem) and not condition.acknowledged and not said_lately


def _standing(tx: Transaction, kinds: tuple[str, ...]) -> Problems:
    return {
        (one.user_id, one.key): (one.name, one.problem)
        for one in alerts.standing_conditions(tx)
        if one.problem and one.key.startswith(kinds)
    }
