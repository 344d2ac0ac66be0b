"""What a turn begins with of outside text, and of the user's own words."""

from collections.abc import Iterator, Sequence

from bot.agent.links import FETCH_TOOL, SEARCH_TOOL, FetchedPage, Links
from bot.agent.models.json_answer import read_json_object
from bot.agent.rounds import Round, State
from bot.agent.taint import Taint
from bot.conversation.opening import Opening
from bot.conversation.rebuild import holds_outside_text, typed_in
from bot.conversation.restating import LONGEST_TYPED
from storage.stores import inbox
from storage.stores.history import HistoryRow, Kind


def taint_of(opening: Opening) -> Taint:
    return Taint(
        in_prompt=opening.tainted,
        this_turn=_reads_outside_text(opening),
        typed=typed_in(opening.new_rows),
        links=_links(opening),
    )


def _links(opening: Opening) -> Links:
    past = [Round.load(stored) for row in opening.rows for stored in row.rounds]
    # A turn that is taken again after a crash gets no new allowance.
    steps = (step for round in opening.batch.rounds for step in round.steps)
    fetched = sum(step.call.name == FETCH_TOOL and step.state == State.DONE for step in steps)
    asker = opening.batch.chat.member  # What another member of a group typed is not theirs.
    messages = typed_in([row for row in (*opening.rows, *opening.new_rows) if row.member == asker])
    pasted = [FetchedPage("", text) for text in messages if len(text) > LONGEST_TYPED]
    return Links(
        typed=[text for text in messages if len(text) <= LONGEST_TYPED],
        allowed_sites=opening.allowed_sites,
        pages=[*pasted, *_pages([*past, *opening.batch.rounds])],
        followed=fetched,
    )


def _pages(rounds: Sequence[Round]) -> Iterator[FetchedPage]:
    for step in (step for round in rounds for step in round.steps):
        if step.call.name == FETCH_TOOL and step.outside:
            yield FetchedPage(step.call.arguments, step.result)
        elif step.call.name == SEARCH_TOOL and step.outside:
            asked = read_json_object(step.call.arguments) or {}
            yield FetchedPage.of_search(str(asked.get("query")), step.result)


def _reads_outside_text(opening: Opening) -> bool:
    """Whether this very turn does, for the tools that ask only `AFTER_READING`."""
    last_reply = max((row.seq for row in opening.rows if row.kind == Kind.REPLY), default=0)
    # What a failed or stopped turn left unanswered is read in this one.
    unanswered = [row for row in opening.rows if row.seq > last_reply]
    # An approval carries on the turn that asked for it, with whatever that had read.
    carried_on = opening.tainted and opening.batch.kind == inbox.Kind.APPROVAL
    return (
        carried_on
        or opening.batch.read_outside_text
        or any(map(holds_outside_text, (*unanswered, *opening.new_rows)))
        or _answers_an_alert(opening.rows, last_reply)
    )


def _answers_an_alert(rows: Sequence[HistoryRow], last_reply: int) -> bool:
    """By time and not by seq: an alert that goes out during a turn joins the history first."""
    spoke = [row for row in rows if row.kind == Kind.USER and row.seq < last_reply]
    alerts = [row for row in rows if row.kind == Kind.ALERT]
    if not alerts or not spoke:
        return bool(alerts)
    latest = max(row.created_at for row in spoke)
    return alerts[-1].seq > spoke[-1].seq or alerts[-1].created_at > latest
