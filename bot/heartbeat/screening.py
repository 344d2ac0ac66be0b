"""Triage by a small local model, which cannot weigh a batch or word an alert reliably.

It is asked which task is nearest to one item, and then to check the item against that task alone.
Code decides from the odds of its answer, and the alert is in the item's own words. Every prompt
begins alike, so the server reads the instructions once, and each item once.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from bot.agent.fallback import ModelOrFallback
from bot.agent.models.json_answer import read_json_object, record
from bot.agent.models.messages import JsonSchema, UserMessage
from bot.agent.models.protocol import Request, Response
from bot.agent.work import Work
from bot.conversation.restating import telling_words
from bot.heartbeat.faithfulness import own_words
from bot.heartbeat.finding import DueDate, Finding
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.report import Report
from bot.heartbeat.tasks.forms import deadline_in
from bot.heartbeat.tasks.task import Task
from bot.heartbeat.verdict import BadVerdict, Verdict, joined
from bot.schedule.resolve import resolve
from bot.schedule.schedule import Once
from bot.schedule.when import UnclearTime
from bot.settings.models import ModelSpec
from bot.sources.readers.mail_facts import Bulk
from bot.sources.wording import POSITIONS
from bot.text.fence import fenced
from bot.text.i18n import N_, _
from bot.text.markdown import shorten
from bot.text.prompts import prompt
from bot.text.size import cut, pieces
from storage.stores.evidence import SENT

ITEM_TOKENS, FACTS_TOKENS, GUIDANCE_TOKENS = 350, 200, 150
"""Two cores read some 20 tokens a second, and no call may come near the time-out."""

SHOWN_BESIDES = ("Previous message in the thread", "Clashes with")
TELLING_REMARKS = (*Bulk, POSITIONS["cc"], "sent by the user")
CHECK_TOKENS = 120
THRESHOLD, BULK_PENALTY = 2.5, 2.0
"""In the log of the odds that the model says to tell. The threshold suits SmolLM3-3B."""

UNSURE = -1.0
"""With a second opinion, an item is dropped only below these odds."""

LEAST_LIKENESS = 0.45
NOT_USEFUL, MISSED = -3.0, 6.0
"""What an example that is like the item adds to those odds. Two Not useful count at most."""

TROUBLE = telling_words("not fail error cancel late delay overdue urgent problem reject declined")
"""With one of these that its example lacks, an item may be the opposite news in the same words."""

MOST_PIECES = 4
SURE = 12.0
NAMES_A_DUE_DATE = re.compile(r"(?i)\b(?:due|deadline|payable|by|bis|fällig|antes del|avant le)\b")


class Metering(Protocol):
    async def call(
        self, work: Work, purpose: str, model: ModelOrFallback, request: Request
    ) -> Response: ...

    async def usd_left(self, work: Work, purpose: str, spec: ModelSpec, share: float) -> float: ...


@dataclass(frozen=True)
class Screening:
    meter: Metering
    model: ModelOrFallback
    work: Work
    report: Report

    async def run(self) -> Verdict:
        return joined([await self._judge(item) for item in self.report.evidence.values()])

    async def clear_noise(self) -> Verdict | None:
        """None if any of it may matter, and so is for a larger model to judge."""
        for item in self.report.evidence.values():
            _piece, _task, odds, taught = await self._weigh(item, UNSURE)
            if odds + taught > UNSURE:
                return None
        return Verdict(N_("The triage model was sure that it fits no task."), [], is_screened=True)

    async def _weigh(self, whole: NewsItem, enough: float) -> tuple[NewsItem, Task, float, float]:
        """The first piece whose odds are enough, or the last: its task, odds and feedback."""
        is_bulk = Bulk.MAILING in whole.background.remarks
        for piece in pieces(whole.text, ITEM_TOKENS)[: 1 if is_bulk else MOST_PIECES] or [""]:
            item = replace(whole, text=piece)
            task = await self._nearest(item, list(self.report.tasks.values()))
            odds = await self._check(item, task) - BULK_PENALTY * is_bulk
            taught = self._feedback(item, task)
            if odds + taught > enough:
                break
        return item, task, odds, taught

    async def _judge(self, whole: NewsItem) -> Verdict:
        item, task, odds, taught = await self._weigh(whole, THRESHOLD)
        nearest = shorten(task.text, 80)
        if odds + taught <= THRESHOLD:
            reason = N_(
                "The triage model was not sure enough that it fits the nearest task, “{task}”.",
                task=nearest,
            )
            if odds > THRESHOLD:
                reason = N_(
                    "It seemed to fit the nearest task, “{task}”, but your feedback on one like "
                    "it said no.",
                    task=nearest,
                )
            return Verdict(reason, [], is_screened=True)
        lead = "" if odds > THRESHOLD else _("This is like one that you said mattered:") + " "
        finding = Finding(
            "store_memory" if item.only_task == SENT else "notify",
            lead + own_words([item], task.text),
            task.priority or "medium",
            task.text,
            [whole],
            due=await self._due_date(item),
        )
        return Verdict(
            N_("It fits the nearest task, “{task}”.", task=nearest), [finding], is_screened=True
        )

    async def _nearest(self, item: NewsItem, tasks: Sequence[Task]) -> Task:
        """The task to which the model says yes most firmly."""
        if len(tasks) == 1:
            return tasks[0]
        questions = (f"Is it about {_quoted(task)}? Yes or No." for task in tasks)
        odds = [_odds(await self._ask(item, question, 1)) for question in questions]
        return tasks[odds.index(max(odds))]

    async def _check(self, item: NewsItem, task: Task) -> float:
        text = {"type": "string", "maxLength": 160}
        schema = record(about=text, check=text, tell={"type": "string", "enum": ["yes", "no"]})
        response = await self._ask(item, f"Check: {_quoted(task)}", CHECK_TOKENS, schema)
        if (read_json_object(response.message.text) or {}).get("tell") not in ("yes", "no"):
            raise BadVerdict
        return _odds(response)

    def _feedback(self, item: NewsItem, task: Task) -> float:
        """Only what the user has said outright counts, and only if the likest example agrees."""
        others = (one for one in self.report.situation.examples if one.item_id != item.item_id)
        alike = [one for one in others if one.likeness(item) >= LEAST_LIKENESS]
        if not alike:
            return 0
        if max(alike, key=lambda one: one.likeness(item)).wanted:
            return MISSED * any(one.wanted and one.is_explicit for one in alike)
        trouble = TROUBLE & telling_words(f"{item.title} {item.text}")
        needless = [one for one in alike if not one.wanted and trouble <= one.words]
        return 0 if task.priority == "high" else NOT_USEFUL * min(len(needless), 2)

    async def _due_date(self, item: NewsItem) -> DueDate | None:
        """The model only copies the words, and code works out the date."""
        if not NAMES_A_DUE_DATE.search(item.text):
            return None
        question = 'Copy the date by which something must be paid or done, or give "".'
        response = await self._ask(item, question, 40, record(date={"type": "string"}))
        words = str((read_json_object(response.message.text) or {}).get("date", ""))
        with suppress(UnclearTime):
            if words and words.casefold() in item.text.casefold():
                zone = self.report.situation.zone
                if isinstance(due := resolve(deadline_in(words), item.timestamp, zone), Once):
                    return DueDate.on(due.at.astimezone(zone).date(), zone)
        return None

    async def _ask(
        self, item: NewsItem, question: str, most_tokens: int, schema: JsonSchema | None = None
    ) -> Response:
        situation = self.report.situation
        guidance = cut("\n".join(situation.guidance), GUIDANCE_TOKENS)
        about = "\n".join(filter(None, [situation.person.shown(FACTS_TOKENS), guidance]))
        request = Request(
            prompt(__file__, "screening") + (f"\n\nAbout this person:\n{about}" if about else ""),
            [UserMessage(f"{_shown(item)}\n{question}")],
            schema=schema,
            max_output_tokens=most_tokens,
            thinking="off",
            with_odds=True,
        )
        return await self.meter.call(self.work, "triage", self.model, request)


def _shown(item: NewsItem) -> str:
    besides = item.background.lines
    lines = {
        "From": shorten(item.author or item.source_name, 100),
        "Title": shorten(item.title, 150),
        "What changed": shorten(item.change, 300),
        **{name: shorten(besides.get(name, ""), 250) for name in SHOWN_BESIDES},
    }
    head = "".join(f"{name}: {text}\n" for name, text in lines.items() if text)
    telling = [one for one in item.background.remarks if one in TELLING_REMARKS]
    remarks = f"\nWe know: {'; '.join(telling)}." if telling else ""
    return fenced(head + " ".join(item.text.split())) + remarks


def _quoted(task: Task) -> str:
    return f'"{shorten(task.text, 300)}"'


def _odds(response: Response) -> float:
    """Of yes against no, at the last place where the model chose between them."""
    for choices in reversed(response.token_odds):
        yes, no = _share(choices, "yes"), _share(choices, "no")
        if yes + no > 0.5 or len(response.token_odds) == 1:
            return math.log((yes + 1e-7) / (no + 1e-7))
    # An old server gives no odds.
    return (
        SURE
        if re.findall(r"\b(?:yes|no)\b", response.message.text.lower())[-1:] == ["yes"]
        else -SURE
    )


def _share(choices: Mapping[str, float], word: str) -> float:
    return sum(share for token, share in choices.items() if token.strip('" ').lower() == word)
