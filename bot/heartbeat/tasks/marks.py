"""Checkboxes, tags and settings: what a line says about a task, apart from the task itself."""

import re
from dataclasses import dataclass, replace

from bot.heartbeat.tasks.task import Priority
from bot.heartbeat.tasks.timing import Timing, time_in_field
from bot.heartbeat.tasks.wording import INACTIVE_WORDS
from bot.text.words import word_set

PRIORITIES: dict[str, Priority] = {
    **dict.fromkeys(("high", "urgent", "critical", "p0", "p1", "高"), "high"),
    **dict.fromkeys(("medium", "normal", "med", "p2", "中"), "medium"),
    **dict.fromkeys(("low", "p3", "低"), "low"),
}
OFF = word_set(f"{INACTIVE_WORDS} x ✓ ✔ - off pause 已完成 暂停 完了 停止") - {"log", "history"}
ON = word_set("active enabled on open pending todo")

TAG_FIRST = re.compile(r"\[([^\[\]]{0,40})\](?!\() ?|\(([^()]{1,40})\) ")
TAG_LAST = re.compile(r" ?[\[(（]([^\[\]()（）]{2,40})[\])）]$")
DONE_LABEL = re.compile(r"(?:done|paused|completed|disabled): ", re.IGNORECASE)
STRUCK_OUT = re.compile(r"~~([^~]+)~~")
PRIORITY_TITLE = re.compile(r"\b(high|medium|low)[ -]priority\b", re.IGNORECASE | re.ASCII)

TIME_FIELDS = word_set("""
    when schedule interval frequency cron time every cadence often how day days
    时间 频率 周期 時間 頻度 時刻 タイミング""")
PRIORITY_FIELDS = word_set("priority 优先级 優先度")
STATUS_FIELDS = word_set("status state 状态 状態")
# For a switch, the values that mean the task is off.
SWITCHES = {
    **dict.fromkeys(("enabled", "active"), word_set("false no off ❌")),
    **dict.fromkeys(("paused", "disabled", "done"), word_set("true yes x [x] ✅ ✓")),
}


@dataclass(frozen=True)
class Marks:
    active: bool = True
    priority: Priority | None = None
    timing: Timing | None = None
    tagged: bool = False  # A checkbox or a tag shows that the writer means a task.

    def timed(self, timing: Timing | None) -> "Marks":
        if timing is None:
            return self
        return replace(self, timing=self.timing.plus(timing) if self.timing else timing)


def take_tags(text: str, marks: Marks) -> tuple[str, Marks]:
    """The text without its checkbox and tags, and the marks with them."""
    marks = replace(marks, tagged=False)
    start = 0
    while tag := TAG_FIRST.match(text, start):
        if (tagged := _tagged(tag[1] or tag[2] or "", marks)) is None:
            break
        start, marks = tag.end(), tagged
    text = text[start:]
    if (tag := TAG_LAST.search(text)) and (tagged := _tagged(tag[1], marks)):
        text, marks = text[: tag.start()], tagged
    if struck := STRUCK_OUT.match(text):
        return struck[1], replace(marks, active=False, tagged=True)
    if label := DONE_LABEL.match(text):
        return text[label.end() :], replace(marks, active=False, tagged=True)
    return text, marks


def with_title(title: str, marks: Marks) -> Marks:
    named = PRIORITY_TITLE.search(title)
    return replace(marks, priority=PRIORITIES[named[1].lower()]) if named else marks


def with_setting(name: str, value: str, marks: Marks) -> Marks | None:
    """None if this is no setting: "Schedule: daily" is one, "Schedule: check for gaps" is not."""
    name, word = name.lower(), value.lower().strip("[] ")
    if TIME_FIELDS.intersection(name.split()) and (timing := time_in_field(value)):
        return marks.timed(timing)
    if name in PRIORITY_FIELDS and word in PRIORITIES:
        return replace(marks, priority=PRIORITIES[word])
    if name in STATUS_FIELDS and (word in OFF or word in ON):
        return replace(marks, active=marks.active and word in ON)
    if name in SWITCHES and len(word.split()) < 2:
        return replace(marks, active=marks.active and word not in SWITCHES[name])
    return None


def _tagged(tag: str, marks: Marks) -> Marks | None:
    for word in re.findall(r"[^\s|,:/]+", tag.lower()):
        if word in PRIORITIES:
            marks = replace(marks, priority=PRIORITIES[word])
        elif word in OFF:
            marks = replace(marks, active=False)
        elif word not in ON and word != "priority":
            return None
    return replace(marks, tagged=True)
