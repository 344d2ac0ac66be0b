"""What a person did and saw, and the promises that are checked against it.

Everything that is sent in carries a tag such as `long-17`, and all that it should bring about
carries one with the same number. So each loss or repeat can be named.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime

from bot.chat.commands.answers import GONE
from channels.protocol import RESENT_MARK
from tests.chaos.expectations import Expectations

MESSAGE = re.compile(r"\b(?:short|long|pay|wire|file|fetch)-\d+\b")
OUTCOME = re.compile(
    r"\b(?:answer-\d+-\d+|(?:confirmed|reminder|alert|noise|question|enclosure)-\d+)\b"
)
ENCLOSURE = re.compile(r"copy-(\d+)\.txt holds enclosure-(\d+)")
LONG_LINES = 120
MODEL_FAILED = re.compile(r"^The model|^I could not (reach|read) the model")
AFRESH = "Starting afresh"
NOT_RUN = re.compile(f"I will not run it|{re.escape(GONE)}")
QUESTION = re.compile(r"May I run wire\?\s+number:\s+(\d+)")


@dataclass
class Record:
    said: list[str] = field(default_factory=list)
    """The tags of the messages for the model, in order."""

    owed: list[str] = field(default_factory=list)
    """The tags of the confirmations, reminders and alerts that must arrive."""

    not_yet_due: list[str] = field(default_factory=list)
    """The reminders among them whose time a clock that was set back has yet to reach."""

    taps: list[tuple[int, str]] = field(default_factory=list)
    """The number of each wire whose button was pressed, and the label, in order."""

    fresh_starts: int = 0
    seen: list[str] = field(default_factory=list)
    drafts_left: int = 0
    payments: list[int] = field(default_factory=list)
    turns: list[tuple[list[str], bool | None]] = field(default_factory=list)
    """From the stored history: each turn's messages, and whether the model answered them.

    None if the turn ended by asking for approval. A turn that an approval began has no messages.
    """

    watermark: int = 0
    compacted: list[tuple[int, int]] = field(default_factory=list)
    files_stored: list[str] = field(default_factory=list)
    """The tag of each item in memory that came as a file in the chat."""

    expectations: Expectations = field(default_factory=Expectations)
    now: datetime | None = None


def as_text(message):
    if not message.file:
        return message.text
    name, content = message.file
    return f"{RESENT_MARK * bool(message.text)}{name} holds {content.decode()}"


def answer_tags(message):
    kind, number = message.split("-")
    return [f"answer-{number}-{line}" for line in range(LONG_LINES if kind == "long" else 1)]


def problems(record):
    checks = _history, _arrivals, _notices, _payments, _approvals, _compactions, _files, _expected
    return [problem for check in checks for problem in check(record)]


def _history(record):
    stored = [tag for tags, _ in record.turns for tag in tags]
    counts = Counter(stored)
    yield from (f"lost: {tag} is not in the history" for tag in record.said if not counts[tag])
    yield from (f"duplicate: {tag} is stored {n} times" for tag, n in counts.items() if n > 1)


def _arrivals(record):
    answered = [tag for tags, has_reply in record.turns if has_reply for tag in tags]
    answers = [tag for message in answered for tag in answer_tags(message)]
    asked = [tag for tags, has_reply in record.turns if has_reply is None for tag in tags]
    owed = [tag for tag in record.owed if tag not in record.not_yet_due]
    owed += [tag.replace("wire", "question") for tag in asked if tag.startswith("wire")]
    arrived = {}
    for text in _without_marked_repeats(record.seen):
        for tag in dict.fromkeys(OUTCOME.findall(_tagged(text))):
            if tag in arrived:
                yield f"duplicate: {tag} came again, and not as a marked repeat"
            arrived[tag] = None
    # A call that a kill interrupts is not run again, so only a file that was promised is owed.
    owed += [f"enclosure-{n}" for n in re.findall(r"promised-(\d+)", "\n".join(record.seen))]
    due = {*answers, *owed, *(tag.replace("fetch", "enclosure") for tag in record.said)}
    yield from (f"lost: {tag} never came" for tag in answers + owed if tag not in arrived)
    yield from (f"stray: {tag} was not due to this person" for tag in arrived if tag not in due)
    came = [tag for tag in arrived if tag.startswith("answer") and tag in due]
    if came != [tag for tag in dict.fromkeys(answers) if tag in arrived]:
        yield "order: the answers did not come in the order of the history"
    if record.drafts_left:
        yield "duplicate: a draft was left in the chat"


def _notices(record):
    """These carry no tag, and a marked one may be a repeat or the next of its kind."""
    unanswered = sum(has_reply is False for _, has_reply in record.turns)
    for what, pattern, due in [
        ("edits by hand", re.compile(r"\w+\.md: your edit"), 0),
        ("model failures", MODEL_FAILED, unanswered),
        ("fresh starts", re.compile(AFRESH), record.fresh_starts),
        ("taps that ran nothing", NOT_RUN, len(record.taps) - _approved_turns(record)),
    ]:
        told = [text for text in record.seen if pattern.match(text.removeprefix(RESENT_MARK))]
        if len(told) < due:
            yield f"lost: told of {len(told)} {what} out of {due}"
        if (unmarked := sum(not text.startswith(RESENT_MARK) for text in told)) > due:
            yield f"duplicate: told of {unmarked} {what} out of {due}"


def _payments(record):
    made = Counter(record.payments)
    yield from (f"repeated: payment {n} was made {made[n]} times" for n in made if made[n] > 1)
    for number in re.findall(r"receipt-(\d+)", "\n".join(record.seen)):
        if not made[int(number)]:
            yield f"lost: payment {number} has a receipt, and was never made"


def _approvals(record):
    """Only the first tap on a question counts."""
    approved = {
        number for number, label in dict(reversed(record.taps)).items() if label == "Approve"
    }
    for number in record.payments:
        if f"wire-{number}" in record.said and number not in approved:
            yield f"unapproved: wire {number} was made"
    if (turns := _approved_turns(record)) > len(approved):
        yield f"repeated: {len(approved)} approvals began {turns} turns"


def _approved_turns(record):
    return sum(not tags for tags, _ in record.turns)


def _compactions(record):
    covered = [seq for first, last in record.compacted for seq in range(first, last + 1)]
    if covered != list(range(1, record.watermark + 1)):
        yield "forgotten: finished compactions do not cover what left the prompt exactly once"


def _files(record):
    """The model answers a file only if it was shown the contents, which `_arrivals` checks."""
    stored = Counter(record.files_stored)
    for tag in record.said:
        if tag.startswith("file") and stored[tag] != 1:
            yield f"lost or doubled: {tag} is in memory {stored[tag]} times"
    for name, content in ENCLOSURE.findall("\n".join(record.seen)):
        if name != content:
            yield f"untrue: copy-{name}.txt came with another file's contents"


def _expected(record):
    return record.expectations.problems([*_without_marked_repeats(record.seen)], record.now)


def _without_marked_repeats(seen):
    """A mark excuses only an exact copy of the message just before it."""
    previous = None
    for text in seen:
        bare = text.removeprefix(RESENT_MARK).strip()
        if not (text.startswith(RESENT_MARK.strip()) and bare == previous):
            yield bare
        previous = bare


def _tagged(text):
    """A confirmation quotes its reminder, and a question its call."""
    if asked := QUESTION.search(text):
        return f"question-{asked[1]}"
    return text.replace("reminder-", "confirmed-") if text.startswith("Reminder set") else text
