"""The people of the actions run. Each has a mailbox, and deals with one mail after another."""

import copy
import re
from collections import Counter
from dataclasses import dataclass, field

from channels.protocol import RESENT_MARK
from tests.chaos.expectations import Expectations
from tests.chaos.matters import CANCELLED, ENDINGS, NOT_DONE, UNKNOWN, Approval, Matter

SUBJECT, TEXT = re.compile(r"\bmatter-\d+\b"), re.compile(r"\btext-\d+-\d\b")
FOLDERS = "INBOX", "Sent", "Drafts", "Archive"
TAPS = {
    "send": ["Send"],
    "send twice": ["Send", "Send"],
    "revise": ["Send"],
    "send and cancel": ["Send", "Cancel"],
    "cancel and send": ["Cancel", "Send"],
    "leave": [],
    "draft": ["Save draft"],
    "draft and send": ["Save draft", "Send"],
}
"""What is pressed on the preview. To revise is to ask for a second, and to tap both."""

AFTER_TROUBLE = [1, 2, 1, 0]
"""How often "Try again" or "Send again" is pressed, chosen by the mail's number."""


@dataclass
class Task:
    matter: Matter
    alert: object
    deed: str
    asks_model: bool
    thread: str
    """Each has its own, since "Cancelled" does not say what was."""

    previews: list = field(default_factory=list)

    @property
    def number(self):
        return int(self.matter.tag.removeprefix("matter-"))


class Reader:
    """Someone with a mailbox, who deals with each message in the chat once."""

    def __init__(self, service, id, dovecot):
        self.service, self.id, self.name = service, id, f"p{id.lower()}"
        self.mailbox = copy.copy(dovecot)
        self.mailbox.username = f"{self.name}@example.org"
        self.alerts = []
        """Those that are yet to be acted on."""

        self.taps, self.seen = [], []
        self._read, self._previous = 0, None

    def command(self, text, thread=None):
        self._say(f"/{text}" if self.service.name == "telegram" else f"!{text}", thread)

    def read(self):
        """Deal with what has come since the last time."""
        for message in self.service.sent(self.id)[self._read :]:
            self._read += 1
            text = message.text.removeprefix(RESENT_MARK).strip()
            previous, self._previous = self._previous, (text, message.commands, message.thread)
            if not (message.text.startswith(RESENT_MARK) and previous == self._previous):
                self.seen.append(text)
                self._deal_with(message, text)

    def press(self, message, labels):
        self.taps += [self.service.press(self.id, message, label) for label in labels]

    def _say(self, text, thread):
        self.service.say(self.id, text, name=self.name, thread=thread)


class Correspondent(Reader):
    def __init__(self, service, id, dovecot, now):
        super().__init__(service, id, dovecot)
        self.matters, self.expectations = {}, Expectations()
        self._now, self._tasks, self._in_digests = now, {}, set()

    @property
    def unused_mails(self):
        return len(self.matters.keys() - self._tasks.keys() - self._in_digests)

    def get_mail(self, number):
        tag, now = f"matter-{number}", self._now()
        self.matters[tag] = Matter(tag)
        self.mailbox.deliver(tag, f"Can you do day {number}?", at=now, to=self.mailbox.username)

    def do(self, deed, asks_model):
        alert = self.alerts.pop(0)
        matter = self.matters[SUBJECT.search(alert.text)[0]]
        # The model may answer several threads in one, and "Cancelled" needs its own.
        asks_model &= deed != "send and cancel"
        task = self._tasks[matter.tag] = Task(matter, alert, deed, asks_model, alert.id)
        if deed == "archive":
            self._press(task, alert, ["Archive"])
        else:
            self._ask_for_reply(task, 1)

    def note_taken(self, content):
        matter = self.matters[SUBJECT.search(content)[0]]
        if matter.approvals:
            matter.approvals[-1].taken.append(TEXT.search(content)[0])
        else:
            matter.taken_unasked += 1

    def look_in_mailbox(self):
        with self.mailbox.client() as client:
            for folder in FOLDERS:
                status, [count] = client.select(folder, readonly=True)
                has_mail = status == "OK" and count != b"0"
                heads = client.fetch("1:*", "(BODY[HEADER.FIELDS (SUBJECT)])") if has_mail else ""
                held = Counter(SUBJECT.findall(str(heads)))
                for tag, matter in self.matters.items():
                    matter.held[folder] = held[tag]

    def _deal_with(self, message, text):
        for order in self.expectations.take_those_to_meet(text, now := self._now()):
            self.mailbox.deliver(order, "It is on its way.", at=now, to=self.mailbox.username)
        tag = next(iter(SUBJECT.findall(text)), None)
        ending = next((one for one in ENDINGS if text.startswith(one)), None)
        if ending == CANCELLED:
            for task in self._tasks.values():
                if task.thread == message.thread and task.deed == "send and cancel":
                    task.matter.endings.append(ending)
        elif ending:
            self.matters[tag].endings.append(ending)
            if ending in (NOT_DONE, UNKNOWN):
                task, again = self._tasks[tag], next(iter(message.commands))
                self._press(task, message, [again] * AFTER_TROUBLE[task.number % 4])
        elif "Archive" in message.commands and tag:
            self.alerts.append(message)
        elif "Done" in message.commands:
            self._in_digests.update(SUBJECT.findall(text))
        elif "Send" in message.commands:
            self._on_preview(self._tasks[tag], message)

    def _on_preview(self, task, preview):
        task.previews.append(preview)
        if task.deed == "revise" and len(task.previews) == 1:
            self._ask_for_reply(task, 2)
            return
        for replaced in task.previews[:-1]:
            self.press(replaced, ["Send"])
        self._press(task, preview, TAPS[task.deed])

    def _press(self, task, message, labels):
        """Only the first tap counts."""
        if labels and labels[0] != "Cancel":
            sends = not task.deed.startswith(("draft", "archive"))
            text = TEXT.search(task.previews[-1].text)[0] if sends else ""
            task.matter.approvals.append(Approval(labels[0], text))
        self.press(message, labels)

    def _ask_for_reply(self, task, version):
        number, text = task.alert.commands["Archive"].split()[-1], f"text-{task.number}-{version}"
        if task.asks_model:
            self._say(f"Answer #{number} with {text}", task.thread)
        else:
            self.command(f"reply {number} {text}", task.thread)
