"""The typed form of a line, from a set sentence or from the model, and the task that it makes."""

import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks import wording
from bot.heartbeat.tasks.rule import Rule, Term, read_rule
from bot.heartbeat.tasks.task import Kind, Task
from bot.schedule.pause import read_pause
from bot.schedule.quiet import QuietHours
from bot.schedule.resolve import resolve
from bot.schedule.schedule import Schedule
from bot.schedule.vocabulary import fold
from bot.schedule.when import Clock, UnclearTime, When
from bot.schedule.words import read_when
from bot.text.i18n import N_

FormKind = Literal[
    "watch",
    "filter",
    "schedule",
    "day_brief",
    "expectation",
    "before_event",
    "clashes",
    "i_owe_reply",
    "they_owe_reply",
    "pause",
    "mute",
    "guidance",
]

END_OF_WORK = Clock(17)
"""The hour of a deadline that names only a day."""

LONGEST_LENGTH = timedelta(days=30)
DEADLINE_LEAD = re.compile(r"\b(?:by|before|until|till)\b(?= )")
LENGTH_FRAME = re.compile(r"^(?:in|within|for|after) | (?:before(?:hand)?|ahead|in advance)$")
OUTSIDERS = re.compile(r"\b(?:client|customer|external)s?\b")
NOT_IN_A_TITLE = re.compile(
    r"\b(first|last|next|important|big|long|online|remote|virtual|in-person|early|late|internal)"
    r" (?:meeting|event|appointment|call)"
)
PREP = re.compile(r"\bprep\w*|\bbrief(?:ing| me|$)|\bbackground|\bsummar|\bcontext|\bcatch me up")


@dataclass(frozen=True)
class Form:
    kind: FormKind
    when: str = ""
    """In English: a time, a repeat, a length or a stretch."""

    sender: str = ""
    topic: str = ""
    """Both are words of the line, since items are searched for them."""

    english: str = ""
    """The whole line."""

    filter: str = ""
    """As the user wrote it. The model gives none."""

    def applied_to(self, line: Task, now: datetime, zone: ZoneInfo) -> Task:
        """Raises `UnclearTime`."""
        task = replace(line, schedule=None, rule=None, due_dates=None, time_words=fold(self.when))
        match self.kind:
            case "watch":
                return replace(task, kind="watch", due_dates=wording.due_dates(self.english))
            case "filter":
                return replace(task, kind="rule", rule=self._required_rule())
            case "schedule" | "day_brief":
                kind: Kind = "scheduled" if self.kind == "schedule" else "brief"
                return replace(task, kind=kind, schedule=resolve(read_when(self.when), now, zone))
            case "expectation":
                deadline = read_deadline(self.when, now, zone)
                return replace(task, kind=self.kind, schedule=deadline, rule=self._expected())
            case "before_event":
                return self._lead_time(task)
            case "clashes":
                return replace(task, kind="clashes", needs=frozenset({"calendar"}))
            case "i_owe_reply" | "they_owe_reply":
                kind = "owed" if self.kind == "i_owe_reply" else "awaited"
                task = replace(task, needs=frozenset({"email"}), rule=self.rule())
                return replace(task, kind=kind, length=read_length(self.when))
            case "pause":
                return self._pause(task, now, zone)
            case "mute" | "guidance":
                rule = (
                    _muting(f"{self.sender} {self.topic}".strip()) if self.kind == "mute" else None
                )
                return replace(task, kind="guidance", rule=rule)

    def rule(self) -> Rule | None:
        if self.filter:
            return read_rule(self.filter)
        sender = [(Term("from", self.sender),)] if self.sender else []
        about = _mentioning(self.topic)
        groups = (*sender, *(about.groups if about else ()))
        return Rule(groups) if groups else None

    def _required_rule(self) -> Rule:
        if rule := self.rule():
            return rule
        raise UnclearTime(N_("Say from whom or about what, as in from:dana or subject:backup."))

    def _expected(self) -> Rule:
        """A mail that only mentions the topic in passing must not close the expectation."""
        rule = self._required_rule()
        if not self.filter:
            own = rule.only("from").groups
            topics = (term.value for term in rule.terms() if term.field is None)
            rule = Rule((*own, *((Term("subject", one), Term("from", one)) for one in topics)))
        return rule.with_whole_names() if self.filter or self.sender else rule

    def _lead_time(self, task: Task) -> Task:
        english = fold(self.english)
        if vague := NOT_IN_A_TITLE.search(english):
            raise UnclearTime(
                N_(
                    "I cannot tell which events are “{words}”. Name a word of their title.",
                    words=vague[1],
                )
            )
        # A guest's name is looked for in the whole event.
        rule = _mentioning(f"{self.topic} {self.sender}")
        return replace(
            task,
            kind="lead",
            length=read_length(self.when),
            rule=rule,
            needs=frozenset({"calendar"}),
            with_prep=PREP.search(english) is not None,
            with_outsiders=bool(OUTSIDERS.search(english)) and not self.sender,
        )

    def _pause(self, task: Task, now: datetime, zone: ZoneInfo) -> Task:
        try:
            return replace(task, kind="guidance", quiet_hours=QuietHours.parse(self.when))
        except ValueError:
            return replace(task, kind="pause", pause=read_pause(self.when, now, zone))


