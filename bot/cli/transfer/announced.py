"""What a user has been told already, so that an import does not tell them again.

A matter's key holds its task's number and a digest of its name, which may hold items' numbers.
Those differ between installations, so an export has keys that are made without them.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bot.cli.transfer.records import Told
from bot.heartbeat.checks import clashes, expectations, lead_times
from bot.sources.digest import digest
from storage.snapshot import all_of
from storage.stores import alerts, events, task_states
from storage.stores.alerts import Announced
from storage.stores.mails import EMAIL
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

OF_TASK = "task:"


def exported(tx: Transaction, user_id: int) -> Iterator[dict[str, Any]]:
    """Without the settled items, which are records about items."""
    portable = _portable_parts(tx, user_id)
    for one in all_of(tx, Announced, user_id):
        if not one.key.startswith(alerts.SETTLED):
            yield {"key": _with_parts(one.key, portable), "starts_at": one.starts_at}


def add(tx: Transaction, user_id: int, told: Sequence[Told]) -> None:
    """Once the items and the tasks are there."""
    local = {theirs: ours for ours, theirs in _portable_parts(tx, user_id).items()} if told else {}
    for one in told:
        if not alerts.is_announced(tx, user_id, key := _with_parts(one.key, local)):
            tx.add(Announced(user_id=user_id, key=key, starts_at=one.starts_at))


def _with_parts(key: str, parts: Mapping[str, str]) -> str:
    if not key.startswith(OF_TASK):
        return key
    scope, _, name = key.removeprefix(OF_TASK).rpartition(":")
    # A number that is no task's any more must not be taken for another task's elsewhere.
    scope = parts.get(scope, "" if scope.isdecimal() else scope)
    return f"{OF_TASK}{scope}:{parts.get(name, name)}"


def _portable_parts(tx: Transaction, user_id: int) -> dict[str, str]:
    """For each part of a key that holds a number, the part that stands for it in an export."""
    tasks = {str(state.id): f"#{key}" for key, state in task_states.of_user(tx, user_id).items()}
    return tasks | {digest(ours): digest(portable) for ours, portable in _names(tx, user_id)}


def _names(tx: Transaction, user_id: int) -> Iterator[tuple[str, str]]:
    refs = {}
    for item in all_of(tx, StoredItem, user_id):
        refs[item.id] = item.ref
        if item.source_kind == EMAIL:
            yield expectations.name_of_bounce(item.id), expectations.name_of_bounce(item.ref)
    coming = events.between(tx, user_id, tx.now, tx.now + clashes.FURTHEST)
    repeating = {series.item_id for series in events.repeating(tx, user_id)}
    for event in coming:
        yield lead_times.matter_name(event), event.key
    for pair in clashes.among(coming):
        yield (
            clashes.matter_name(pair, repeating),
            clashes.matter_name(pair, repeating, refs.__getitem__),
        )
