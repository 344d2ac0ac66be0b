"""Turning stored rows back into messages. The same rows always give the same bytes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

from bot.agent.models.messages import AssistantMessage, Message, UserMessage
from bot.agent.rounds import Round, messages_of
from bot.conversation.members import unsigned
from bot.text.fence import fenced
from storage.stores.history import HistoryRow, Kind

GAP = timedelta(minutes=30)
QUOTED_LINE = re.compile(r"^[ \t]*>.*", re.MULTILINE)
OUTSIDE = {
    Kind.ALERT: "The heartbeat sent the user this alert",
    Kind.FORWARD: "The user forwarded this message",
    Kind.QUOTE: "The user replies to this message",
    Kind.FILE: "The user sent this file",
    Kind.PREVIEW: "The system showed the user this preview, which only their tap carries out",
}


@dataclass(frozen=True)
class PastTurn:
    rows: Sequence[HistoryRow]
    messages: Sequence[Message]

    @property
    def answered(self) -> bool:
        return self.rows[-1].kind == Kind.REPLY


def local_time(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%a %Y-%m-%d %H:%M %Z}"


def by_turn(rows: Sequence[HistoryRow]) -> list[list[HistoryRow]]:
    return [list(turn) for _, turn in groupby(rows, key=lambda row: row.turn)]


def rebuild(rows: Sequence[HistoryRow], zone: ZoneInfo) -> list[PastTurn]:
    turns: list[PastTurn] = []
    for turn in by_turn(rows):
        previous = turns[-1].rows[-1].created_at if turns else None
        turns.append(PastTurn(turn, list(expand(turn, zone, previous))))
    return turns


def expand(
    rows: Sequence[HistoryRow], zone: ZoneInfo, previous: datetime | None
) -> Iterator[Message]:
    for row in rows:
        if row.kind == Kind.REPLY:
            yield from messages_of([Round.load(stored) for stored in row.rounds])
            if row.text:
                yield AssistantMessage(row.text)
        elif _needs_time(row.created_at, previous, zone):
            yield UserMessage(f"[{local_time(row.created_at, zone)}]\n{_inbound_text(row)}")
        else:
            yield UserMessage(_inbound_text(row))
        previous = row.created_at


def holds_outside_text(row: HistoryRow) -> bool:
    read_some = any(step["outside"] for stored in row.rounds for step in stored["steps"])
    return row.kind in OUTSIDE or read_some


def is_tainted(row: HistoryRow) -> bool:
    """It holds outside text, or may retell some."""
    return row.tainted or holds_outside_text(row)


def typed_in(rows: Sequence[HistoryRow]) -> list[str]:
    """The user's own words: no forward, no file, and no line that they quote with ">"."""
    texts = (
        unsigned(row.text) if row.member else row.text for row in rows if row.kind == Kind.USER
    )
    return [QUOTED_LINE.sub("", text) for text in texts]


def _inbound_text(row: HistoryRow) -> str:
    """Alerts and notes take the user's side, so that the model never learns to imitate them."""
    if row.kind in OUTSIDE:
        return f"[{OUTSIDE[row.kind]}:]\n{fenced(row.text)}"
    return f"[{row.text}]" if row.kind == Kind.NOTE else row.text


def _needs_time(moment: datetime, previous: datetime | None, zone: ZoneInfo) -> bool:
    if previous is None or moment - previous > GAP:
        return True
    return moment.astimezone(zone).date() != previous.astimezone(zone).date()
