"""The timers of the service, on the real event loop."""

import asyncio
import time

from bot.service.timers import PeriodicJob, Timers


async def test_a_timer_that_is_due_as_the_service_stops_leaves_no_error_or_task(db, caplog):
    job = PeriodicJob("often", 0.001, asyncio.Event().wait, overlaps=True)
    before = asyncio.all_tasks()
    for steps in range(1, 12):
        timers = asyncio.create_task(Timers(db).run([job]))
        for _ in range(steps):
            await asyncio.sleep(0)
            time.sleep(0.002)  # So that it is due in every step of the loop.
        timers.cancel()
        await asyncio.wait([timers])
        await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == before
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []
