"""Each hook, cap and guard through `tidings run`. Every scene has a person of its own."""

import asyncio
import json
import os
import sys
from pathlib import Path

import pytest

from storage.stores import users
from tests.agent import probes
from tests.conversation.support import results
from tests.e2e.process import heard
from tests.fakes.model import Call, Say
from tests.net.site import Site
from tests.support import eventually

ROOT = Path(__file__).parents[2]


class Stage:
    """Gives each person's turns the answers scripted for them, and keeps their requests."""

    def __init__(self, tidings, telegram):
        self._home, self.telegram = tidings.home, telegram
        self._scripts, self.requests = {}, {}

    def __call__(self, request):
        if request.schema:
            return Say('{"summary": "They talked."}', cost=2.5)
        if not request.tools:
            return "The gist."
        person = next(person for person in self._scripts if f"(from {person})" in request.text)
        self.requests[person].append(request)
        return self._scripts[person].pop(0) if self._scripts[person] else "Finished."

    def say(self, person, *answers):
        self._scripts[person] = list(answers)
        self.requests.setdefault(person, [])
        self.telegram.say(person, f"(from {person})", name=f"p{person}")

    async def play(self, person, *answers, until="Finished.", count=1):
        self.say(person, *answers)
        return await heard(self.telegram, person, until, count)

    def results(self, person):
        return results(self.requests[person][-1])

    def folder(self, person):
        return self._home / "users" / f"p{person}"


@pytest.fixture
def stage(tidings, telegram, model):
    path = os.pathsep.join(map(str, [probes.install(tidings.folder, probes.TOOLS), ROOT]))
    allowed = ",".join(f"telegram:{person}" for person in range(1, 10))
    tidings.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": allowed, "PYTHONPATH": path}
    model.default = Stage(tidings, telegram)
    return model.default


@pytest.fixture
async def site():
    async with Site() as served:
        yield served


async def test_the_default_stop_hooks(tidings, telegram, stage):
    service = await tidings.start()

    async def spend(person, usd, limit):
        await stage.play(person, Say("Dear.", cost=usd), until=f"Over 80% of {limit}")
        await stage.play(person, until=f"I stopped at {limit}")

    async def in_the_background():
        for count in (1, 2):
            await stage.play("6", count=count)
            telegram.say("6", "/new")
            await heard(telegram, "6", "Starting afresh", count)
        await eventually(lambda: "hook=background_day_budget threshold=2.5" in service.log)

    globs = [Call("glob", {"pattern": str(n)}) for n in range(30)]
    await asyncio.gather(
        stage.play("1", Say(calls=globs[:1], cost=1), until="this turn's budget of $1.00"),
        spend("2", 5, "today's budget"),
        spend("3", 50, "this month's budget"),
        stage.play("4", *globs, until="limit of 20 rounds"),
        stage.play("5", *globs[:1] * 5, until="repeated the same tool call"),
        in_the_background(),
    )

    assert [len(stage.requests[person]) for person in "12345"] == [1, 1, 1, 20, 3]
    for hook in ("turn_budget", "day_budget", "month_budget", "iteration_cap", "repeated_call"):
        assert f"hook={hook} threshold=" in service.log
    assert (await tidings.json("usage", "--user", "telegram:2"))["today"]["charged_usd"] == 5
    tidings.env["TIDINGS_DAY_BUDGET_USD"] = "nan"
    refused = await tidings.spawn("run")
    assert await refused.process.wait() != 0
    assert "TIDINGS_DAY_BUDGET_USD" in refused.log


