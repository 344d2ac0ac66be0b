"""Nothing is read for someone who has left, and nothing is lost if they come back."""

import asyncio
from datetime import timedelta

import pytest

from bot.memory.item import Item
from bot.sources.contract import Batch
from bot.sources.drops import Drops
from bot.sources.polling import Poller
from storage.stores import sources
from tests.support import eventually


class Mailbox:
    """Yields a batch for each of its mails, and waits as IMAP's IDLE does."""

    name = source_kind = "mailbox"
    every = timedelta(minutes=5)

    def __init__(self):
        self.mails, self.polls, self.is_waiting = [], 0, False
        self.on_reading = lambda: None

    async def poll(self, poll):
        self.polls += 1
        for mail in self.mails:
            if mail not in poll.cursor:
                self.on_reading()
                yield Batch([Item(mail, "mailbox", poll.source_id, mail)], cursor={mail: ""})

    async def wait(self, poll):
        self.is_waiting = True
        try:
            await asyncio.Event().wait()
        finally:
            self.is_waiting = False


@pytest.fixture
def absent():
    return set()


@pytest.fixture
async def mailbox(add):
    await add(kind := Mailbox())
    return kind


@pytest.fixture
async def poller(db, locks, vault, mailbox, absent):
    poller = Poller(db, locks, vault, [mailbox], has_left=lambda _, user_id: user_id in absent)
    yield poller
    await poller.close()


async def test_polling_and_waiting_stop_and_resume(db, poller, mailbox, absent, user, seen):
    async def until(check):
        async def look():
            await poller.run_due()
            return check()

        await eventually(look)

    await until(lambda: mailbox.is_waiting)
    absent.add(user.id)
    await until(lambda: not mailbox.is_waiting)
    mailbox.mails, polls = ["meanwhile"], mailbox.polls
    await poller.run_due()
    await poller.queue.run_until_idle()
    await poller.poll_user(user.id)
    assert (mailbox.polls, mailbox.is_waiting) == (polls, False)

    absent.clear()
    await until(lambda: mailbox.is_waiting)
    assert await seen.news() == ["meanwhile"] and await db.read(sources.failing) == []


async def test_a_poll_under_way_ends_with_its_batch(poller, mailbox, absent, user, seen):
    mailbox.mails, mailbox.on_reading = ["one", "two"], lambda: absent.add(user.id)
    await poller.poll_user(user.id)
    assert await seen.news() == ["one"]
    absent.clear()
    await poller.poll_user(user.id)
    assert await seen.news() == ["one", "two"]


async def test_the_inbox_folder_waits(db, absent, user, seen, tmp_path):
    drops = Drops(db, tmp_path / "users", lambda _, user_id: user_id in absent)
    (inbox := tmp_path / "users" / user.name / "inbox").mkdir(parents=True)
    (inbox / "a.txt").write_text("Meanwhile")
    absent.add(user.id)
    for news in ([], ["Meanwhile"]):
        for _ in range(3):
            await drops.scan()
        assert await seen.news() == news
        absent.clear()
