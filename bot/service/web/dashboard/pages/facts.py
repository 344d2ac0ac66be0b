"""What the assistant has in mind in every reply: MEMORY.md and SOUL.md."""

from typing import Any

from bot.memory.documents import lines, marks
from bot.memory.documents.store import MEMORY, SOUL
from bot.service.web.dashboard.editor import Editor
from bot.service.web.dashboard.visit import Visit
from storage.stores import compactions

COMPACTIONS_SHOWN = 10


async def _overview(visit: Visit, text: str) -> dict[str, Any]:
    db, user_id = visit.app.db, visit.user.id
    facts, heading = [], ""
    for line in lines.filled(text):
        if line.startswith(("# ", "##")):
            heading = line.lstrip("# ")
        else:
            facts.append((heading, line))
    paging = visit.paging(len(facts))
    shown = paging.of(facts)
    runs = (await db.read(compactions.of_user, user_id))[::-1]
    return {
        "facts": shown,
        "paging": paging,
        "marked": await db.read(marks.marked_among, user_id, [line for _, line in shown]),
        "compactions": runs,
        "compactions_paging": visit.paging(len(runs), "compactions", COMPACTIONS_SHOWN),
    }


PAGES = (
    *Editor(MEMORY, "/facts", "facts", _overview).pages(),
    *Editor(SOUL, "/personality", "personality").pages(),
)
