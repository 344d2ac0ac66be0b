"""What one task asks for, and so what has to decide it: code, the triage model or the clock."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from zoneinfo import ZoneInfo

from bot.heartbeat.tasks import doubts, wording
from bot.heartbeat.tasks.caching import cached_by_line
from bot.heartbeat.tasks.forms import Form
from bot.heartbeat.tasks.marks import Marks
from bot.heartbeat.tasks.rule import EMPTY_FIELD, TYPED_FIELD, Rule, read_rule, with_phrase_quoted
from bot.heartbeat.tasks.sentences import STOPS, form_of
from bot.heartbeat.tasks.task import NOTICE, Kind, Task
from bot.heartbeat.tasks.timing import Timing, time_in_task, time_of_errand
from bot.schedule.english import DURATION
from bot.schedule.phrases import find_phrases
from bot.schedule.resolve import resolve
from bot.schedule.schedule import Schedule
from bot.schedule.vocabulary import fold, pattern
from bot.schedule.when import UnclearTime
from bot.text.i18n import ENGLISH, N_, speaking
from bot.text.words import word_set

SOURCE_WORDS = {
    "email": re.compile(
        r"\b(?:e-?mails?|e-?mailed|g?mails?|inbox|mailbox)\b(?! me)|邮[件箱]|メール"
    ),
    "calendar": re.compile(r"\bcalendars?\b|\bmy (?:agenda|meetings)\b|日历|日程|カレンダー"),
    "feed": re.compile(r"\b(?:rss|feeds|(?:my|the|news|atom) feed)\b|订阅源|フィード"),
}

# Code takes a task only if it knows every word, so no wish of the user's is dropped unread.
PLAIN_WORDS = word_set("""
    please tell alert notify warn remind ping let me know watch monitor check look keep an eye out
    announce give about for of on if when whenever a the my your any all each every one and or is
    are that there has have it to in""")
HEALTH_SUBJECTS = word_set("""
    source sources tool tools integration integrations connection connections skill skills""")
HEALTH_STATES = word_set("""
    health healthy unhealthy status break breaks broken fail fails failing failed failures errors
    stop stops working down disconnected disconnects problems unreachable""")
HEALTH_WORDS = HEALTH_SUBJECTS | HEALTH_STATES | word_set("connected go goes data still")
EVENT_SUBJECTS = word_set("event events meeting meetings appointment appointments calendar")
EVENT_STATES = word_set("upcoming coming before soon starting starts start ahead next")
EVENT_WORDS = EVENT_SUBJECTS | EVENT_STATES
EVENT_WORDS |= word_set("up they minutes min hour hours h within shortly heads-up")
LENGTH = pattern(rf"\b{DURATION}")
LEAD_TIME = pattern(rf"\b{DURATION} (?:before(?:hand)?|ahead|early|earlier|in advance|prior)\b")

# Work that has a result even when nothing is new.
PRODUCES = re.compile(
    r"\b(?:summar\w+|digest|brief(?:ing)?|round-?up|recap|remind me|pick|compile|suggest|send me)\b"
    r"|汇总|总结|まとめ|要約"
)
WORK_ON_FINDS = re.compile(r"\b(?:and|then) (?:summari[sz]e|send me) (?:them|those|any\w*)\b")
READS = re.compile(rf"{wording.POLITE}(?:read|review|sweep|process)\b")
LOOKS_FOR_NEWS = re.compile(
    r"\b(?:for|if|whether|new|unread|urgent|any|anything)\b|新|紧急|未读|是否|有没有|緊急|未読"
)
NAMES_NEWS = re.compile(
    r"\b(?:new|unread|urgent|any|anything|(?:e-?)?mails?|inbox|messages|replies|alerts|alarms"
    r"|errors|failures|outages|changes|mentions|notifications|requests|warnings)\b|邮件|メール"
)
ONLY_TERMS = N_('A free rule has terms alone, such as from:bank subject:"payment failed".')


@dataclass(frozen=True)
class Meaning:
    """All that a task's words say. Only what its time comes to depends on the moment."""

    task: Task
    """As it is without a schedule."""

    timing: Timing | None
    waits_for_news: bool
    """Its time says only how often to look."""

    warnings_with_schedule: tuple[str, ...] = ()
    warnings_without: tuple[str, ...] = ()
    form: Form | None = None
    """If it is one of the set sentences."""

    is_brief: bool = False
    hint: str = ""
    """Words that seem to name a time, and that the parser has not used."""

    is_foreign: bool = False

    def at(self, now: datetime, zone: ZoneInfo) -> tuple[Task, tuple[str, ...]]:
        """The task as the parser reads it, and anything that its writer should be told about it."""
        schedule, warnings = _schedule(self.timing, now, zone)
        task = self.task
        if schedule and self.timing:
            task = replace(task, schedule=schedule, time_words=fold(self.timing.words))
        if schedule and not self.waits_for_news:
            kind: Kind = "brief" if self.is_brief else "scheduled"
            task = replace(task, kind=kind, rule=None, due_dates=None)
        elif task.kind == "events":
            task = replace(task, needs=task.needs | {"calendar"})
        warnings += self.warnings_with_schedule if schedule else self.warnings_without
        return task, warnings if task.active else ()


