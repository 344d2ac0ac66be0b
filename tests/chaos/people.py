"""The people of a fault run: what they do, and what they and the database have to show for it."""

import re
from datetime import timedelta
from itertools import groupby

from bot.agent.rounds import Round
from bot.chat.media.reading import SOURCE_ID
from bot.heartbeat.alerting import DAILY_CAP
from storage.stores import compactions, history, reminders, users
from tests.chaos import payments
from tests.chaos.records import MESSAGE, QUESTION, Record, as_text
from tests.support import items_of

DEEDS = {
    "short": 8,
    "long": 2,
    "pay": 5,
    "wire": 3,
    "file": 1,
    "fetch": 2,
    "expect": 1.5,
    "remind": 3,
    "rule": 2,
    "triage": 1,
    "noise": 1,
    "new": 0.5,
    "redeliver": 1,
}
"""With how often each is done."""

A_WHILE = timedelta(minutes=1)
EXPECTED_WITHIN = timedelta(seconds=15)
WATCHED = "parcel"
TAPS = [["Approve"], ["Approve", "Approve"], ["Deny"], ["Deny", "Approve"], []]
"""What is pressed on the question about a wire, chosen by its number."""


class Person:
    def __init__(self, service, id, home, now):
        self.service, self.id, self.name = service, id, f"p{id.lower()}"
        self.folder = home / "users" / self.name
        self.record = Record()
        self._now, self._events, self._read = now, [], 0
        self._judged = 0
        self._questions_seen = set()

    def command(self, text):
        self._say(f"/{text}" if self.service.name == "telegram" else f"!{text}")

    def do(self, deed, number):
        match deed:
            case "short" | "long" | "pay" | "wire":
                self.record.said.append(f"{deed}-{number}")
                self._say(f"Please see to {deed}-{number}")
            case "file":
                self.record.said.append(tag := f"file-{number}")
                upload = (
                    f"upload-{number}.txt",
                    f"contents-{number}".encode(),
                    f"Please see to {tag}",
                )
                self._events.append(self.service.send_file(self.id, *upload))
            case "fetch":
                (self.folder / f"copy-{number}.txt").write_text(f"enclosure-{number}")
                self.record.said.append(f"fetch-{number}")
                self._say(f"Please see to fetch-{number}")
            case "expect":
                self.command(self.record.expectations.add(number, self._now() + EXPECTED_WITHIN))
            case "remind":
                self.record.owed += [f"confirmed-{number}", f"reminder-{number}"]
                self.command(f"remind in {1 + number % 9} seconds about reminder-{number}")
            # Past the cap an alert waits for a digest. Notices of outages count towards it too.
            case "triage" if self._judged < DAILY_CAP - 3:
                self._judged += 1
                self.record.owed.append(f"alert-{number}")
                # The notice for an item that always fails gives only its name.
                self._drop(f"alert-{number}", f"Urgent: alert-{number}")
            case "rule" | "triage":
                self.record.owed.append(f"alert-{number}")
                self._drop(number, f"Your {WATCHED} is here: alert-{number}")
            case "noise":
                self._drop(number, f"Ten tips: noise-{number}")
            case "new":
                self.record.fresh_starts += 1
                self.command("new")
            case "redeliver":
                self.service.redeliver(self._events[-1])

    def read(self):
        """Answer the questions, and meet the expectations, that have come since the last time."""
        for message in self.service.sent(self.id)[self._read :]:
            self._read += 1
            for order in self.record.expectations.take_those_to_meet(message.text, self._now()):
                self._drop(order, order)
            asked = "Approve" in message.commands and QUESTION.search(message.text)
            if asked and (number := int(asked[1])) not in self._questions_seen:
                self._questions_seen.add(number)
                for label in TAPS[number % len(TAPS)]:
                    self.record.taps.append((number, label))
                    self._events.append(self.service.press(self.id, message, label))

    def look(self, tx):
        """Bring the record up to date."""
        record, user_id = self.record, users.account(tx, self.service.name, self.id).user_id
        record.seen, record.now = [*map(as_text, self.service.sent(self.id))], tx.now
        titles = (item.title for item in items_of(tx, user_id) if item.source_id == SOURCE_ID)
        record.files_stored = re.findall(r"file-\d+", " ".join(titles).replace("upload", "file"))
        # Telegram's drafts fade by themselves.
        record.drafts_left = len(self.service.drafts(self.id)) * (self.service.name == "slack")
        record.payments = payments.made(self.folder)
        turns = [list(rows) for _, rows in groupby(history.rows(tx, user_id), lambda r: r.turn)]
        record.turns = [_turn(rows) for rows in turns if _is_turn(rows)]
        ahead = (one for one in reminders.coming(tx, user_id) if one.due_at > tx.now + A_WHILE)
        record.not_yet_due = [one.text.split()[-1] for one in ahead]
        conversation = tx.get(history.Conversation, user_id)  # Made by the first turn.
        record.watermark = conversation.watermark if conversation else 0
        finished = (one for one in compactions.of_user(tx, user_id) if one.finished_at)
        record.compacted = [(one.first_seq, one.last_seq) for one in finished]

    def _say(self, text):
        self._events.append(self.service.say(self.id, text, name=self.name))

    def _drop(self, name, text):
        (self.folder / "inbox").mkdir(exist_ok=True)
        (self.folder / "inbox" / f"{name}.txt").write_text(text)


def _is_turn(rows):
    return rows[0].kind == history.Kind.USER or rows[-1].kind == history.Kind.REPLY


def _turn(rows):
    said = " ".join(row.text for row in rows if row.kind == history.Kind.USER)
    is_reply = rows[-1].kind == history.Kind.REPLY
    asks = is_reply and rows[-1].rounds and Round.load(rows[-1].rounds[-1]).pending
    return MESSAGE.findall(said), None if asks else is_reply and bool(rows[-1].text)
