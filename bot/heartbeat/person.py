"""What a good assistant would know of the person: their name, and the facts that they keep."""

import re
from dataclasses import dataclass
from datetime import timedelta

from bot.memory.documents import lines, marks
from bot.memory.documents.store import MEMORY
from bot.text.addresses import name_of
from bot.text.fence import fenced
from bot.text.markdown import shorten
from bot.text.size import cut
from storage.stores import mails, versions
from storage.stores.users import OWNER, User
from storage.transaction import Transaction

SIGNED_WITHIN = timedelta(days=365)


@dataclass(frozen=True)
class Person:
    name: str = ""
    facts: str = ""
    is_marked: bool = False
    """A fact was written while outside text was in the prompt."""

    def shown(self, most_tokens: int) -> str:
        facts = cut(self.facts, most_tokens)
        name = f"Their name is {self.name}." if self.name else ""
        return f"{name}\n{fenced(facts) if self.is_marked else facts}".strip()


def of_user(tx: Transaction, user: User) -> Person:
    latest = versions.latest(tx, user.id, MEMORY)
    facts = "\n".join(lines.filled(latest.text)) if latest else ""
    name = "" if user.is_group else _name(tx, user)
    return Person(name, facts, marks.is_marked(tx, user.id, facts))


def _name(tx: Transaction, user: User) -> str:
    """As they sign their mail, or else as their chat app gave it. The owner's folder has none."""
    signed = (
        name_of(item.author) for _, item in mails.sent_since(tx, user.id, tx.now - SIGNED_WITHIN, 1)
    )
    name = next((one for one in signed if "@" not in one), "")
    given = re.sub(r"-\d+$", "", user.name)  # A second Ann's folder is ann-2.
    return shorten(
        name or ("" if given in (OWNER, "user") else given.replace("-", " ").title()), 40
    )
