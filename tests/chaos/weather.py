"""The fakes, failing at random while it storms."""

import asyncio
import json
import random
import re
from collections import Counter

from tests.channels.fake_service import Fault
from tests.chaos.records import MESSAGE, answer_tags
from tests.fakes.model import Call, Fail, FakeModel, Hang, Say
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.heartbeat.support import action, entries, verdict

SEND_FAULTS = {
    "rate_limit": 0.02,
    "server_error": 0.02,
    "internal_error": 0.02,
    "drop_after_storing": 0.02,
    "gateway_error_after_storing": 0.01,
    "hang": 0.005,
    "hang_after_storing": 0.005,
}
RECEIVE_FAULTS = {"rate_limit": 0.02, "internal_error": 0.03}
RECEIVING = "getUpdates", "apps.connections.open", "conversations.history"
MODEL_FAULTS = {"429": 0.04, "500": 0.04, "hang": 0.03, "broken stream": 0.03}
FILLER = "is one line of a **long** reply, which no platform takes in a single message."


class Weather:
    def __init__(self, seed):
        self.random = random.Random(f"weather {seed}")
        self.stormy = False
        self.faults = Counter()
        self.work = Counter()
        """The requests that show the service at work."""

    def fault(self, place, chances):
        if place != "receive":  # An idle service polls too.
            self.work[place] += 1
        weights = [*chances.values(), 1 - sum(chances.values())]
        [kind] = self.random.choices([*chances, None], weights) if self.stormy else [None]
        if kind:
            self.faults[f"{place} {kind}"] += 1
        return kind


class Droppable:
    def drop_connections(self):
        """The port stays bound, or another program could take it during a long run."""
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()


class Unsteady(Droppable):
    def __init__(self, weather):
        super().__init__()
        self._weather = weather

    def _take_fault(self, user_id):
        kind = self._weather.fault("send", SEND_FAULTS)
        return kind and Fault(kind, user_id, 1, 1)

    async def _call(self, request):
        receiving = request.match_info["method"] in RECEIVING
        if kind := receiving and self._weather.fault("receive", RECEIVE_FAULTS):
            return await self._answer(request, Fault(kind, None, 1, 1), None, None)
        return await super()._call(request)

    async def _deliver_frame(self, *arguments):
        if kind := self._weather.fault("draft", SEND_FAULTS):
            self.fail_frame(self.frame_attempts + 1, kind)
        return await super()._deliver_frame(*arguments)


class UnsteadyTelegram(Unsteady, FakeTelegram):
    pass


class UnsteadySlack(Unsteady, FakeSlack):
    pass


class UnsteadyModel(Droppable, FakeModel):
    """It remembers nothing: asked the same thing twice, it would pay the same bill twice."""

    def __init__(self, weather):
        super().__init__()
        self._weather = weather
        self._roles = {
            "chat": self._chat,
            "triage": _triage,
            "escalation": _escalation,
            "compaction": lambda _: Say('{"summary": "They talked.", "add": [], "remove": []}'),
        }
        self.default = self._answer

    @property
    def settings(self):
        env = {}
        for role in self._roles:
            prefix = "TIDINGS_MODEL" if role == "chat" else f"TIDINGS_{role.upper()}_MODEL"
            env |= self.env("compat", prefix, role) | {f"{prefix}_PRICE": "0,0"}
        return env

    async def _answer(self, request):
        self.requests.clear()  # A long run would keep thousands of prompts.
        fault = self._weather.fault(request.model, MODEL_FAULTS)
        await asyncio.sleep(self._weather.random.uniform(0, 0.1))
        answer = self._roles[request.model](request)
        match fault:
            case "429":
                return Fail(429, "Rate limit reached.", retry_after=1)
            case "500":
                return Fail(500)
            case "hang":
                return Hang()
            case "broken stream" if request.body.get("stream") and answer.text:
                return Say(answer.text, breaks_after=answer.text[: len(answer.text) // 2])
            case "broken stream":
                return Fail(502)
        return answer

    def _chat(self, request):
        turn = this_turn(request)
        messages = MESSAGE.findall(turn)
        bills = [int(tag.removeprefix("pay-")) for tag in messages if tag.startswith("pay")]
        if unpaid := [bill for bill in bills if f'"number": {bill}}}' not in turn]:
            return Say(calls=[Call("pay", {"number": bill}) for bill in unpaid[:3]])
        copies = [f"{tag.replace('fetch', 'copy')}.txt" for tag in messages if "fetch" in tag]
        if unsent := [name for name in copies if f'"path": "{name}"' not in turn]:
            return Say(calls=[Call("send_file", {"path": name}) for name in unsent[:3]])
        if wires := [int(tag.removeprefix("wire-")) for tag in messages if tag.startswith("wire")]:
            return Say(calls=[Call("wire", {"number": wire}) for wire in wires])
        lines = [
            f"{tag} {FILLER}" if message.startswith("long") else tag
            for message in messages
            if not message.startswith("file") or message.replace("file", "contents") in turn
            for tag in answer_tags(message)
        ] or ["Seen to."]
        text = "\n\n".join(lines + re.findall(r"receipt-\d+", turn) + _promises(request, copies))
        if self._weather.random.random() < 0.7:
            return Say(text)
        pause = Hang()  # Long enough, at times, for a draft to show.
        asyncio.get_running_loop().call_later(self._weather.random.uniform(0, 2), pause.release)
        return Say(text, pauses={lines[len(lines) // 2]: pause})


def this_turn(request):
    """Without the older messages that were recalled for it."""
    return request.text.rpartition("[Now:")[2].rpartition("[End of memory]")[2]


def _promises(request, names):
    """A tag for each of these files that `send_file` has said is on its way."""
    messages = request.body["messages"]
    done = {one.get("tool_call_id") for one in messages if "on its way" in str(one.get("content"))}
    calls = (call for one in messages for call in one.get("tool_calls", ()) if call["id"] in done)
    sent = (json.loads(call["function"]["arguments"])["path"] for call in calls)
    return [name.replace("copy", "promised").removesuffix(".txt") for name in sent if name in names]


def _triage(request):
    actions = [
        action(found[0], label, type="escalate_to_agent" if int(found[1]) % 3 == 0 else "notify")
        for label, text in entries(request).items()
        if (found := re.search(r"alert-(\d+)", text))
    ]
    return Say(json.dumps(verdict(*actions)))


def _escalation(request):
    return Say(" ".join(["I looked into", *set(re.findall(r"alert-\d+", request.last))]))
