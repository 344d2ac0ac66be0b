"""The conversation as the compaction model reads it.

Alerts and outside results are only mentioned. A summary stays in the prompt for good, and must not
carry a stranger's words there. Alerts stay in the memory tree, where they count as outside text.
"""

from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from bot.agent.rounds import Round
from bot.conversation.rebuild import local_time
from bot.text.markdown import shorten
from storage.stores.history import HistoryRow, Kind

MENTIONS = {
    Kind.ALERT: "The heartbeat sent the user an alert.",
    Kind.FORWARD: "The user forwarded a message.",
    Kind.QUOTE: "The user quoted a message.",
    Kind.FILE: "The user sent a file.",
}


def transcript(rows: Sequence[HistoryRow], zone: ZoneInfo) -> str:
    lines, shown_time = [], None
    for row in rows:
        if (time := local_time(row.created_at, zone)) != shown_time:
            lines.append(f"[{time}]")
            shown_time = time
        lines.extend(_lines(row))
    return "\n".join(lines)


def _lines(row: HistoryRow) -> Iterator[str]:
    if row.kind in MENTIONS:
        yield f"[{MENTIONS[row.kind]}]"
    elif row.kind == Kind.NOTE:
        yield f"[{row.text}]"
    else:
        for step in (step for stored in row.rounds for step in Round.load(stored).steps):
            result = "(outside text)" if step.outside else shorten(step.result, 200)
            yield f"[Tool {step.call.name}: {result}]"
        if row.text:
            # Indented, so that no line of a message can pose as another speaker's.
            text = row.text.replace("\n", "\n  ")
            yield f"{'User' if row.kind == Kind.USER else 'Assistant'}: {text}"
