"""Looking at a conversation from the outside: its requests and its tables."""

from storage.stores import compactions, history
from tests.rig import ADA


def edits(summary="They talked.", add=(), remove=()):
    return {"summary": summary, "add": list(add), "remove": list(remove)}


def results(request):
    return [message.text for message in request.messages if message.role == "tool"]


async def stored(rig, query, who=ADA):
    return await rig.db.write_global(query, (await rig.user(who)).id)


async def pending_compactions(rig):
    return sum(not one.finished_at for one in await stored(rig, compactions.of_user))


async def memory_file(rig, who=ADA):
    return await rig.folder(who) / "MEMORY.md"


async def meet(rig, memory=None):
    """Make Ada known without a turn, and give her folder."""
    await rig.say("/memory")
    if memory is not None:
        (await memory_file(rig)).write_text(memory)
    return await rig.folder()


async def talk_until_trimmed(rig):
    await meet(rig)
    before = len(await stored(rig, compactions.of_user))
    for turn in range(200):
        await rig.say(f"small talk {turn} " + "and so on " * 100)
        if len(await stored(rig, compactions.of_user)) > before:
            return
    raise AssertionError("nothing was ever trimmed")


async def assert_every_row_is_covered_once(rig):
    rows, state = await stored(rig, history.rows), await stored(rig, history.conversation)
    ranges = await stored(rig, compactions.of_user)
    compacted = [seq for one in ranges for seq in range(one.first_seq, one.last_seq + 1)]
    assert [row.seq for row in rows] == list(range(1, state.last_seq + 1))
    assert compacted == list(range(1, state.watermark + 1))
    turn_starts = {row.turn for row in rows} | {state.last_seq + 1}
    assert {one.last_seq + 1 for one in ranges} <= turn_starts