def deadline_in(words: str) -> When:
    """Of "by Thursday", "within 3 days" or "by 7 each day". Raises `UnclearTime`."""
    words = re.sub(r"\bwithin\b", "in", fold(words).strip(" .!"))
    try:
        when = read_when(DEADLINE_LEAD.sub("at", words))
    except UnclearTime:
        when = read_when(" ".join(DEADLINE_LEAD.sub("", words).split()))
    has_hour = when.names_time or when.delay or when.keeps_time or when.interval or when.cron
    if when.weekdays and not (when.recurring or when.days or when.weeks_ahead or has_hour):
        when = replace(when, not_today=True)  # On a Monday, "by Monday" is not "by tonight".
    return when if has_hour else replace(when, clocks=(END_OF_WORK,))


def is_deadline(words: str) -> bool:
    try:
        deadline_in(words)
    except UnclearTime:
        return False
    return True


def read_deadline(words: str, now: datetime, zone: ZoneInfo) -> Schedule:
    return resolve(deadline_in(words), now, zone)


def read_length(words: str) -> timedelta:
    when = read_when(f"in {LENGTH_FRAME.sub('', fold(words).strip())}")
    length = when.delay or timedelta(days=when.offset.days if when.offset else 0)
    if when.problem or when.names_time or not timedelta() < length <= LONGEST_LENGTH:
        raise UnclearTime(
            N_("Give a length of up to {most} days, such as “2 hours”.", most=LONGEST_LENGTH.days)
        )
    return length


def _muting(words: str) -> Rule | None:
    """Of "Acme and Globex", either. Of "Acme newsletters", both words."""
    listed = [_mentioning(one) for one in re.split(r", | and | or ", words)]
    parts = [rule.terms() for rule in listed if rule]
    if len(parts) > 1:
        phrases = (" ".join(term.value for term in terms) for terms in parts)
        return Rule((tuple(Term(None, phrase, is_whole=True) for phrase in phrases),))
    return Rule(tuple((replace(term, is_whole=True),) for term in parts[0])) if parts else None


def _mentioning(words: str) -> Rule | None:
    """All of the words, in any order. A term finds longer words, so the singular finds both."""
    terms = [
        re.sub(r"^([^@]*[a-z]{3}[^siu@])s$", r"\1", word.strip("\"“”'")) for word in words.split()
    ]
    wanted = [term for term in terms if any(map(str.isalnum, term))]
    return Rule(tuple((Term(None, term),) for term in wanted)) if wanted else None
