"""Scoring a triage model on the bundled cases, which are invented and model-labelled."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from bot.agent.models.protocol import NoRoomToAnswer
from bot.agent.work import Work
from bot.heartbeat import report
from bot.heartbeat.judges import Triage
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.report import Situation
from bot.heartbeat.tasks.editing import add_task
from bot.heartbeat.tasks.parser import parse
from bot.heartbeat.verdict import BadVerdict

CASES = Path(__file__).with_name("cases")
BATCH = 5
"""News comes a few items at a time."""


@dataclass
class Score:
    items: int = 0
    deserved: int = 0
    alerted: int = 0
    correct: int = 0
    invalid_verdicts: int = 0

    @property
    def precision(self) -> float | None:
        return self.correct / self.alerted if self.alerted else None

    @property
    def recall(self) -> float:
        return self.correct / self.deserved


async def evaluate(
    triage: Triage, work: Work, now: datetime, progress: Callable[[Score], None]
) -> Score:
    """An invalid verdict counts as silence. Raises `ModelError` or `Stopped`."""
    score, budget = Score(), await triage.budget()
    for path in sorted(CASES.glob("*.json")):
        case = json.loads(path.read_text(encoding="utf-8"))
        tasks = [parse(add_task("", text), now, work.user.zone).tasks[0] for text in case["tasks"]]
        situation = Situation(now, work.user.zone, tasks)
        deserving = {item["id"] for item in case["items"] if item["alert"]}
        waiting = [_news_item(number, item, now) for number, item in enumerate(case["items"])]
        while waiting:
            batch = report.fitting(situation, waiting[:BATCH], budget)
            del waiting[: len(batch)]
            try:
                verdict = await triage.judge(work, report.build(situation, batch, budget))
                findings = verdict.findings
            except (BadVerdict, NoRoomToAnswer):
                findings = []
                score.invalid_verdicts += 1
            alerted = {s.ref for f in findings if f.type != "store_memory" for s in f.news_items}
            score.items += len(batch)
            score.deserved += sum(news_item.ref in deserving for news_item in batch)
            score.alerted += len(alerted)
            score.correct += len(alerted & deserving)
            progress(score)
    return score


def _news_item(number: int, item: Mapping[str, Any], now: datetime) -> NewsItem:
    fields = {name: item[name] for name in ("source_kind", "source_id", "author", "title", "text")}
    return NewsItem(
        number, number, item["id"], source_name=item["source_id"], timestamp=now, **fields
    )
