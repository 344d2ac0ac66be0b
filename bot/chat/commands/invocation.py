"""What a command has to work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bot.agent.hooks import Budgets
from bot.delivery.admission import Admission
from bot.delivery.post import post
from bot.heartbeat.gate import Gate
from bot.memory.documents.store import DocumentStore
from bot.settings import Settings
from channels.messages import Button, Chat
from channels.protocol import Health
from storage.stores import alerts, inbox
from storage.stores.alerts import Alert
from storage.stores.inbox import InboxRow
from storage.stores.users import User
from storage.transaction import Transaction


@dataclass(frozen=True)
class CommandServices:
    settings: Settings
    documents: DocumentStore
    gate: Gate
    budgets: Budgets
    channel_health: Callable[[], Mapping[str, Health]]
    local_channel: str
    """Whoever writes there has the machine, and is held to no rate."""


@dataclass
class Invocation:
    tx: Transaction
    services: CommandServices
    admission: Admission
    user: User
    chat: Chat
    row: InboxRow
    argument: str
    settled: bool = False
    """If a button sent this command, its buttons can go."""

    refused: bool = False
    """It did nothing, and its answer says why. The dashboard then keeps what was typed."""

    def refuse(self, why: str) -> str:
        self.refused = True
        return why

    def alerts_named(self, number: int) -> Sequence[Alert]:
        """The number of a digest's first alert stands for all of it."""
        return alerts.in_message(self.tx, self.user.id, number)

    def say(self, text: str, buttons: Sequence[Button] = ()) -> None:
        post(self.tx, self.user.id, text, self.chat, buttons)

    def enqueue(self, kind: inbox.Kind, text: str = "") -> None:
        """Leave the work to a turn, because it changes the history."""
        inbox.enqueue(self.tx, self.row, kind, text)

    def verb_and_number(self) -> tuple[str, int | None]:
        """An argument such as "cancel 3"."""
        verb, _, rest = self.argument.lower().partition(" ")
        return verb, number(rest)


def number(text: str) -> int | None:
    digits = text.strip().removeprefix("#")
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 10 else None
