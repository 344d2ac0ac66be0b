"""Nothing is spent by itself on someone who can no longer be written to."""

from bot.chat import people
from storage.stores import users
from tests.heartbeat.support import entries, hear, live, write_tasks
from tests.rig import BEN


async def test_a_user_who_was_linked_away_ticks_only_on_a_trigger(rig, model):
    await write_tasks(rig, "- Urgent mail\n- Every hour check the weather\n")
    await rig.news("The roof leaks.")
    await rig.say("/help", BEN)
    ada, ben = await rig.user(), await rig.user(BEN)
    await rig.db.write_global(users.attach, ben, "telegram", "1")
    await rig.db.write_global(users.attach, ada, "terminal", "2-0")
    await live(rig, hours=2)
    assert model.requests == []

    await rig.app.ticks.trigger(ada.id)
    assert entries(model.requests[-1])


async def test_someone_who_is_yet_to_be_let_in_still_ticks(rig, model):
    await rig.db.write_global(people.ensure_account, rig.app.documents, "telegram", "9", "Nine")
    await hear(rig, "The roof leaks.", "telegram:9")
    assert len(model.requests) == 1


async def test_a_user_who_is_shut_out_costs_nothing_until_they_are_let_in_again(rig, model):
    await rig.start(TIDINGS_ALLOW=BEN)
    await rig.news("The roof leaks.")
    assert await live(rig, hours=1) == model.requests == []
    await rig.start(TIDINGS_ALLOW="telegram:*")
    await rig.wait()
    assert len(model.requests) == 1