@cached_by_line
def understand(text: str, marks: Marks) -> Meaning:
    own, request = time_in_task(text, exceptions=True)
    timing = _timing(marks.timing, own, text)
    rule = read_rule(request)
    kind = _kind(request, rule)
    is_brief = wording.DAYS_BRIEF.fullmatch(fold(request)) is not None
    waits_for_news = bool(timing and timing.only_polls and _waits(timing, kind, request))
    task = Task(
        key=key_of(text, marks.timing.words if marks.timing else ""),
        text=text,
        kind=kind,
        active=marks.active,
        priority=marks.priority,
        rule=rule,
        needs=frozenset(
            name for name, words in SOURCE_WORDS.items() if words.search(fold(request))
        ),
        due_dates=wording.due_dates(request) if kind == "watch" else None,
    )
    form = form_of(text)
    if form and kind == "events" and not _other_lead_time(request):
        form = None  # It asks for the notice that comes anyway.
    unused = _unused_words(request, kind)
    is_scheduled = timing is not None and not timing.unread and not waits_for_news
    if is_scheduled:
        # In "mail that I haven't answered in two days", the time is not when to run.
        is_patience = own and not text.startswith(own.words) and doubts.ABSENCE.search(fold(text))
        hint = timing.words if timing and (is_patience or doubts.is_no_schedule(request)) else ""
    elif kind == "watch":
        hint = doubts.time_hint(request) or (timing.unread if timing else "")
    else:
        hint = _other_lead_time(request) or "" if kind == "events" else ""
    if is_scheduled and own and doubts.is_foreign(request) and not doubts.is_familiar(request):
        # Of "16:00 jeden Freitag", only the hour was read.
        hint = hint or doubts.time_hint(request)
    return Meaning(
        task,
        timing,
        waits_for_news,
        warnings_with_schedule=unused if waits_for_news else _watch_on_schedule(text),
        warnings_without=unused or _time_in_watch(text, kind, timing),
        form=form,
        is_brief=is_brief,
        hint=hint,
        is_foreign=kind == "watch" and not is_scheduled and doubts.is_foreign(request),
    )


@cached_by_line
def as_guidance(text: str, said: str, is_under_rules: bool, has_quiet_hours: bool) -> Meaning:
    """`text` is what the models are shown, and `said` the line without its heading."""
    form = form_of(said)
    is_foreign = not is_under_rules and doubts.is_foreign(said)
    hint, unmuted = doubts.pause_hint(said), tuple[str, ...]()
    if not (hint or is_under_rules or has_quiet_hours):
        hint = doubts.time_hint(said)
    if STOPS.match(fold(said)) and not (form or hint):
        unmuted = (
            N_("this guides the models, but silences no filter. Name only a sender or a subject."),
        )
    return Meaning(
        Task(key_of(text), text, "guidance"),
        timing=None,
        waits_for_news=False,
        warnings_without=unmuted,
        form=form if form and form.kind in ("pause", "mute") else None,
        hint=hint,
        is_foreign=is_foreign and not has_quiet_hours,
    )


def _waits(timing: Timing, kind: Kind, request: str) -> bool:
    """Whether a task that says only how often is a watch. A daily round of checks is not."""
    if kind != "watch":
        return True
    if timing.is_daily_or_rarer:
        folded = fold(request)
        is_about_news = wording.WATCHES.match(folded) or NAMES_NEWS.search(folded)
        return bool(is_about_news) and _watches(request)
    return _watches(request)


