"""What is stored about an item: judgments, due dates, and that the user has dealt with it.

An item's number differs between installations, so an export names it by its source and its id.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from bot.cli.transfer.records import AboutItem, Bundle
from bot.heartbeat import news_items
from bot.memory.ingest import lookup
from storage.snapshot import all_of
from storage.stores import alerts, deadlines, judgments, task_states
from storage.stores.alerts import Announced
from storage.stores.deadlines import Deadline
from storage.stores.judgments import Judgment
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

A = TypeVar("A", bound=AboutItem)
ItemKey = tuple[str, str, str]


def exported(tx: Transaction, user_id: int) -> dict[str, Iterable[dict[str, Any]]]:
    keys = {o.id: (o.source_kind, o.source_id, o.ref) for o in all_of(tx, StoredItem, user_id)}
    tasks = {state.id: key for key, state in task_states.of_user(tx, user_id).items()}
    announced = {one.key for one in all_of(tx, Announced, user_id)}
    return {
        "judgments": (
            one.model_dump(include={"at", "reason", "wanted", "is_explicit"})
            | {"item": keys[one.item_id]}
            for one in all_of(tx, Judgment, user_id)
        ),
        "deadlines": (
            one.model_dump(include={"text", "ends_at", "all_day", "due_at"})
            | {"item": keys[one.item_id], "task": tasks.get(one.task_id, "")}
            for one in deadlines.of_user(tx, user_id)
        ),
        "dealt_with": (
            {"item": key} for id_, key in keys.items() if alerts.settled_key(id_) in announced
        ),
    }


def keep_lacking(tx: Transaction, user_id: int, new: Bundle, here: dict[ItemKey, ItemKey]) -> None:
    """What the user has judged or settled here wins. `here` has each item's key in this memory."""

    def lacking(theirs: list[A], has: Callable[[int], object]) -> Iterator[A]:
        for one in theirs:
            if key := here.get(one.item):
                stored = lookup(tx, user_id, *key)
                if stored is None or not has(stored.id):
                    yield one.model_copy(update={"item": key})

    def is_settled(item_id: int) -> bool:
        return alerts.is_announced(tx, user_id, alerts.settled_key(item_id))

    dated = {one.item_id for one in deadlines.of_user(tx, user_id)}
    new.judgments = [*lacking(new.judgments, lambda id_: judgments.get(tx, user_id, id_))]
    new.deadlines = [*lacking(new.deadlines, lambda id_: id_ in dated or is_settled(id_))]
    new.dealt_with = [*lacking(new.dealt_with, is_settled)]


def add(tx: Transaction, user_id: int, new: Bundle) -> None:
    """Once the items and the tasks are there."""

    def with_ids(records: list[A]) -> Iterator[tuple[int, A]]:
        found = ((lookup(tx, user_id, *one.item), one) for one in records)
        return ((stored.id, one) for stored, one in found if stored)

    for item_id, judgment in with_ids(new.judgments):
        fields = judgment.model_dump(exclude={"item"})
        tx.merge(Judgment(user_id=user_id, item_id=item_id, **fields))
    for item_id, _ in with_ids(new.dealt_with):
        alerts.settle(tx, user_id, item_id)
    tasks = task_states.of_user(tx, user_id)
    for item_id, deadline in with_ids(new.deadlines):
        [item], task = news_items.of_items(tx, [item_id]), tasks.get(deadline.task)
        row = Deadline(
            user_id=user_id,
            item_id=item_id,
            task_id=task.id if task else 0,
            thread=item.thread,
            **deadline.model_dump(exclude={"item", "task"}),
        )
        if row.due_at and max(row.due_at, row.ends_at) <= tx.now:
            row.due_at = None  # An old export cannot tell whether it was met.
        tx.add(row)
