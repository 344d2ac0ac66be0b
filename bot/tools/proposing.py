"""How a tool asks for an action. It can only show a preview, whatever the model has been told."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bot.actions import lifecycle
from bot.actions.context import ActionContext
from bot.actions.plan import Plan, Request
from bot.agent.tool import OwnText, ToolError
from bot.agent.work import Work
from bot.delivery.audience import speaking_to
from bot.sources.contract import SourceError
from channels.messages import Chat
from storage.database import Database
from storage.stores.actions import State
from storage.stores.users import User
from storage.transaction import Transaction

MOST_IN_A_TURN = 5


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise ToolError(str(error)) from None


@dataclass(frozen=True)
class Proposer:
    db: Database
    context_for: Callable[[User, Chat | None], ActionContext]

    async def prepare(self, work: Work, wanted: Request) -> Plan:
        """A plan holds words of its preview, which are for the user and not for the model."""
        with explained(), await self.db.read(speaking_to, work.user.id, work.chat):
            return await wanted.prepare(self.context_for(work.user, work.chat))

    async def propose(self, work: Work, wanted: Request | Plan) -> str:
        if len(work.previews) >= MOST_IN_A_TURN:
            raise ToolError(f"a turn shows at most {MOST_IN_A_TURN} previews. Say what is left.")
        if isinstance(wanted, Request):
            wanted = await self.prepare(work, wanted)
        number = await self.db.write(work.user.id, _show, work, wanted)
        work.previews.append(number)
        return OwnText(
            f"Not done yet. The user sees it as preview {number}, and only their tap on "
            f"“{wanted.verb}” carries it out: words do not. Do not repeat the preview. "
            "To revise it, call again."
        )


def _show(tx: Transaction, work: Work, plan: Plan) -> int:
    with speaking_to(tx, work.user.id, work.chat):
        action = lifecycle.add(tx, work.user, plan, State.PROPOSED, work.chat)
        lifecycle.propose(tx, work.user, action, plan, work.previews)
    return action.id
