"""Telegram and a model on one loopback port, and the people who write to the bot.

Unlike `tests.fakes` this checks nothing and keeps nothing, so that it costs next to no time.
"""

import asyncio
import json
import re
import time
from collections import Counter, deque
from itertools import count
from urllib.parse import parse_qsl

from aiohttp import web

from tests.fakes.server import LoopbackServer

QUESTION = "Could you help me plan the week? The dentist is on Tuesday, and I fly on Friday."
ANSWER = (
    "Of course. Keep Tuesday morning free for the dentist, pack on Thursday evening, and leave "
    "Wednesday for the work that needs a clear head. Shall I remind you the day before each?"
)
TAG = re.compile(rb"ref(\d+)")
"""The model repeats it, which ties a reply to its message."""

PATIENCE_SECONDS = 300
ME = {"id": 123, "is_bot": True, "first_name": "Bench", "username": "bench_bot"}
SUMMARY = json.dumps({"summary": "They planned the week.", "add": [], "remove": []})
VERDICT = json.dumps({"decision": "noop", "reason": "Nothing matters.", "actions": []})


class World(LoopbackServer):
    def __init__(self, model_seconds=0):
        self.polled = asyncio.Event()
        self.request_bytes = 0
        """The size of the latest request for a turn."""

        self.received = Counter()
        """How many messages each person has got."""

        self._model_seconds = model_seconds
        self._numbers = count(1)
        self._updates = deque()
        self._arrived = asyncio.Event()
        self._waiting = {}

    def routes(self):
        return [
            web.post("/bot{token}/{method}", self._telegram),
            web.post("/v1/chat/completions", self._model),
        ]

    def send(self, person, text):
        number = next(self._numbers)
        sender = {"id": person, "is_bot": False, "first_name": f"Person {person}"}
        message = _message(number, person, text) | {"from": sender}
        self._updates.append({"update_id": number, "message": message})
        self._arrived.set()

    async def turn(self, person, text=QUESTION):
        """Seconds from a message's being there to poll, to the arrival of the reply to it."""
        number = next(self._numbers)
        self._waiting[number] = reply = asyncio.get_running_loop().create_future()
        self.send(person, f"{text} ref{number}")
        began = time.perf_counter()
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await reply - began

    async def crowd(self, people, turns):
        """Turns a second, and each turn's seconds. Each writes again as soon as answered."""

        async def talk(person):
            return [await self.turn(person) for _ in range(turns)]

        began = time.perf_counter()
        talks = await asyncio.gather(*(talk(1000 + person) for person in range(people)))
        rate = people * turns / (time.perf_counter() - began)
        return rate, [seconds for talk in talks for seconds in talk]

    async def _telegram(self, request):
        method, body = request.match_info["method"], await request.read()
        fields = json.loads(body) if body.startswith(b"{") else dict(parse_qsl(body.decode()))
        result = True
        if method == "getUpdates":
            result = await self._poll(int(fields.get("offset", 0)), float(fields.get("timeout", 0)))
        elif method == "getMe":
            result = ME
        elif method in ("sendMessage", "editMessageText"):
            result = _message(1, int(fields["chat_id"]), fields["text"])
            self.received[int(fields["chat_id"])] += 1
            if (tag := TAG.search(body)) and (reply := self._waiting.pop(int(tag[1]), None)):
                reply.set_result(time.perf_counter())
        return web.json_response({"ok": True, "result": result})

    async def _poll(self, offset, seconds):
        self.polled.set()
        while self._updates and self._updates[0]["update_id"] < offset:
            self._updates.popleft()
        if not self._updates:
            self._arrived.clear()
            timer = asyncio.get_running_loop().call_later(seconds, self._arrived.set)
            await self._arrived.wait()
            timer.cancel()
        return list(self._updates)[:100]

    async def _model(self, request):
        body = await request.read()
        if b'"response_format"' in body:
            text = VERDICT if b'"decision"' in body else SUMMARY
        else:
            self.request_bytes = len(body)
            text = f"{ANSWER} ref{max(map(int, TAG.findall(body)), default=0)}"
        await asyncio.sleep(self._model_seconds)
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": len(text) // 4}
        answer = {"id": "1", "created": 0, "model": "fake", "usage": usage}
        choice, said = {"index": 0, "finish_reason": "stop"}, {"role": "assistant", "content": text}
        if not re.search(rb'"stream": ?true', body):
            return web.json_response(answer | {"choices": [choice | {"message": said}]})
        chunk = json.dumps(answer | {"choices": [choice | {"delta": said}]})
        events = f"data: {chunk}\n\ndata: [DONE]\n\n"
        return web.Response(text=events, content_type="text/event-stream")


def _message(number, person, text):
    chat = {"id": person, "type": "private"}
    return {"message_id": number, "date": int(time.time()), "chat": chat, "text": text}
