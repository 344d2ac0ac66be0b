"""Small helpers that tests of every package share."""

import asyncio
import inspect
import os
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlmodel import select

from storage.stores.events import Event
from storage.stores.evidence import Evidence
from storage.stores.memory.items import StoredItem


class FakeClock:
    def __init__(self, now=datetime(2026, 12, 7, 9, 0, tzinfo=UTC)):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **delta):
        self.now += timedelta(**delta)


async def eventually(check, timeout=60):
    """Wait until `check` gives something true, and return that. The limit only catches hangs."""
    deadline = time.monotonic() + timeout
    while True:
        result = check()
        if inspect.isawaitable(result):
            result = await result
        if result:
            return result
        assert time.monotonic() < deadline, f"never came true: {inspect.getsource(check).strip()}"
        await asyncio.sleep(0.01)


def events_of(tx, user_id):
    mine = select(Event).where(Event.user_id == user_id)
    return tx.exec(mine.order_by(Event.starts_at, Event.id)).all()


def items_of(tx, user_id):
    mine = select(StoredItem).where(StoredItem.user_id == user_id)
    return tx.exec(mine.order_by(StoredItem.id)).all()


def missing(what):
    """Skip on a developer's machine, but fail in CI, which must install what tests need."""
    if os.environ.get("CI"):
        pytest.fail(what)
    pytest.skip(what)


def public_data(name):
    folder = os.environ.get("TIDINGS_TEST_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"TIDINGS_TEST_DATA does not name a folder that holds {name}")
    return Path(folder, name)


def evidence_of(tx, user_id):
    return tx.exec(select(Evidence).where(Evidence.user_id == user_id).order_by(Evidence.id)).all()