async def test_the_default_caps_and_guards_a_stop_and_a_kill(tidings, telegram, model, stage, site):
    service = await tidings.start()

    async def caps():
        await stage.play("1", [Call(name, {"chars": 25_000}) for name in ("capped", "flood")])
        capped, summarised = stage.results("1")
        assert "[truncated by tool cap: 5000 more chars not shown]" in capped
        assert "The gist." in summarised

    async def guards():
        await stage.play("2")
        (tidings.folder / "other.txt").write_text("Not theirs.")
        (stage.folder("2") / "link").symlink_to(tidings.folder / "other.txt")
        reads = [Call("file_read", {"path": path}) for path in ("../owner/SOUL.md", "link")]
        fetch = Call("web_fetch", {"url": site.serve("/page", "Private.")})
        await stage.play("2", [*reads, fetch, Call("shell", {"command": "true"})], count=2)
        above, linked, fetched, shell = stage.results("2")
        assert "outside the user's folder" in above and "outside the user's folder" in linked
        assert "TIDINGS_FETCH_ALLOW" in fetched and site.requests == []
        assert "no such tool" in shell

    async def stop():
        stage.say("3", Call("stamp", {"mark": "slow", "until": "never"}))
        await eventually(lambda: probes.marks(stage.folder("3")))
        telegram.say("3", "/stop")
        await heard(telegram, "3", "Stopped.")
        await stage.play("3")

    async def remind():
        telegram.say("4", "/remind in 1 second tea", name="p4")
        await heard(telegram, "4", "⏰ tea")

    write = Call("file_write", {"path": "out.txt", "content": "hello"})
    asking = stage.play("5", Call("glob", {"pattern": "*"}), write, until="May I run")
    question, *_ = await asyncio.gather(asking, caps(), guards(), stop(), remind())

    marks = [{"mark": "a"}, {"mark": "b", "until": "never"}, {"mark": "c"}]
    stage.say("6", [Call("stamp", mark) for mark in marks])
    await eventually(lambda: "b" in probes.marks(stage.folder("6")))
    await service.kill()
    await tidings.start()
    await heard(telegram, "6", "Finished.")
    await stage.play("6", count=2)

    assert probes.marks(stage.folder("6")) == ["a", "/a", "b", "c", "/c"]
    assert "unknown whether this call took effect" in stage.results("6")[1]
    assert not (stage.folder("5") / "out.txt").exists()
    telegram.press("5", question, "Approve")
    await heard(telegram, "5", "Finished.")
    assert (stage.folder("5") / "out.txt").read_text() == "hello"
    assert model.rejected == []


async def test_what_the_owner_switches_on(tidings, telegram, model, stage, site, db):
    sample = {"command": sys.executable, "args": [str(ROOT / "tests/tools/mcp_sample.py")]}
    servers = {"box": sample | {"users": ["p2"]}, "dead": {"command": "false", "users": ["p2"]}}
    tidings.home.mkdir()
    (tidings.home / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    tidings.env |= {"TIDINGS_SHELL": "on", "TIDINGS_TOTAL_BUDGET_USD": "3"}
    tidings.env["TIDINGS_FETCH_ALLOW"] = site.url.removeprefix("http://")
    await tidings.start()
    await db.write_global(lambda tx: users.attach(tx, users.owner(tx), "telegram", "1"))

    async def shell():
        command = Call("shell", {"command": "env; yes | head -c 40000"})
        telegram.press("1", await stage.play("1", command, until="May I run"), "Approve")
        await heard(telegram, "1", "Finished.")
        output = stage.results("1")[-1]
        assert "truncated by tool cap" in output and len(output) < 30_100
        assert model.key not in output and telegram.token not in output

    async def mcp():
        async def connected():
            await stage.play("2", count=len(stage.requests.get("2", ())) + 1)
            return "box_math_add" in stage.requests["2"][-1].tools

        await eventually(connected)
        adds = [Call("box_math_add", {"a": a, "b": 2}) for a in (1, 2)]
        await stage.play("2", *adds, Call("box_picture"), until="May I run box_picture")
        assert stage.results("2") == [f"<outside>\n{n}\n</outside>" for n in (3, 4)]

    async def fetch():
        await stage.play("3", Call("web_fetch", {"url": site.serve("/long", "x" * 60_000)}))
        assert "[truncated by tool cap: 10000 more chars not shown]" in stage.results("3")[0]

    await asyncio.gather(shell(), mcp(), fetch())
    await stage.play("4", Say("Dear.", cost=3), until="Dear.")
    assert not {"shell", "box_math_add"} & set(stage.requests["4"][0].tools)
    await stage.play("5", until="TIDINGS_TOTAL_BUDGET_USD")
