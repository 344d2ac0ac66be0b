"""/forget: finding a phrase wherever it is stored, and erasing it for good."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from bot.conversation.attachments import Attachment, stored_in
from bot.conversation.opening import Batch
from bot.conversation.summaries import QUOTES
from bot.delivery.post import post
from bot.delivery.questions import approve_or_deny
from bot.memory import forgetting as memory
from bot.memory.documents import marks
from bot.memory.documents.store import NAMES, DocumentStore
from bot.text.i18n import _, ngettext
from bot.text.markdown import excerpt
from bot.text.phrase import ERASED, Phrase
from storage.database import Database
from storage.snapshot import all_of
from storage.stores import compactions, erasure, history, inbox, questions, task_states, versions
from storage.stores.actions import Action
from storage.stores.users import User
from storage.traffic import Traffic
from storage.transaction import Transaction

MATCHES_SHOWN = 10
MOST_COUNTED = 1000
STRUCTURE = {"id", "name", "state", "type", "priority", "document", "kind"}
"""Keys of our own JSON whose values are not anybody's words."""


async def preview(db: Database, documents: DocumentStore, user: User, batch: Batch) -> None:
    """Show what would go, and ask. The search can take seconds, so it is a read."""
    await db.write(user.id, documents.ensure_files, user)  # An edit on disk becomes a version.
    found = await db.read(_find, db.traffic, user.id, Phrase(batch.rows[0].text))
    await db.write(user.id, _ask, batch, found)


def _find(tx: Transaction, traffic: Traffic, user_id: int, phrase: Phrase) -> list[str]:
    """The different sentences that would go, or a few more than are counted."""
    found: dict[str, None] = {}

    def note(text: str) -> str:
        found.update(dict.fromkeys(sentence.strip() for sentence in phrase.sentences_in(text)))
        return text

    for text in filter(phrase.found_in, traffic.in_gaps(versions.texts(tx, user_id))):
        found |= dict.fromkeys(line.strip() for line in text.split("\n") if phrase.found_in(line))
    stored = (_through(value, note) for value in erasure.values(tx, user_id))
    remembered = (note(part) for _item, parts in erasure.item_texts(tx, user_id) for part in parts)
    for _step in traffic.in_gaps(chain(stored, remembered)):
        if len(found) > MOST_COUNTED:
            break
    return list(found)


def _ask(tx: Transaction, batch: Batch, found: Sequence[str]) -> None:
    subject, labels = {"text": batch.rows[0].text}, (_("Erase"), _("Cancel"))
    if not inbox.close(tx, batch.rows):
        return
    if not found:
        post(tx, batch.user_id, _("I have nothing with those words."), batch.chat)
        return
    listing = [f"- {excerpt(sentence)}" for sentence in found[:MATCHES_SHOWN]]
    question = ngettext(
        "I found {count} sentence. Erase everywhere? This cannot be undone.",
        "I found {count} sentences. Erase everywhere? This cannot be undone.",
        len(found),
    )
    if len(found) > MOST_COUNTED:
        question = _(
            "I found over {most:,} sentences. Erase everywhere? This cannot be undone.",
            most=MOST_COUNTED,
        )
        listing.append("- " + _("…and many more"))
    elif (left := len(found) - MATCHES_SHOWN) > 0:
        listing.append("- " + ngettext("…and {count} more", "…and {count} more", left))
    buttons = approve_or_deny(tx, batch.user_id, questions.Kind.FORGET, subject, labels=labels)
    post(tx, batch.user_id, "\n".join([question, *listing]), batch.chat, buttons)


