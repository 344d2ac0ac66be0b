"""Asking the model, once, what the lines mean that our parser does not wholly understand."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from bot.agent.hooks import Stopped
from bot.agent.meter import Meter
from bot.agent.models.json_answer import read_json_object, record
from bot.agent.models.messages import JsonSchema, UserMessage
from bot.agent.models.protocol import ModelError, Request
from bot.agent.token_budget import SizedModel
from bot.agent.work import Work
from bot.delivery.dispatcher import back_off
from bot.delivery.post import post
from bot.heartbeat import listing, task_list
from bot.heartbeat.context import TickContext
from bot.heartbeat.tasks.forms import Form, FormKind
from bot.heartbeat.tasks.grounding import grounded
from bot.heartbeat.tasks.parser import Forms
from bot.heartbeat.tasks.task import Question
from bot.memory.documents.store import DocumentStore
from bot.settings.schema import Models
from bot.text.i18n import _
from bot.text.prompts import prompt
from bot.text.size import tokens
from bot.text.storable import storable
from storage.stores import heartbeats
from storage.stores.task_states import TaskForm
from storage.transaction import Transaction

log = logging.getLogger(__name__)

FORM_TOKENS = 60
"""What one answer takes besides the line's own English."""

FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 60, 6 * 3600
MOST_SHOWN = 20


class _Answer(BaseModel):
    line: int
    english: str = ""
    kind: FormKind
    when: str | None = None
    sender: str | None = None
    topic: str | None = None


class LineReader:
    def __init__(self, meter: Meter, model: SizedModel) -> None:
        self._meter = meter
        self._model = model

    async def batches(self, questions: Sequence[Question]) -> list[list[Question]]:
        """As few as the model's reply limit allows."""
        budget = await self._model.budget()
        # A model on this machine writes a few words a second, and would time out on a whole file.
        room = (
            0 if self._model.model.spec.provider == "ollama" else min(budget.reply, budget.prompt)
        )
        batches: list[list[Question]] = []
        left = 0
        for question in questions:
            if (size := 2 * tokens(question.text) + FORM_TOKENS) > left:
                batches.append([])
                left = room
            batches[-1].append(question)
            left -= size
        return batches

    async def read(self, work: Work, batch: Sequence[Question]) -> Forms:
        """Raises `ModelError` or `Stopped`."""
        request = Request(
            prompt(__file__, "understanding"),
            [UserMessage("\n".join(_asked(batch)))],
            schema=_schema(len(batch)),
            max_output_tokens=(await self._model.budget()).reply,
        )
        response = await self._meter.call(work, "tasks", self._model.model, request)
        written = (read_json_object(response.message.text) or {}).get("lines")
        forms = dict(_forms(written if isinstance(written, list) else []))
        return {
            question.key: grounded(forms[number], question.text) if number in forms else None
            for number, question in enumerate(batch, start=1)
        }


@dataclass(frozen=True)
class Understanding:
    reader: LineReader
    documents: DocumentStore
    models: Models

    async def run(self, tick: TickContext, *, at_once: bool) -> bool:
        """A tick's step: read the lines that wait, and tell the user. True if any was read."""
        db, unanswered = tick.db, (await tick.task_file.load()).listed.unanswered
        due_at = (await db.read(heartbeats.of_user, tick.user.id)).read_tasks_at
        if not unanswered or not (at_once or (due_at and due_at <= db.clock())):
            return False
        read: list[Question] = []
        try:
            for batch in await self.reader.batches(unanswered):
                await tick.write(self._keep, tick, batch, await self.reader.read(tick.work, batch))
                read += batch
        except (ModelError, Stopped) as error:
            log.warning("tasks.unread user=%d cause=%s", tick.user.id, type(error).__name__)
            await tick.write(self._postpone, tick, str(error))
        if read:
            await tick.write(self._show, tick, read)
        return bool(read)

    def _keep(
        self, tx: Transaction, tick: TickContext, batch: Sequence[Question], forms: Forms
    ) -> None:
        tick.check_nothing_erased(tx)
        store(tx, tick.user.id, batch, forms)
        task_list.current(tx, self.documents, tick.user)

    def _postpone(self, tx: Transaction, tick: TickContext, cause: str) -> None:
        heartbeat = heartbeats.of_user(tx, tick.user.id)
        heartbeat.reading_failures += 1
        wait = back_off(heartbeat.reading_failures, FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        heartbeat.read_tasks_at = tx.now + wait
        if heartbeat.reading_failures == 1:
            post(tx, tick.user.id, listing.unread_notice(cause))

    def _show(self, tx: Transaction, tick: TickContext, read: Sequence[Question]) -> None:
        tasks = task_list.current(tx, self.documents, tick.user)
        keys = {question.task_key for question in read}
        lines = [one for one in tasks.listed.lines if one.key in keys]
        view = listing.Listing(tx, tick.user, tasks, self.models)
        entries = [view.entry(line) for line in lines[:MOST_SHOWN]]
        closing = _("If that is not what you meant, reword it.")
        if len(lines) > MOST_SHOWN:
            closing = _("/tasks has the rest. If that is not what you meant, reword it.")
        if entries:
            opening = _("This is how I understand it:")
            post(tx, tick.user.id, "\n".join([opening, *entries, closing]))


def store(tx: Transaction, user_id: int, asked: Sequence[Question], forms: Forms) -> None:
    for question in asked:
        fields = asdict(form) if (form := forms[question.key]) else {}
        tx.merge(TaskForm(user_id=user_id, key=question.key, line=question.text, form=fields))
    heartbeats.of_user(tx, user_id).forms_revision += 1


def _asked(batch: Sequence[Question]) -> Iterator[str]:
    heading = ""
    for number, question in enumerate(batch, start=1):
        if question.heading != heading:
            yield f"Heading: {(heading := question.heading) or 'none'}"
        yield f"{number}. {question.text}"


def _forms(written: list[Any]) -> Iterator[tuple[int, Form]]:
    """One bad entry does not spoil the others."""
    for entry in written:
        try:
            answer = _Answer.model_validate(entry)
        except ValidationError:
            continue
        texts = answer.when, answer.sender, answer.topic, answer.english
        yield (
            answer.line,
            Form(answer.kind, *(" ".join(storable(text or "").split()) for text in texts)),
        )


def _schema(count: int) -> JsonSchema:
    text = {"type": "string"}
    kind = text | {"enum": list(get_args(FormKind))}
    form = record(
        line={"type": "integer"}, english=text, kind=kind, when=text, sender=text, topic=text
    )
    return record(lines={"type": "array", "items": form, "minItems": count, "maxItems": count})
