import asyncio
import stat
from datetime import timedelta

import pytest

from bot.memory.item import Item
from bot.sources.contract import Batch, SourceError
from bot.sources.polling import Poller
from storage.stores import sources
from tests.support import eventually


class Counter:
    """A third party's kind, which yields the next number at every poll."""

    source_kind = "number"
    every = timedelta(minutes=10)

    def __init__(self, name):
        self.name = name
        self.before_poll = self.extra = None
        self.polls = 0

    async def poll(self, poll):
        self.polls += 1
        if self.before_poll:
            await self.before_poll()
        number = str(int(poll.cursor.get("last", 0)) + 1)
        news = [Item(number, self.source_kind, poll.source_id, f"{self.name} {number}")]
        yield Batch(news=news + (self.extra or []), cursor={"last": number})


@pytest.fixture
async def kinds(add):
    kinds = Counter("odd"), Counter("fine")
    for kind in kinds:
        await add(kind, kind.name, password="hunter2")
    return kinds


@pytest.fixture
async def poller(db, locks, vault, kinds):
    poller = Poller(db, locks, vault, kinds)
    yield poller
    await poller.close()


@pytest.fixture
def run_due(db, poller):
    async def none_due():
        await poller.run_due()
        return not await db.read(sources.due)

    return lambda: eventually(none_due)


async def test_a_source_is_polled_when_due_and_no_sooner(kinds, run_due, clock):
    for minutes in (0, 9, 1):
        clock.advance(minutes=minutes)
        await run_due()
    assert kinds[0].polls == 3  # One was its test.


async def test_a_broken_source_backs_off_and_recovers(kinds, run_due, db, clock, caplog):
    async def crash():
        raise RuntimeError("hunter2")

    kinds[0].before_poll, began, waits = crash, clock.now, []
    for _ in range(9):
        await run_due()
        [broken] = await db.read(sources.failing)
        waits.append((broken.due_at - clock.now).total_seconds())
        clock.now = broken.due_at
    assert waits == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert (broken.failures, broken.failing_since) == (9, began)
    assert "hunter2" not in broken.problem + caplog.text
    kinds[0].before_poll = None
    await run_due()
    assert await db.read(sources.failing) == []


async def test_a_hung_source_holds_up_no_other_and_no_shutdown(kinds, poller, seen):
    kinds[0].before_poll = asyncio.Event().wait
    await poller.run_due()

    async def other_arrived():
        return "fine 2" in await seen.news()

    await eventually(other_arrived)
    await poller.close()


async def test_the_cursor_stays_when_an_item_cannot_be_stored(kinds, poller, db, user, seen):
    kinds[0].extra = [Item("broken", "number", "odd:odd", "text", timestamp="not a time")]
    await poller.poll_user(user.id)
    [broken] = await db.read(sources.failing)
    assert await db.read(sources.cursor, broken.id) == {"last": "1"}
    kinds[0].extra = None
    await poller.poll_user(user.id)
    assert "odd 2" in await seen.news()


async def test_two_processes_never_poll_from_one_cursor(
    kinds, poller, db, locks, vault, user, seen
):
    other = Poller(db, locks, vault, kinds)
    await asyncio.gather(poller.poll_user(user.id), other.poll_user(user.id))
    assert "odd 3" in await seen.news()


async def test_a_missing_extension_is_a_problem(kinds, db, locks, vault, user):
    await Poller(db, locks, vault, kinds[1:]).poll_user(user.id)
    [broken] = await db.read(sources.failing)
    assert "install the extension" in broken.problem


async def test_a_name_is_used_once(kinds, add):
    with pytest.raises(SourceError, match="already"):
        await add(kinds[0], "odd")


async def test_settings_need_the_key_file(poller, db, user, tmp_path):
    key_file = tmp_path / "secret.key"
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert not any(b"hunter2" in file.read_bytes() for file in tmp_path.glob("tidings.db*"))
    key_file.unlink()
    await poller.poll_user(user.id)
    assert "restore the key file" in (await db.read(sources.failing))[0].problem
