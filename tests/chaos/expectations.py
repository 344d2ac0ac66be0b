"""What a person told `/expect` to wait for, and the promises that are checked against it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta

ORDER = re.compile(r"\border-\d+\b")
MISSED = re.compile(r"(?i)what you expected \(.*?(order-\d+)")
TOO_LATE = re.compile(r"has passed\. Give a later time")
MARGIN = timedelta(seconds=1)


@dataclass
class Expectation:
    deadline: datetime
    may_come: bool
    """It is to be met, and no clock has been near the deadline yet."""

    came: bool = False


@dataclass
class Expectations:
    by_tag: dict[str, Expectation] = field(default_factory=dict)

    def add(self, number, deadline):
        """Gives the command. Every other one is to be met."""
        tag = f"order-{number:06}"  # So that no tag begins another.
        deadline = deadline.replace(microsecond=0)
        self.by_tag[tag] = Expectation(deadline, may_come=len(self.by_tag) % 2 == 0)
        return f"expect subject:{tag} by {deadline:%Y-%m-%d %H:%M:%S}"

    def note_time(self, now):
        for one in self.by_tag.values():
            one.may_come &= now + MARGIN < one.deadline

    def take_those_to_meet(self, text, now):
        """The tags that this message confirms, and whose items the caller must deliver at once."""
        self.note_time(now)
        tags = [tag for tag in _confirmed([text]) if self.by_tag[tag].may_come]
        for tag in tags:
            self.by_tag[tag].may_come, self.by_tag[tag].came = False, True
        return tags

    def problems(self, seen, now):
        """`seen` is the chat without its marked repeats."""
        confirmed, alerts = _confirmed(seen), _alerts(seen)
        # A refusal names no tag, so two in a row can look like a marked repeat.
        may_be_refused = any(map(TOO_LATE.search, seen))
        for tag, one in self.by_tag.items():
            if not confirmed[tag] and not may_be_refused:
                yield f"lost: {tag} was neither confirmed nor refused"
            if confirmed[tag] > 1:
                yield f"duplicate: {tag} was confirmed {confirmed[tag]} times"
            if alerts[tag] and (one.came or not confirmed[tag]):
                yield f"untrue: told that {tag} has not come"
            if alerts[tag] > 1:
                yield f"duplicate: told {alerts[tag]} times that {tag} has not come"
            if confirmed[tag] and not (one.came or alerts[tag]) and one.deadline < now:
                yield f"lost: never told that {tag} has not come"

    def figures(self, seen):
        met = sum(one.came for one in self.by_tag.values())
        return Counter({"expectations met": met, "expectations missed": len(_alerts(seen))})


def _alerts(seen):
    return Counter(tag for text in seen for tag in MISSED.findall(text))


def _confirmed(seen):
    added = (text for text in seen if text.startswith("Watching: Expect"))
    return Counter(ORDER.search(text)[0] for text in added)
