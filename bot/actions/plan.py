"""The two things that each kind of action provides: a request, and the plan that is made of it.

Both are stored as JSON under their class's name, so a class that has been released keeps its name.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_snake

from bot.actions.context import ActionContext
from bot.sources.writing.connection import Attempt, NotDone
from bot.text.i18n import N_, _
from bot.text.markdown import escape
from storage.stores.users import User
from storage.transaction import Transaction

_TYPES: dict[str, type["Stored"]] = {}


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)

    item_id: int | None = None
    """The mail or event that it is about."""

    def __init_subclass__(cls) -> None:
        _TYPES[cls.__name__] = cls

    def dump(self) -> dict[str, Any]:
        return {"type": type(self).__name__, **self.model_dump(mode="json")}


def load(content: dict[str, Any]) -> Any:
    return _TYPES[content["type"]].model_validate(content)


class Request(Stored):
    """What was asked for, before any server has been consulted."""

    async def prepare(self, context: ActionContext) -> "Plan":
        """It changes nothing. A `SourceError` may reach a model, so it quotes no outside text."""
        raise NotImplementedError


class NeverHappened(NotDone):
    def __init__(self) -> None:
        super().__init__(N_("It was interrupted, and the server shows that it did not go through."))


@dataclass(frozen=True)
class Outcome:
    text: str
    """Plain text, for the user."""

    undo: "Plan | None" = None


class Plan(Stored):
    """Exactly what will be done, with every id that a server will see."""

    verb: ClassVar[str]
    """On the button that approves it. Like `refusal`, it is marked with `N_`."""

    refusal: ClassVar[str] = N_("Cancel")

    source_id: int

    @property
    def reaches_others(self) -> bool:
        """Then it always needs a tap, and counts towards the day's cap."""
        raise NotImplementedError

    @property
    def settles(self) -> list[int]:
        """The items that need no more alerts once it is done."""
        return [self.item_id] if self.item_id else []

    def topics(self) -> frozenset[str]:
        """A later plan of its type on one of these topics is a revision of it."""
        return frozenset({f"item:{self.item_id}"} if self.item_id else ())

    def revises(self, earlier: "Plan", is_sibling: bool) -> bool:
        """Then the earlier preview is void. One turn may well show siblings on one topic."""
        old, new = earlier.topics(), self.topics()
        return type(earlier) is type(self) and bool(old & new) and (old == new or not is_sibling)

    def summary(self, user: User) -> str:
        """One line of plain text, for the record."""
        raise NotImplementedError

    def preview(self, tx: Transaction, user: User) -> str:
        """All of it, in Markdown. A plan that reaches others must show more than this."""
        assert not self.reaches_others
        return escape(self.summary(user))

    def deed(self) -> str:
        """What kind of thing it is, for a model. Unlike the summary, it holds no outside text."""
        return to_snake(type(self).__name__).replace("_", " ")

    def alternative(self) -> "Plan | None":
        """What a second button on the preview does instead. It must reach nobody."""
        return None

    @property
    def editable_text(self) -> str | None:
        """The part that the user may rewrite by hand, through `with_text`."""
        return None

    def with_text(self, text: str) -> "Plan":
        raise NotImplementedError

    def sequels(self) -> "list[Plan]":
        """What its tap also approves, and its preview shows. They start once it has happened."""
        return []

    async def perform(self, context: ActionContext, attempt: Attempt) -> Outcome:
        raise NotImplementedError

    async def check(self, context: ActionContext) -> Outcome | None:
        """After an attempt of unknown fate: its outcome, if it can be seen to have happened.

        Raises `NeverHappened` if it can be seen not to have.
        """
        return None

    async def tidy_up(self, context: ActionContext) -> None:
        """After it has happened. A crash may make this run twice."""

    def how_to_check(self) -> str:
        """Where the user can see for themselves whether it happened."""
        return _("Please check.")
