"""Playing a case: its items arrive a few at a time, and each time the heartbeat ticks."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bot.agent.hooks import Stopped
from bot.agent.models.protocol import ContextOverflow, ModelError, NoRoomToAnswer
from bot.agent.work import Work
from bot.heartbeat import task_list
from bot.heartbeat.judges import Escalation, Triage
from bot.heartbeat.report import Report
from bot.heartbeat.tasks.lines import LITERAL
from bot.heartbeat.ticks import Ticks
from bot.heartbeat.verdict import BadVerdict, Verdict
from bot.memory.documents import marks
from bot.memory.documents.store import HEARTBEAT, MEMORY
from bot.memory.item import Item
from bot.service.app import App
from bot.service.evaluation.cases import Case, LabelledItem
from bot.settings import Settings
from bot.sources import own_addresses
from bot.sources.mail.filing import MailFiling
from bot.sources.news import take_in
from bot.sources.readers.mail import mail_item
from storage.stores import alerts, evidence, heartbeats, judgments, users
from storage.stores.mails import EMAIL, INBOX, SENT
from storage.stores.users import User
from storage.transaction import Transaction

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
"""Fixed, so that the same case gives the same prompts, whose answers are remembered."""

TOGETHER, APART = 5, timedelta(hours=1)


class CountingTriage(Triage):
    invalid_verdicts = 0
    failure: Exception | None = None
    """A tick keeps its news for later, but a score must not count that as silence."""

    async def judge(self, work: Work, report: Report) -> Verdict:
        try:
            return await super().judge(work, report)
        except (BadVerdict, NoRoomToAnswer):
            self.invalid_verdicts += 1
            raise
        except (ModelError, Stopped) as error:
            self.failure = None if isinstance(error, ContextOverflow) else error
            raise


@dataclass(frozen=True)
class Outcome:
    item: LabelledItem
    alerted: bool
    has_right_task: bool
    feedback_before: int
    """How many pieces of feedback had been given when it came."""


async def play(
    case: Case,
    triage: CountingTriage,
    folder: Path,
    progress: Callable[[int], None],
    feedback: int = 0,
) -> list[Outcome]:
    """The first `feedback` alerts and misses get an answer. Raises `ModelError` or `Stopped`."""
    now, given = START, 0
    outcomes: list[Outcome] = []
    with tempfile.TemporaryDirectory(dir=folder) as home:
        async with App(Settings(Path(home)), lambda: now) as app:
            db, user = app.db, await app.db.write_global(_move_in, app, case)
            ticks = Ticks(
                db,
                app.locks,
                app.documents,
                app.gate,
                triage,
                Escalation(_no_agent, _no_agent),
                None,
                _no_poll,
            )
            for start in range(0, len(case.items), TOGETHER):
                now, group = now + APART, case.items[start : start + TOGETHER]
                ids = await db.write(user.id, _arrive, user, case, group)
                await ticks.trigger(user.id)
                if triage.failure:
                    raise triage.failure
                found = await db.write(
                    user.id, _outcomes, user, case, dict(zip(ids, group, strict=True)), given
                )
                for item_id, outcome in found.items():
                    if given < feedback and (outcome.alerted or outcome.item.alert):
                        await db.write(user.id, _answer, user, item_id, outcome)
                        given += 1
                outcomes += found.values()
                progress(len(found))
    return outcomes


def _move_in(tx: Transaction, app: App, case: Case) -> User:
    user = users.create(tx, case.name) if case.name else users.owner(tx)
    app.documents.ensure_files(tx, user)
    heartbeats.start(tx, user.id)
    own_addresses.declare(tx, user.id, case.address.lower(), is_own=True)
    tasks = [LITERAL + " ".join(task.split()) for task in case.tasks]
    file = "\n".join([*tasks, "", "## Rules", *(f"- {line}" for line in case.guidance)])
    app.documents.change(tx, user, HEARTBEAT, lambda _: file, "edit")
    app.documents.change(tx, user, MEMORY, lambda _: "\n".join(case.facts), "edit")
    if case.has_marked_facts:
        marks.mark(tx, user.id, case.facts)
    task_list.current(tx, app.documents, user)
    return user


def _arrive(tx: Transaction, user: User, case: Case, group: Sequence[LabelledItem]) -> list[int]:
    filing, ids = MailFiling(tx, user.id), []
    for one in group:
        if one.source_kind == EMAIL:
            mail = mail_item(one.as_mail(case.address, tx.now), one.source_id, tx.now)
            facts = replace(mail.facts, sent=one.sent, folder=SENT if one.sent else INBOX)
            ids.append(filing.take_in(replace(mail, facts=facts), news=not one.sent).item_id)
        else:
            item = Item(
                one.id, one.source_kind, one.source_id, one.text, tx.now, one.title, one.author
            )
            ids.append(take_in(tx, user.id, item, news=True).item_id)
    return ids


def _outcomes(
    tx: Transaction, user: User, case: Case, group: dict[int, LabelledItem], given: int
) -> dict[int, Outcome]:
    evidence.drop_about(tx, user.id, list(group))  # What could not be judged counts as silence.
    found = {}
    for item_id, item in group.items():
        tasks = {alert.task for alert, _ in alerts.on_item(tx, user.id, item_id, START)}
        tasks &= {" ".join(task.split()) for task in case.tasks}
        wanted = " ".join(case.tasks[item.task].split()) if item.task is not None else None
        if not item.sent:
            found[item_id] = Outcome(item, bool(tasks), wanted in tasks, given)
    return found


def _answer(tx: Transaction, user: User, item_id: int, outcome: Outcome) -> None:
    """Done for a right alert, Not useful for a needless one, and a word about a missed one."""
    wanted = outcome.item.alert
    judgments.note_feedback(
        tx, user.id, [item_id], wanted=wanted, is_explicit=wanted != outcome.alerted
    )


async def _no_agent(_: Work) -> None:
    """An escalation goes as a plain alert, since only the decision is scored."""


async def _no_poll(_: int) -> None:
    pass
