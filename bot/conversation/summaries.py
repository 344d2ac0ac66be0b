"""What stands in the prompt for the turns that left it."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.text.markdown import shorten
from bot.text.size import cut, tokens
from storage.stores import compactions, history
from storage.stores.compactions import Compaction, Summary
from storage.stores.history import HistoryRow, Kind
from storage.transaction import Transaction

SHARE = 0.15
"""The share of the prompt that all summaries together may take."""

STAND_IN_TOKENS = 400
QUOTES = " The user wrote: "


def set_aside(tx: Transaction, rows: Sequence[HistoryRow], *, quote: bool = True) -> None:
    """Raise the watermark over the rows and queue their compaction, which so commit together."""
    state = history.conversation(tx, rows[0].user_id)
    if rows := [row for row in rows if row.seq > state.watermark]:
        state.watermark = rows[-1].seq
        queue_compaction(tx, rows, quote=quote)


def queue_compaction(tx: Transaction, rows: Sequence[HistoryRow], *, quote: bool = True) -> None:
    first, last = rows[0], rows[-1]
    compaction = Compaction(
        user_id=first.user_id, first_seq=first.seq, last_seq=last.seq, ready_at=tx.now
    )
    compactions.add(tx, compaction, stand_in(rows, quote=quote))


def stand_in(rows: Sequence[HistoryRow], *, quote: bool = True) -> Summary:
    text = f"{len(rows)} messages, not summarised yet. Search the memory to read them."
    if quote and (said := [shorten(row.text, 120) for row in rows if row.kind == Kind.USER]):
        text += QUOTES + cut(" | ".join(said), STAND_IN_TOKENS)
    return Summary(
        user_id=rows[0].user_id,
        first_seq=rows[0].seq,
        first_at=rows[0].created_at,
        last_at=rows[-1].created_at,
        text=text,
        stand_in=True,
        # An alert that no reply saw does not count, since the transcript only mentions it.
        tainted=any(row.tainted for row in rows),
    )


def dated(summary: Summary, zone: ZoneInfo) -> str:
    """Dated by when the turns took place, not by when they were summarised."""
    return f"{_span(summary.first_at, summary.last_at, zone)}: {summary.text}"


def render(summaries: Sequence[Summary], zone: ZoneInfo, most_tokens: int) -> str:
    """The newest that fit. Older ones miss out only while a roll-up is still to come."""
    shown: list[str] = []
    for summary in reversed(summaries):
        entry = dated(summary, zone)
        if shown and tokens(entry) > most_tokens:
            span = _span(summaries[0].first_at, summary.last_at, zone)
            shown.append(f"{span}: not shown. Search the memory to read it.")
            break
        shown.append(cut(entry, most_tokens))
        most_tokens -= tokens(entry)
    return "\n".join(["[Earlier in this conversation:]", *reversed(shown)])


def _span(first: datetime, last: datetime, zone: ZoneInfo) -> str:
    days = dict.fromkeys(f"{moment.astimezone(zone):%A %Y-%m-%d}" for moment in (first, last))
    return " to ".join(days)
