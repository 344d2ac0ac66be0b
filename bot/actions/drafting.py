"""Having a model write the reply to a mail. It can only read, and its answer is only previewed."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from bot.actions import briefing
from bot.agent.hooks import Stopped
from bot.agent.loop import CUT_OFF, Agent
from bot.agent.models.protocol import ModelError
from bot.agent.work import Work
from bot.conversation.rebuild import local_time
from bot.memory.documents.store import MEMORY
from bot.sources.writing.connection import NotDone
from bot.text.i18n import N_
from bot.text.prompts import prompt
from bot.text.size import cut
from storage.database import Database
from storage.stores import versions

FACTS_TOKENS = 1500
BY_HAND = N_("You can write it yourself, with /reply, the alert's number and your text.")


@dataclass(frozen=True)
class Drafter:
    db: Database
    agent_for: Callable[[Work], Awaitable[Agent | None]]

    async def write(self, work: Work, item_id: int) -> str:
        user = work.user
        if (agent := await self.agent_for(work)) is None:
            raise NotDone(N_("No model is connected. {fix}", fix=BY_HAND))
        facts = await self.db.read(versions.latest, user.id, MEMORY)
        task = [
            f"[Now: {local_time(self.db.clock(), user.zone)}]",
            f"[What you know of them:]\n{cut(facts.text, FACTS_TOKENS)}"
            if facts and facts.text
            else "",
            await self.db.read(briefing.for_reply, user, item_id),
        ]
        work.taint.read_outside_text()
        try:
            text = await agent.solve(prompt(__file__, "drafting"), "\n".join(filter(None, task)))
        except (ModelError, Stopped) as error:
            raise NotDone(
                N_("I could not write a draft. {cause} {fix}", cause=error, fix=BY_HAND)
            ) from None
        if not text or text.endswith(CUT_OFF):
            raise NotDone(N_("The model gave no whole draft. {fix}", fix=BY_HAND))
        return text
