import pytest

from bot.agent.work import Work
from bot.heartbeat.record import Record
from storage.errors import DatabaseOutage, outage
from storage.stores import heartbeats
from tests.rig import ADA, BEN


async def test_a_tick_whose_write_was_rolled_back_never_writes_into_anothers(rig):
    for who in (ADA, BEN):
        await rig.say("/start", who)
    ada, ben = [Record(Work(await rig.user(who)), rig.clock(), 0) for who in (ADA, BEN)]

    def then_fail(tx):
        ada.commit(tx, [], reason="Lost.")
        raise outage("the disk is full")

    with pytest.raises(DatabaseOutage):
        await rig.db.write_global(then_fail)
    await rig.db.write_global(ben.commit, [], reason="About Ben.")
    await rig.db.write_global(ada.commit, [], reason="About Ada.")

    for record, reason in ((ada, "About Ada."), (ben, "About Ben.")):
        ticks = await rig.db.read(heartbeats.recent_ticks, record.work.user.id, 5, ["noop"])
        assert [tick.reason for tick in ticks] == [reason]
