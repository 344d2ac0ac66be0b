"""The pacer, on an event loop whose clock jumps instead of waiting."""

import asyncio
import selectors

import pytest

from bot.delivery.pacing import Pacer
from channels.protocol import SendLimits


class JumpingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout
        return []


class JumpingLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.clock = JumpingSelector()
        super().__init__(self.clock)

    def time(self):
        return self.clock.now


def send_times(send_rate, **messages):
    pacer = Pacer(SendLimits(per_second=10, per_chat_per_second=1), send_rate)
    times = {chat: [] for chat in messages}

    async def send(chat, count):
        for _ in range(count):
            await pacer.wait(chat)
            times[chat].append(round(asyncio.get_running_loop().time(), 3))
            pacer.sent(chat)

    async def send_all():
        await asyncio.gather(*(send(chat, count) for chat, count in messages.items()))

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        runner.run(send_all())
    return times


@pytest.mark.parametrize(
    ("send_rate", "expected"),
    [
        (None, {"busy": [0, 1, 2], "ada": [0.1], "ben": [0.2]}),
        (4, {"busy": [0, 1, 2], "ada": [0.25], "ben": [0.5]}),
        (0, {"busy": [0, 0, 0], "ada": [0], "ben": [0]}),
    ],
)
def test_each_chat_and_the_whole_channel_keep_their_pace(send_rate, expected):
    assert send_times(send_rate, busy=3, ada=1, ben=1) == expected


def test_a_group_gets_a_burst_and_then_waits_out_the_minute():
    pacer = Pacer(SendLimits(per_second=30, per_chat_per_second=1, per_group_per_minute=20), None)

    async def send(count):
        times = []
        for _ in range(count):
            await pacer.wait("-1")
            times.append(round(asyncio.get_running_loop().time()))
            pacer.sent("-1", is_group=True)
        return times

    with asyncio.Runner(loop_factory=JumpingLoop) as runner:
        assert runner.run(send(41)) == [*range(20), *range(60, 80), 120]
