"""Saying when an answer may be out of date, so that the model does not take silence for a fact."""

from bot.sources.kinds import yields
from storage.stores import sources
from storage.transaction import Transaction


def warnings(tx: Transaction, user_id: int, source_kind: str) -> list[str]:
    return [
        f"Warning: the source “{source.name}” is failing, so this may be out of date."
        for source in sources.of_user(tx, user_id)
        if source.problem and yields(source, source_kind)
    ]