def forget(tx: Transaction, documents: DocumentStore, user: User, batch: Batch) -> None:
    """Runs as a turn, so that no turn is under way that could store the phrase again."""
    if not inbox.close(tx, batch.rows):
        return
    phrase = Phrase(batch.rows[0].text)
    _withdraw_requests(tx, user, phrase)
    erasure.rewrite(tx, user.id, lambda value: _through(value, phrase.erase))
    _unquote_stand_ins(tx, user)
    _erase_from_documents(tx, documents, user, phrase)
    marks.drop_unused(tx, user.id)
    _erase_task_forms(tx, user, phrase)
    memory.erase(tx, user.id, phrase)
    history.conversation(tx, user.id).erasures += 1
    done = _(
        "Forgotten. The chat app's own copy, your mail and your own files are yours to delete."
    )
    post(tx, user.id, done, batch.chat)


def _erase_task_forms(tx: Transaction, user: User, phrase: Phrase) -> None:
    """A form holds its line in English too, where the phrase would not be found."""
    for row in task_states.forms(tx, user.id):
        if phrase.found_in(row.line):
            tx.delete(row)


def _withdraw_requests(tx: Transaction, user: User, phrase: Phrase) -> None:
    """A call must run exactly as it was shown, or not at all."""
    for question in all_of(tx, questions.Question, user.id):
        if _through(question.subject, phrase.erase) != question.subject:
            tx.delete(question)
    for action in all_of(tx, Action, user.id):
        is_affected = _through(action.content, phrase.erase) != action.content
        if is_affected and erasure.withdraw_action(tx, action):
            post(
                tx, user.id, _("I cancelled an action that you had approved: it held those words.")
            )
    for row in inbox.waiting(tx, user.id):
        row.enclosures = [_without(phrase, attachment).dump() for attachment in stored_in(row)]
        if _through(row.text, phrase.erase) == row.text:
            continue
        if row.kind == inbox.Kind.TEXT:
            row.text = phrase.erase(row.text)
        elif row.kind == inbox.Kind.APPROVAL:
            inbox.close(tx, [row])


def _without(phrase: Phrase, attachment: Attachment) -> Attachment:
    file = attachment.unread
    if file and phrase.found_in(f"{file.filename} {file.id}"):
        file = None
    return replace(attachment, text=phrase.erase(attachment.text), unread=file)


def _unquote_stand_ins(tx: Transaction, user: User) -> None:
    """Their quotes are shortened, and may hold the sentence without all of the phrase."""
    for summary in compactions.summaries(tx, user.id):
        if summary.stand_in:
            summary.text = summary.text.partition(QUOTES)[0]


def _erase_from_documents(
    tx: Transaction, documents: DocumentStore, user: User, phrase: Phrase
) -> None:
    def erased(text: str) -> str:
        kept = (line for line in text.split("\n") if not phrase.found_in(line))
        return phrase.erase("\n".join(kept)).replace(ERASED, "")  # It may span two lines.

    current = {name: documents.read(tx, user, name) for name in NAMES}
    for version in versions.of_user(tx, user.id):
        if phrase.found_in(version.text):
            version.text = erased(version.text)
    for name, text in current.items():
        if phrase.found_in(text):
            documents.write_copy(user, name, erased(text))
    for path in documents.unreadable_copies(user):
        with suppress(OSError):  # That may be why it was set aside.
            text = path.read_bytes().decode(errors="surrogateescape")
            if phrase.found_in(text):
                path.write_bytes(erased(text).encode(errors="surrogateescape"))


def _through(value: Any, rewrite: Callable[[str], str], *, ours: bool = True) -> Any:
    """Rewrite every text in a stored value, keeping a tool call's arguments valid JSON."""
    if isinstance(value, list):
        return [_through(entry, rewrite, ours=ours) for entry in value]
    if isinstance(value, dict):
        return {
            key: entry if ours and key in STRUCTURE else _through(entry, rewrite, ours=ours)
            for key, entry in value.items()
        }
    if not isinstance(value, str):
        return value
    if (inner := _json_object(value)) is not None:
        rewritten = _through(inner, rewrite, ours=False)
        if rewritten != inner:
            value = json.dumps(rewritten, ensure_ascii=False)
        # The phrase may also be a number or a key.
        return value if rewrite(value) == value else json.dumps({"text": ERASED})
    return rewrite(value)


def _json_object(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
