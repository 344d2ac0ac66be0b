"""Standing conditions: a broken source, say, or a spent budget. Each is said once a day at most."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from bot.delivery.open_alerts import close
from storage.database import Database
from storage.stores import alerts, sources, users
from storage.stores.alerts import Condition
from storage.stores.sources import Source
from storage.transaction import Transaction

SOURCE, TOOL = "source:", "tool:"
"""How a condition's key starts."""

SIGNED_OUT = ":signed-out"
"""Ends the key of a source whose user has already been asked to sign in again."""

TRIAGE, BUDGET, TASKS = OWN = "triage", "budget", "tasks"
"""The keys of the heartbeat's own troubles."""

RAISE_AGAIN_AFTER = timedelta(hours=24)
PASSING_FAILURES = 1
"""A source that fails this often in a row has only hiccuped."""

Problems = dict[str, tuple[str, str]]
"""One user's problems: the name of what is broken and the cause, by the condition's key."""


def note_every_failing_source(tx: Transaction, user_id: int) -> None:
    """Someone who asks for a check hears even of a first failure."""
    own = sources.of_user(tx, user_id)
    failing = {_key(one): (one.name, one.problem) for one in own if one.problem}
    _note(tx, user_id, (SOURCE,), failing)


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
    close(tx, [alert for alert in notices if alert.feedback is None])


async def watch_health(
    db: Database, tool_problems: Callable[[str], Mapping[str, str]] | None
) -> None:
    """Keep the conditions of sources and tool servers up to date."""

    def changed(tx: Transaction) -> dict[int, Problems]:
        standing, found = defaultdict[int, Problems](dict), defaultdict[int, Problems](dict)
        for one in alerts.standing_conditions(tx):
            if one.problem and one.key.startswith((SOURCE, TOOL)):
                standing[one.user_id][one.key] = one.name, one.problem
        for source in sources.failing(tx):
            key = _key(source)
            lasting = _has_lasted(source) or key in standing[source.user_id]
            if source.problem and lasting:
                found[source.user_id][key] = source.name, source.problem
        if tool_problems:
            for user in users.everyone(tx):
                for name, problem in tool_problems(user.name).items():
                    found[user.id][f"{TOOL}{name}"] = name, problem
        return {one: found[one] for one in {*standing, *found} if standing[one] != found[one]}

    for user_id, problems in (await db.read(changed)).items():
        await db.write(user_id, _note, user_id, (SOURCE, TOOL), problems)


def is_due(condition: Condition, now: datetime) -> bool:
    said_lately = condition.raised_at and now - condition.raised_at < RAISE_AGAIN_AFTER
    return bool(condition.problem) and not condition.acknowledged and not said_lately


def _note(tx: Transaction, user_id: int, kinds: tuple[str, ...], problems: Problems) -> None:
    """Make the user's conditions of these kinds match `problems`."""
    for known in alerts.conditions(tx, user_id):
        if known.key.startswith(kinds) and known.key not in problems:
            clear(tx, user_id, known.key)
    for key, (name, problem) in problems.items():
        condition = stand(tx, user_id, key, name, problem)
        condition.acknowledged |= key.startswith(SOURCE) and key.endswith(SIGNED_OUT)


def _key(source: Source) -> str:
    return f"{SOURCE}{source.id}{SIGNED_OUT if source.is_signed_out else ''}"


def _has_lasted(source: Source) -> bool:
    """A source that works in part counts no failures, but two polls in a row can find trouble."""
    if source.failures or not (source.failing_since and source.checked_at):
        return source.failures > PASSING_FAILURES
    return source.checked_at > source.failing_since
