"""The situation report: what the triage model reads, within a token budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.conversation.rebuild import local_time
from bot.heartbeat.examples import Example
from bot.heartbeat.news_items import NewsItem
from bot.heartbeat.person import Person
from bot.heartbeat.tasks.task import Task
from bot.text.fence import fenced
from bot.text.i18n import english_name
from bot.text.markdown import shorten
from bot.text.size import cut, fair_share, tokens

TASKS_SHARE, LARGEST_TASKS_SHARE = 0.25, 0.5
"""Long tasks are cut to fit the first. Tasks so many that they pass the second are split up."""

SHORTEST_TASK_TOKENS, LABEL_TOKENS = 30, 3
CONTEXT_SHARE = 0.15
SECTION_FRAME_TOKENS = 25
CHANGE_CHARACTERS = 800
FACTS_TOKENS = 600
EXAMPLES_SHOWN = 6


@dataclass(frozen=True)
class Situation:
    """What surrounds the evidence."""

    now: datetime
    zone: ZoneInfo
    tasks: Sequence[Task]
    guidance: Sequence[str] = ()
    person: Person = field(default_factory=Person)
    examples: Sequence[Example] = ()
    """The most like the evidence come first."""

    health: Sequence[str] = ()
    events: Sequence[str] = ()
    recent_alerts: Sequence[str] = ()
    last_alerts: dict[str, str] = field(default_factory=dict)
    """By thread."""

    deadlines: dict[int, str] = field(default_factory=dict)
    language: str | None = None


@dataclass(frozen=True)
class Report:
    text: str
    tasks: dict[str, Task]
    evidence: dict[str, NewsItem]
    deadlines: dict[str, int]
    situation: Situation


def task_groups(tasks: Sequence[Task], budget: int) -> list[list[Task]]:
    """Each is few enough to leave room for evidence in a report. Usually there is one."""
    groups: list[list[Task]] = []
    space = 0.0
    for task in tasks:
        size = min(tokens(task.text), SHORTEST_TASK_TOKENS) + LABEL_TOKENS
        if size > space:
            groups.append([])
            space = budget * LARGEST_TASKS_SHARE
        groups[-1].append(task)
        space -= size
    return groups


def fitting(situation: Situation, news_items: Sequence[NewsItem], budget: int) -> list[NewsItem]:
    """The first news items that fit, and at least one. The rest wait for the next batch."""
    space, batch = evidence_space(situation, budget), list[NewsItem]()
    for news_item in news_items:
        space -= tokens(entry(situation, "e000", news_item)) + 1
        if batch and space < 0:
            break
        batch.append(news_item)
    return batch


def evidence_space(situation: Situation, budget: int) -> int:
    return int(budget * (1 - CONTEXT_SHARE)) - tokens(_head(situation, budget)) - 10


def build(situation: Situation, batch: Sequence[NewsItem], budget: int) -> Report:
    evidence = {f"e{number}": news_item for number, news_item in enumerate(batch, start=1)}
    entries = [entry(situation, label, news_item) for label, news_item in evidence.items()]
    parts = [_head(situation, budget), _context(situation, budget), "# Evidence", *entries]
    tasks = {f"t{number}": task for number, task in enumerate(situation.tasks, start=1)}
    return Report(
        "\n\n".join(filter(None, parts)), tasks, evidence, _deadline_labels(situation), situation
    )


def entry(situation: Situation, label: str, news_item: NewsItem) -> str:
    what = "changed; only what differs is shown" if news_item.changed else "new"
    known = {
        "Source": f"{news_item.source_kind} ({news_item.source_name})",
        "From": news_item.author,
        "Title": news_item.title,
        "Our last alert on this thread": situation.last_alerts.get(news_item.thread, ""),
        "You asked to see this again because": news_item.recheck or "",
    }
    lines = {name: shorten(text, 200) for name, text in known.items()} | news_item.background.lines
    lines["What changed"] = shorten(news_item.change.replace("\n", "; "), CHANGE_CHARACTERS)
    head = "".join(f"{name}: {text}\n" for name, text in lines.items() if text)
    head += "Its own text:\n" if news_item.background.lines or news_item.change else ""
    remarks = [
        f"dated {local_time(news_item.timestamp, situation.zone)}",
        *news_item.background.remarks,
    ]
    return f"[{label}] {what}, {'; '.join(remarks)}\n{fenced(head + news_item.text)}"


def language_note(language: str | None) -> list[str]:
    """For a model that writes alerts. English needs none."""
    name = english_name(language)
    return (
        [f"Write what the person will read in {name}, whatever their task's language."]
        if name
        else []
    )


def _deadline_labels(situation: Situation) -> dict[str, int]:
    return {f"d{number}": one for number, one in enumerate(situation.deadlines, start=1)}


def _head(situation: Situation, budget: int) -> str:
    texts = [" ".join(task.text.split()) for task in situation.tasks]
    share = fair_share([tokens(text) for text in texts], int(budget * TASKS_SHARE))
    cap = max(SHORTEST_TASK_TOKENS, share)
    tasks = "\n".join(f"[t{n}] {cut(text, cap)}" for n, text in enumerate(texts, start=1))
    now = f"Local time: {local_time(situation.now, situation.zone)}"
    return "\n\n".join([now, *language_note(situation.language), f"# Tasks\n{tasks}"])


def _context(situation: Situation, budget: int) -> str:
    """Unlike evidence, this is only background, and may be cut."""
    about = situation.person.shown(min(FACTS_TOKENS, int(budget * CONTEXT_SHARE / 3)))
    own = {"Guidance": situation.guidance, "Health changes": situation.health}
    labels = _deadline_labels(situation).items()
    outside = {
        "Due dates that we follow": [
            f"[{label}] {situation.deadlines[one]}" for label, one in labels
        ],
        "Their feedback on earlier items": [
            str(one) for one in situation.examples[:EXAMPLES_SHOWN]
        ],
        "Coming events": situation.events,
        "Our alerts of the last hours": situation.recent_alerts,
    }
    sections = {title: "\n".join(lines) for title, lines in (own | outside).items() if lines}
    share = int(budget * CONTEXT_SHARE) - (tokens(about) + 5 if about else 0)
    # In a tiny window the later sections go, so that the first are more than their headings.
    sections = dict(list(sections.items())[: max(0, share) // (2 * SECTION_FRAME_TOKENS)])
    room = share - SECTION_FRAME_TOKENS * len(sections)
    cap = fair_share([tokens(text) for text in sections.values()], room)
    parts = [
        f"# {title}\n{fenced(cut(text, cap)) if title in outside else cut(text, cap)}"
        for title, text in sections.items()
    ]
    return "\n\n".join([f"# The person\n{about}", *parts] if about else parts)