def _unused_words(request: str, kind: Kind) -> tuple[str, ...]:
    if kind == "watch" and (empty := EMPTY_FIELD.search(request)):
        problem = N_("“{words}” has no value, so a model has to judge this.", words=empty[0])
        return (f"{problem} {ONLY_TERMS}",)
    if kind == "watch" and TYPED_FIELD.search(request):
        problem = N_("this mixes a filter with other words, so a model has to judge it.")
        # In "from:bank never newsletters", the other words are not the rest of a name.
        is_prohibition = re.search(rf"\s{wording.FORBIDS.pattern}", request.lower())
        quoted = None if is_prohibition else with_phrase_quoted(request)
        fix = (
            N_("For a free rule, put the phrase in quotes: {filter}", filter=quoted)
            if quoted
            else ONLY_TERMS
        )
        return (f"{problem} {fix}",)
    return ()


def _watch_on_schedule(text: str) -> tuple[str, ...]:
    if any(wording.WATCHES.match(fold(later)) for later in wording.sentences(text)[1:2]):
        return (N_("all of this runs on its schedule. Give a watch a line of its own."),)
    return ()


def _time_in_watch(text: str, kind: Kind, timing: Timing | None) -> tuple[str, ...]:
    if any(map(_has_own_time, wording.sentences(text)[1:])):
        return (N_("all of this is a watch. Give a scheduled task a line of its own."),)
    if kind == "watch" and timing is None and (time := time_of_errand(text)):
        return (
            N_(
                "this is a watch, so nothing is scheduled for “{time}”. Use /remind, or put the "
                "time first and a comma after it.",
                time=time,
            ),
        )
    return ()


def _other_lead_time(request: str) -> str | None:
    for length in LENGTH.finditer(fold(request)):
        if not any(phrase.when.delay == NOTICE for phrase in find_phrases(f"in {length[0]}")):
            return request[length.start() : length.end()]
    return None


def _has_own_time(sentence: str) -> bool:
    timing, request = time_in_task(sentence)
    return bool(timing and not timing.only_polls and wording.asks(request))


def _timing(inherited: Timing | None, own: Timing | None, text: str) -> Timing | None:
    timing = inherited.plus(own) if inherited and own else own or inherited
    # "Remind me at 5pm" is asked once; "08:00 send the news" is a routine.
    if timing and not timing.when.names_day and not wording.REMINDS.search(fold(text)):
        return timing.repeating()
    return timing


@lru_cache  # The lines under a heading all have its time.
@speaking(ENGLISH)  # What is cached is shared by everyone.
def _schedule(
    timing: Timing | None, now: datetime, zone: ZoneInfo
) -> tuple[Schedule | None, tuple[str, ...]]:
    if timing is None:
        return None, ()
    if timing.unread:
        return None, (
            N_(
                "“{words}” was not understood as part of the time, so this is not scheduled. Try "
                "“every weekday at 8, …”.",
                words=timing.unread,
            ),
        )
    try:
        schedule = resolve(timing.when, now, zone)
    except UnclearTime as error:
        return None, (
            N_("“{words}” is not used as a schedule. {cause}", words=timing.words, cause=error),
        )
    if schedule.next_after(now, zone) is None:
        return schedule, (N_("{when} has passed.", when=schedule.describe(zone)),)
    return schedule, ()


def _kind(request: str, rule: Rule | None) -> Kind:
    if rule:
        return "rule"
    words = set(wording.words_of(LEAD_TIME.sub("before", fold(request)))) - PLAIN_WORDS
    if words <= HEALTH_WORDS and words & HEALTH_SUBJECTS and words & HEALTH_STATES:
        return "health"
    if words <= EVENT_WORDS and words & EVENT_SUBJECTS and words & EVENT_STATES:
        return "events"
    return "watch"


def _watches(request: str) -> bool:
    folded = fold(request)
    condition = wording.CONDITION.search(folded) or WORK_ON_FINDS.search(folded)
    # In "check the inbox, and if any is urgent summarise it", the work waits for news too.
    if PRODUCES.search(folded[: condition.start()] if condition else folded):
        return False
    # A title may come first: "Inbox: check for urgent mail".
    for clause in (folded, *re.split(r": (?:\d\. )?", folded, maxsplit=1)[1:]):
        if wording.WATCHES.match(clause):
            return True
        if wording.CHECKS.match(clause):
            sources = (words.search(folded) for words in SOURCE_WORDS.values())
            return bool(LOOKS_FOR_NEWS.search(folded) or any(sources))
        if READS.match(clause):
            return NAMES_NEWS.search(folded) is not None
    # With no verb to go by, "disk alerts" is something that arrives, and "weather" is not.
    return not wording.asks_anywhere(request) and NAMES_NEWS.search(folded) is not None


def key_of(text: str, context: str = "") -> str:
    words = f"{text.rstrip('.。 ')} | {context}"
    plain = " ".join(unicodedata.normalize("NFKC", words).casefold().split())
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:12]
