"""Erasing the copies that Tidings has made of some items: in alerts, ticks, history and the outbox.

A copy is found by what it cites, or by the line that names its origin. What a model has retold in
a reply or a summary names none, so that is left to /forget.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from bot.delivery.audience import speaking_to
from bot.delivery.post import post
from bot.memory import indexing
from bot.memory.ingest import lookup
from bot.memory.item import CONVERSATION, OWN_WORDS, QUOTING
from bot.text.i18n import _
from bot.text.markdown import escape, excerpt, shorten, unescape
from bot.text.phrase import ERASED
from storage.snapshot import all_of
from storage.stores import erasure, history, outbox, own_addresses, sources
from storage.stores.actions import Action
from storage.stores.alerts import Alert
from storage.stores.heartbeats import Tick
from storage.stores.history import HistoryRow, Kind
from storage.stores.memory import items
from storage.stores.memory.items import StoredItem
from storage.transaction import Transaction

SHOWN_ALERT = re.compile(r"(🔔 (?:\*\*[^\n]*\*\*\n\n)?|\n\n)((?s:.+?))\n_(.+)_$", re.MULTILINE)
"""Its lead-in, text and origin, alone or in a digest."""

COMING_UP = re.compile(r"Coming up at \d\d:\d\d \S+: (.*)")
LISTED_MAIL = re.compile(r"^\[mail (\d{1,18})\] ", re.MULTILINE)
FULL_TICK = 20
"""A tick lists no more items than this, so one that lists as many may have read any."""


def erase_copies(tx: Transaction, user_id: int, doomed: Sequence[tuple[StoredItem, str]]) -> None:
    """Call it before the items go. Each comes with the name of its source."""
    eraser = _Eraser(tx, user_id, doomed)
    eraser.erase_alerts()
    eraser.erase_actions()
    eraser.erase_ticks()
    eraser.erase_history()
    eraser.erase_outbox()
    erased = {item.source_id for item, _name in doomed}
    if all(source.source_id in erased for source in sources.of_user(tx, user_id)):
        for source_id in erased:  # Otherwise another source may rely on the addresses.
            own_addresses.remove_of_source(tx, user_id, source_id)
    # A tick or a compaction that is under way has read them, and must store nothing.
    history.conversation(tx, user_id).erasures += 1


class _Eraser:
    def __init__(
        self, tx: Transaction, user_id: int, doomed: Sequence[tuple[StoredItem, str]]
    ) -> None:
        self._tx, self._user_id = tx, user_id
        self._ids = {item.id for item, _name in doomed}
        self._refs = {item.ref for item, _name in doomed}
        self._names = {item.source_id: name for item, name in doomed}
        self._sources = {f"{item.source_kind} ({name})" for item, name in doomed}
        self._origins = {_origin(item, name) for item, name in doomed}
        titles = [(item.id, item.title) for item, _name in doomed if item.source_kind == "calendar"]
        titles += erasure.event_titles(tx, user_id)
        self._titles = {shorten(title, 200) for item_id, title in titles if item_id in self._ids}
        self._shown: list[str] = []
        self._spared: set[str] = set()
        self._marks = {
            json.dumps({"source_id": i.source_id}, ensure_ascii=False)[1:-1] for i, _name in doomed
        }
        """Texts that only a copy would hold, such as a search result's source."""

    def erase_alerts(self) -> None:
        for alert, cited in erasure.alerts_citing(self._tx, self._user_id):
            # One that cites nothing was imported, or is about a file that was since deleted.
            is_orphan = not cited and any(source in alert.origin for source in self._sources)
            if cited & self._ids or is_orphan or self._announces(alert.text):
                self._erase_alert(alert, is_about_others=bool(cited - self._ids))
            else:
                self._spared.add(alert.text)

    def erase_actions(self) -> None:
        """That something was done, when and on whose tap, stays on record."""
        for action in all_of(self._tx, Action, self._user_id):
            filed = {one["item_id"] for one in action.content.get("filings", ())}
            if self._went_through_source(action) or not self._ids.isdisjoint(
                {action.item_id, *filed}
            ):
                self._marks |= {f"Preview {action.id} about ", f"Preview {action.id}:"}
                outbox.withdraw(self._tx, self._user_id, action.command("approve"))
                if erasure.withdraw_action(self._tx, action):
                    with speaking_to(self._tx, self._user_id):
                        text = _("I cancelled an action on a mail or event that was erased.")
                    post(self._tx, self._user_id, text)
                action.summary, action.outcome = ERASED, ERASED

    def _went_through_source(self, action: Action) -> bool:
        """Checks the id too, since a later source may have the name of an erased one."""
        if action.content.get("account") not in self._names.values():
            return False
        source = sources.get(self._tx, action.content.get("source_id", 0))
        return source is None or source.source_id in self._names

    def erase_ticks(self) -> None:
        notes = set()
        for tick in all_of(self._tx, Tick, self._user_id):
            may_cite, may_have_read = map(self._may_hold, (tick.cited, tick.passed_over))
            kept = []
            for action in tick.actions:
                is_cited = may_cite and not self._refs.isdisjoint(action.get("source_refs", ()))
                # A ref is unique only within its source, so it may be another source's.
                is_cited &= escape(action["description"]) not in self._spared
                if not (is_cited or self._announces(action["description"])):
                    kept.append(action)
                    continue
                self._marks.add(excerpt(action["description"], 160))
                if action["type"] == "store_memory":
                    notes.add(action["description"])
                kept.append(action | {"description": ERASED, "source_refs": []})
            tick.actions = kept
            if tick.reason and (may_cite or may_have_read):
                tick.reason = ERASED
        for note, _name in items.of_source(self._tx, self._user_id, "notes") if notes else ():
            if note.source_kind == "heartbeat" and items.text_of(self._tx, note) in notes:
                items.remove(self._tx, note)

    def erase_history(self) -> None:
        for row in erasure.history_rows(self._tx, self._user_id):
            row.rounds = [self._without_results(one) for one in row.rounds]
            text = self._without_alerts(row.text) if row.kind == Kind.ALERT else row.text
            if row.kind in (Kind.QUOTE, Kind.PREVIEW) and self._is_marked(text):
                text = ERASED
            if text != row.text:
                row.text = text
                self._index_again(row)
        for entry in history.journal(self._tx, self._user_id):
            entry.round = self._without_results(entry.round)

    def erase_outbox(self) -> None:
        for row in outbox.of_user(self._tx, self._user_id):
            text = self._without_alerts(row.text)
            if text != row.text and not SHOWN_ALERT.search(text):
                outbox.remove(self._tx, row.id)
                continue
            # The answers to Why and to /heartbeat actions have a line for each.
            text = "\n".join(ERASED if self._is_marked(line) else line for line in text.split("\n"))
            if text != row.text:
                # Its parts now break elsewhere, so it starts again, marked as a possible repeat.
                row.text, row.in_doubt, row.parts_sent = text, row.in_doubt or row.parts_sent > 0, 0

    def _erase_alert(self, alert: Alert, *, is_about_others: bool) -> None:
        self._shown.append(f"{alert.text}\n_{escape(alert.origin)}_")
        origins = alert.origin.split("; ")
        ours = [one for one in origins if any(source in one for source in self._sources)]
        evidence = alert.evidence.split("\n")
        quoted = [line for line in evidence if line.startswith(tuple(self._sources))]
        for mark in [*ours, *quoted] or [unescape(alert.text)]:
            self._marks |= {mark, escape(mark), json.dumps(escape(mark), ensure_ascii=False)[1:-1]}
        if is_about_others:
            alert.text = escape(ERASED)
            alert.origin = "; ".join(one for one in origins if one not in ours) or ERASED
            alert.evidence = "\n".join(line for line in evidence if line not in quoted)
        else:
            self._tx.delete(alert)

    def _without_alerts(self, text: str) -> str:
        """An alert's row is kept for 90 days, but its place in the history for good."""

        def erased(found: re.Match[str]) -> str:
            lead_in, words, origin = found.groups()
            is_ours = not self._origins.isdisjoint(_runs(unescape(origin).split("; ")))
            return lead_in + ERASED if is_ours or self._announces(words) else found[0]

        for shown in self._shown:
            text = text.replace(shown, ERASED)
        return SHOWN_ALERT.sub(erased, text)

    def _without_results(self, stored: dict[str, Any]) -> dict[str, Any]:
        def is_copy(step: dict[str, Any]) -> bool:
            is_agenda = step["call"]["name"] == "calendar"
            lists_event = is_agenda and any(title in step["result"] for title in self._titles)
            lists_mail = not self._ids.isdisjoint(map(int, LISTED_MAIL.findall(step["result"])))
            return lists_event or lists_mail or self._is_marked(step["result"])

        steps = [step | {"result": ERASED} if is_copy(step) else step for step in stored["steps"]]
        return stored | {"steps": steps}

    def _index_again(self, row: HistoryRow) -> None:
        for source_id in (OWN_WORDS, QUOTING):
            if stored := lookup(self._tx, self._user_id, CONVERSATION, source_id, str(row.seq)):
                indexing.rewrite(self._tx, stored, indexing.as_item(stored, row.text))

    def _announces(self, text: str) -> bool:
        """The notice of a coming event cites no item, and gives a title and perhaps a place."""
        found = COMING_UP.search(unescape(text)) if self._titles else None
        return bool(found and not self._titles.isdisjoint(_runs(found[1].split(", "), ", ")))

    def _may_hold(self, item_ids: Sequence[int]) -> bool:
        return len(item_ids) >= FULL_TICK or not self._ids.isdisjoint(item_ids)

    def _is_marked(self, text: str) -> bool:
        return any(mark in text for mark in self._marks)


def _origin(item: StoredItem, source_name: str) -> str:
    """As the heartbeat writes it under an alert."""
    parts = f"{item.source_kind} ({source_name})", item.author, item.title
    return " · ".join(shorten(part, 80) for part in parts if part)


def _runs(pieces: list[str], separator: str = "; ") -> Iterator[str]:
    """Every run of neighbours, since a title may itself hold the separator."""
    for start, end in combinations(range(min(len(pieces), 30) + 1), 2):
        yield separator.join(pieces[start:end])
