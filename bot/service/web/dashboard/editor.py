"""One editor with history for all of a user's documents. It loses nothing that was typed."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from starlette.responses import Response

from bot.memory.documents import marks
from bot.memory.documents.comparing import Row, compare, merge
from bot.memory.documents.store import LARGEST_BYTES
from bot.service.web.dashboard.forms import Refusal
from bot.service.web.dashboard.notices import Notice
from bot.service.web.dashboard.visit import Page, Visit, no_such
from storage.stores import versions
from storage.stores.versions import Version
from storage.transaction import Transaction

VERSIONS_SHOWN = 10
BASES_TRIED = 30
"""How many versions back a draft may have begun, and still take in what has changed since."""

LARGEST_FORM = 4 * LARGEST_BYTES
"""A form's encoding takes up to three bytes for one, and six for a line break."""


@dataclass(frozen=True)
class Draft:
    text: str
    base: str
    """The stamp of the text that its writer was last shown, the only one that it may replace."""

    @classmethod
    def posted(cls, visit: Visit) -> "Draft | None":
        """None if the editor holds just what it was given."""
        if "csrf" not in visit.fields or "file" not in visit.fields:
            return None
        draft = cls(_with_newlines(visit.fields["file"]), visit.text("base"))
        return None if stamp(draft.text) == draft.base else draft


