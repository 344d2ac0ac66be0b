"""Which photos a turn is shown. The history keeps where a photo is, and never its bytes."""

from collections.abc import Iterator
from datetime import timedelta

from bot.conversation.opening import Opening
from bot.conversation.rebuild import by_turn
from storage.stores.history import HistoryRow, Kind

MOST_PHOTOS = 10
FOLLOW_UP_TURNS = 2
FOLLOW_UP_TIME = timedelta(hours=1)


def in_view(opening: Opening) -> list[str]:
    """The new ones, after those that a follow-up question may be about."""
    photos = (row.photo for row in (*_recent(opening), *opening.new_rows) if row.photo)
    return list(dict.fromkeys(photos))[-MOST_PHOTOS:]


def _recent(opening: Opening) -> Iterator[HistoryRow]:
    for turn in by_turn(opening.rows)[-FOLLOW_UP_TURNS:]:
        # A photo that got no answer may be why, and would fail this turn too.
        if turn[-1].kind == Kind.REPLY and opening.now - turn[-1].created_at < FOLLOW_UP_TIME:
            yield from turn
