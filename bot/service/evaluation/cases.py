"""A case: one person's tasks, and items that are labelled with whether they deserve an alert."""

from datetime import datetime
from email.message import EmailMessage
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError, model_validator

from bot.heartbeat import examples, person
from bot.heartbeat.task_list import Tasks
from bot.sources.readers.mail_facts import Bulk
from bot.text.decode import NotText, decode
from bot.text.markdown import shorten
from storage.stores import mails, own_addresses
from storage.stores.memory import items
from storage.stores.users import User
from storage.transaction import Transaction

BUNDLED = Path(__file__).with_name("people")
LARGEST_BYTES = 10 * 2**20


class BadCases(Exception):
    pass


class LabelledItem(BaseModel):
    id: str
    source_kind: str = "email"
    source_id: str = "inbox"
    author: str = ""
    title: str = ""
    text: str
    alert: bool
    task: int | None = None
    to: list[str] = []
    cc: list[str] = []
    headers: dict[str, str] = {}
    reply_to: str | None = None
    sent: bool = False

    def as_mail(self, own_address: str, at: datetime) -> bytes:
        mail = EmailMessage()
        headers = {
            "From": self.author,
            "To": ", ".join(self.to or [own_address]),
            "Cc": ", ".join(self.cc),
            "Subject": self.title,
            "Message-ID": f"<{self.id}@case.example>",
            "In-Reply-To": self.reply_to and f"<{self.reply_to}@case.example>",
        }
        for name, value in (headers | self.headers).items():
            if value:
                mail[name] = " ".join(value.split())
        del mail["Date"]
        mail["Date"] = at
        mail.set_content(self.text)
        return mail.as_bytes()


class Case(BaseModel):
    name: str = ""
    address: str = "me@home.example"
    facts: list[str] = []
    has_marked_facts: bool = False
    guidance: list[str] = []
    tasks: list[str]
    items: list[LabelledItem]

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if len({item.id for item in self.items}) < len(self.items):
            raise ValueError("two items have the same id")
        for item in self.items:
            if item.task is not None and not 0 <= item.task < len(self.tasks):
                raise ValueError(f"{item.id} names task {item.task}, but tasks count from 0")
        return self


def read(path: Path) -> list[Case]:
    """A file, or a folder of them. Raises `BadCases`."""
    if not (files := sorted(path.glob("*.json")) if path.is_dir() else [path]):
        raise BadCases(f"{path} holds no .json file.")
    return list(map(_read_file, files))


def from_feedback(tx: Transaction, user: User, tasks: Tasks) -> Case:
    known, labelled = person.of_user(tx, user), []
    for example in sorted(examples.load(tx, user.id), key=lambda example: example.item_id):
        if item := items.get(tx, user.id, example.item_id):
            fields = item.model_dump(include={"source_kind", "author", "title"})
            text, mail = items.text_of(tx, item), mails.get(tx, user.id, item.id)
            if mail:
                to = item.recipients[: mail.to_count]
                bulk = {"Precedence": "bulk"} if mail.bulk == Bulk.MAILING else {}
                fields |= {"to": to, "cc": item.recipients[len(to) :], "headers": bulk}
            labelled.append(
                LabelledItem(id=str(item.id), text=text, alert=example.wanted, **fields)
            )
    return Case(
        name=known.name,
        address=min(own_addresses.of_user(tx, user.id), default="me@home.example"),
        facts=known.facts.splitlines(),
        has_marked_facts=known.is_marked,
        guidance=list(tasks.listed.guidance),
        tasks=[task.text for task in tasks.active("watch")],
        items=labelled,
    )


def _read_file(path: Path) -> Case:
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise BadCases(f"{path} is larger than 10 MB.")
        return Case.model_validate_json(decode(path.read_bytes()))
    except OSError as error:
        raise BadCases(f"Cannot read {path}: {error.strerror}.") from None
    except NotText as error:
        raise BadCases(f"Cannot read {path}: {error}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BadCases(f"{path} is not a case: {place} {shorten(first['msg'], 200)}.") from None