@dataclass(frozen=True)
class Editor:
    """Its page is one form, so that whichever button is pressed, the typed text comes along."""

    name: str
    path: str
    template: str
    overview: Callable[[Visit, str], Awaitable[dict[str, Any]]] | None = None
    """Given the document, what else its template shows."""

    def pages(self) -> tuple[Page, ...]:
        return (
            Page("GET", self.path, self.show),
            Page("POST", f"{self.path}/save", self.save, largest_form=LARGEST_FORM),
            self.button("undo", self.undo),
            Page("GET", f"{self.path}/version", self.version),
            Page("POST", f"{self.path}/restore", self.restore),
        )

    def button(self, name: str, answer: Callable[[Visit], Awaitable[Response]]) -> Page:
        """One that leaves the typed text unsaved, so even a repeat of it must show that again."""

        async def again(visit: Visit, notice: Notice) -> Response:
            return await self._tell(visit, notice, Draft.posted(visit))

        path = f"{self.path}/{name}"
        return Page("POST", path, answer, largest_form=LARGEST_FORM, answer_again=again)

    async def show(
        self, visit: Visit, refusal: Refusal | None = None, draft: Draft | None = None
    ) -> Response:
        app = visit.app
        text = (await app.documents.sync(app.db, visit.user, self.name)).text
        values = await app.db.read(self._gather, visit, text, draft or Draft.posted(visit))
        values |= await self.overview(visit, text) if self.overview else {}
        return visit.page(self.template, refusal, editor=self, **values)

    async def save(self, visit: Visit) -> Response:
        draft = Draft.posted(visit)

        def edit(_: Transaction, current: str) -> str:
            if draft and len(draft.text.encode()) > LARGEST_BYTES:
                raise Refusal(422, f"Not saved: {self.name} can have 1 MB at most.")
            if draft and stamp(current) not in (draft.base, stamp(draft.text)):
                clash = f"Not saved: {self.name} changed while you were editing."
                raise Refusal(409, f"{clash} Your text is kept below. Check it, and save again.")
            return draft.text if draft else current

        return await self._change(visit, edit, "dashboard", "Saved.")

    async def undo(self, visit: Visit) -> Response:
        """Take back one change, and keep those that came after it."""
        app = visit.app
        seen = (await app.documents.sync(app.db, visit.user, self.name)).text

        def texts(tx: Transaction) -> tuple[str, str]:
            version = self._chosen(tx, visit)
            return version.text, (versions.before(tx, version) or version).text

        # Merging can be slow, and a write keeps everyone else waiting.
        later, earlier = await app.db.read(texts)
        undone = earlier if seen == later else await asyncio.to_thread(merge, later, earlier, seen)

        def edit(tx: Transaction, current: str) -> str:
            if (current, *texts(tx)) != (seen, later, earlier):
                raise Refusal(409, f"Not undone: {self.name} changed just now. Try again.")
            if undone is None:
                advice = "Restore a version from the history instead."
                raise Refusal(409, f"Not undone: those lines have changed again since. {advice}")
            return undone

        return await self._change(visit, edit, "undo", "Undone.", Draft.posted(visit))

    async def version(self, visit: Visit) -> Response:
        app = visit.app
        current = (await app.documents.sync(app.db, visit.user, self.name)).text

        def gather(tx: Transaction) -> dict[str, Any]:
            chosen = self._chosen(tx, visit)
            return {"version": chosen, "change": compare(current, chosen.text)}

        return visit.page("version", editor=self, **await app.db.read(gather))

    async def restore(self, visit: Visit) -> Response:
        await visit.app.db.read(self._chosen, visit)
        notice = "Restored. What it replaced is still in the history."
        return await self._change(
            visit, lambda tx, _: self._chosen(tx, visit).text, "restore", notice
        )

    async def done(self, visit: Visit, notice: str, draft: Draft | None, **query: str) -> Response:
        query = {name: value for name, value in query.items() if value}
        path = f"{self.path}?{urlencode(query)}".removesuffix("?")
        return await self._tell(visit, Notice(path=path, text=notice), draft)

    def disk_trouble(self, error: OSError) -> Refusal:
        cause = error.strerror or "unknown error"
        return Refusal(507, f"{self.name} could not be written ({cause}), so it is as it was.")

    async def _tell(self, visit: Visit, notice: Notice, draft: Draft | None) -> Response:
        """A draft would not survive a redirect, so then the page is the answer."""
        if draft is None:
            return await visit.announce(notice)
        await visit.note_effect(notice)
        text = f"{notice.text} What you typed in the editor is kept, and is not saved yet."
        query = dict(parse_qsl(notice.path.partition("?")[2]))
        told = replace(visit, fields=query, notice=Notice(path=self.path, text=text))
        return await self.show(told, None, draft)

    async def _change(
        self,
        visit: Visit,
        edit: Callable[[Transaction, str], str],
        cause: str,
        notice: str,
        unsaved: Draft | None = None,
    ) -> Response:
        documents, user = visit.app.documents, visit.user

        def write(tx: Transaction) -> Version | None:
            current = documents.read(tx, user, self.name)
            if (text := edit(tx, current)) == current:
                return None
            change = documents.change(tx, user, self.name, lambda _: text, cause)
            if cause == "dashboard":  # The lines of an earlier version still have their own marks.
                marks.carry_over(tx, user.id, change)
            return versions.latest(tx, user.id, self.name)

        try:
            version = await visit.app.db.write(user.id, write)
        except Refusal as refusal:
            return await self.show(visit, refusal)
        except OSError as error:
            return await self.show(visit, self.disk_trouble(error))
        notice = notice if version else f"{notice} Nothing had to change."
        changed = str(version.id) if version else ""
        return await self.done(visit, notice, unsaved, changed=changed, task=visit.text("task"))

    def _gather(
        self, tx: Transaction, visit: Visit, text: str, draft: Draft | None
    ) -> dict[str, Any]:
        user_id, clash = visit.user.id, None
        if draft and draft.base != stamp(text):
            draft = self._caught_up(tx, user_id, draft, text)
            clash = compare(text, draft.text) if draft.base == stamp(text) else None
        cause = "compaction" if visit.text("cause") == "compaction" else None
        total = versions.count(tx, user_id, self.name, cause)
        paging = visit.paging(total, "history", VERSIONS_SHOWN)
        found = versions.recent(tx, user_id, self.name, paging.size, paging.offset, cause)
        changed = versions.get(tx, user_id, self.name, visit.number("changed"))
        return {
            "text": text,
            "draft": draft or Draft(text, stamp(text)),
            "is_unsaved": draft is not None,
            "clash": clash,
            "new_task": visit.text("task"),
            "changed": changed and (changed, _change_in(tx, changed)),
            "history": [(version, _change_in(tx, version)) for version in found],
            "history_paging": paging,
            "cause": cause,
        }

    def _caught_up(self, tx: Transaction, user_id: int, draft: Draft, current: str) -> Draft:
        """With what has changed since it began, unless both have changed the same line."""
        if len(draft.text.encode()) > LARGEST_BYTES:
            return draft
        recent = (version.text for version in versions.recent(tx, user_id, self.name, BASES_TRIED))
        base = next((text for text in recent if stamp(text) == draft.base), None)
        merged = base is not None and merge(
            _with_newlines(base), draft.text, _with_newlines(current)
        )
        return Draft(merged or draft.text, stamp(current))

    def _chosen(self, tx: Transaction, visit: Visit) -> Version:
        if version := versions.get(tx, visit.user.id, self.name, visit.number("id")):
            return version
        raise no_such("version")


def stamp(text: str) -> str:
    """A hash of the text. A version's id would not do, since /forget edits versions in place."""
    return hashlib.sha256(_with_newlines(text).encode()).hexdigest()


def _with_newlines(text: str) -> str:
    """A browser sends every line break as CRLF, whatever it was given."""
    return re.sub(r"\r\n?", "\n", text)


def _change_in(tx: Transaction, version: Version) -> list[Row]:
    earlier = versions.before(tx, version)
    return compare(earlier.text if earlier else "", version.text)
