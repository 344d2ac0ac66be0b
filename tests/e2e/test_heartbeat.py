"""The heartbeat through the real process, a real mail server and a real small model."""

import asyncio
import json
from datetime import UTC, datetime

import httpx
import pytest

from bot.service.evaluation.cases import BUNDLED as CASES
from storage.stores import heartbeats
from tests.e2e.process import heard
from tests.fakes.model import Fail, Hang
from tests.heartbeat.support import action, alert_on, entries, hear, state, verdict, waiting
from tests.ollama import ollama  # noqa: F401
from tests.servers import dovecot  # noqa: F401
from tests.support import eventually

ADA = "--user", "telegram:1"
STATUS = {"enabled", "interval_seconds", "last_tick_at", "last_decision", "next_tick_at"}
STATUS |= {"total_ticks", "total_escalations"}


async def test_a_deadline_and_its_move_give_one_alert_each(tidings, telegram, model, dovecot):  # noqa: F811
    def deliver(subject, text, **headers):
        return dovecot.deliver(subject, text, at=datetime.now(UTC), **headers)

    tidings.env |= telegram.env | model.env("ollama") | {"TIDINGS_ALLOW": "telegram:1"}
    model.default = alert_on("is due")
    service = await tidings.start()
    telegram.say("1", "/tasks")
    await heard(telegram, "1", "deadline changes")
    login = "--username", dovecot.username, "--security", "plain"
    address = dovecot.settings["address"]
    await tidings.cli("sources", "add", "imap", address, *login, *ADA, stdin=dovecot.password)

    deliver("Lunch", "Soup today.")
    first = deliver("Grant", "The report is due on Friday.")
    deliver("Newsletter", "Ten tips.")
    assert "Grace" in (await heard(telegram, "1", "due on Friday")).text
    assert await service.terminate() == 0

    deliver("Re: Grant", "The report is due on Monday instead.", in_reply_to=f"<{first}>")
    service = await tidings.start()
    assert "Friday" not in (await heard(telegram, "1", "due on Monday")).text
    assert "last alert on this thread: The report is due on Friday." in model.requests[-1].last
    assert await service.terminate() == 0

    calls = len(model.requests)
    await tidings.start()
    assert (await tidings.json("heartbeat", "trigger", *ADA))["last_decision"] == "noop"
    telegram.say("1", "/heartbeat actions")
    assert "due on Friday" in (await heard(telegram, "1", "notify,")).text
    assert len(model.requests) == calls
    assert sum(len(entries(request)) for request in model.requests) == 4
    assert sum("🔔" in message.text for message in telegram.sent("1")) == 2


async def test_http_and_the_command_line_share_one_heartbeat(tidings, model):
    tidings.env |= model.env("ollama") | {"TIDINGS_HEARTBEAT_EVERY": "2h"}
    url = tidings.with_http()
    issued = await tidings.cli("users", "token")
    await tidings.start()
    bearer = {"Authorization": f"Bearer {issued.output.strip()}"}
    async with httpx.AsyncClient(base_url=f"{url}/api", trust_env=False, timeout=60) as http:
        assert (await http.post("/heartbeat/trigger")).status_code == 401
        http.headers.update(bearer)
        model.script(Hang(verdict(action("The roof leaks."))))
        await http.post("/ingest", json={"id": "m1", "text": "Drip."})
        by_cli = asyncio.create_task(tidings.json("heartbeat", "trigger"))
        await eventually(lambda: model.requests)
        by_http = asyncio.create_task(http.post("/heartbeat/trigger"))
        assert (await http.get("/heartbeat/status")).json()["total_ticks"] == 0
        model.release()
        assert (await by_cli).keys() == (await by_http).json().keys() >= STATUS
        assert len(model.requests) == 1

        status = await tidings.json("heartbeat", "status")
        actions = await tidings.json("heartbeat", "actions")
        assert status == (await http.get("/heartbeat/status")).json()
        assert actions == (await http.get("/heartbeat/actions")).json()
        assert (await http.get("/heartbeat/actions?limit=0")).status_code == 422
    assert (status["enabled"], status["interval_seconds"]) == (True, 7200)
    assert datetime.fromisoformat(actions["entries"][0].pop("tick_at")).tzinfo
    done = {"type": "notify", "description": "The roof leaks.", "priority": "medium"}
    done |= {"task": "Tell me about urgent mail that needs my attention", "source_refs": ["m1"]}
    assert actions == {"count": 1, "entries": [{"decision": "act", "actions": [done]}]}


async def test_check_explains_a_file_and_bad_input_is_refused(tidings):
    file = tidings.folder / "tasks.md"
    file.write_text("- Urgent mail\n- [x] Every day at 8:00, brief me\n## Rules\n- Be brief\n")
    found = await tidings.json("heartbeat", "check", file)
    watch, brief = found["tasks"]
    assert (watch["text"], watch["active"], watch["schedule"]) == ("Urgent mail", True, None)
    assert watch["needs"] == ["a triage model", "a source of email items"]
    assert not brief["active"]
    assert "08:00" in brief["schedule"]
    assert (found["guidance"], found["warnings"]) == (["Be brief"], [])
    assert (
        "Cannot read absent.md"
        in (await tidings.cli("heartbeat", "check", "absent.md", expect=1)).log
    )
    assert "no triage model" in (await tidings.cli("heartbeat", "eval", expect=1)).log


async def test_eval_scores_the_triage_model(tidings, model):
    items = [item for path in CASES.iterdir() for item in json.loads(path.read_text())["items"]]
    deserving = sum(item["alert"] for item in items)
    model.default = alert_on("Source:")
    tidings.env |= model.env("ollama") | {"TIDINGS_MODEL_PRICE": "1,1"}
    score = await tidings.json("heartbeat", "eval")
    assert (score["items"], score["invalid_verdicts"]) == (len(items), 0)
    assert (score["precision"], score["recall"]) == (deserving / len(items), 1)
    assert score["usd"] > 0 and score["tokens_per_item"] > 0
    assert score["right_task"] == sum(item["task"] == 0 for item in items) / deserving

    calls = len(model.requests)
    again = await tidings.json("heartbeat", "eval")
    assert (again["recall"], again["usd"], len(model.requests)) == (1, 0, calls)


async def test_eval_takes_other_cases_and_stops_when_the_model_fails(tidings, model):
    items = [
        {"id": "a", "author": "me@home.example", "text": "900?", "sent": True, "alert": False},
        {"id": "b", "author": "d@x.example", "text": "Deal.", "reply_to": "a", "alert": True},
    ]
    file = tidings.folder / "case.json"
    file.write_text(json.dumps({"name": "Jo Lee", "tasks": ["deals"], "items": items}))
    tidings.env |= model.env()
    model.default = Fail(401, "No.")
    await tidings.cli("heartbeat", "eval", "--cases", file, expect=1)
    model.default = alert_on("Deal")
    score = await tidings.json("heartbeat", "eval", "--cases", file)
    assert (score["items"], score["recall"]) == (1, 1)
    assert "Jo Lee" in model.requests[-1].last and "900?" in model.requests[-1].last
    file.write_text('{"tasks": []}')
    assert "items" in (await tidings.cli("heartbeat", "eval", "--cases", file, expect=1)).log
    assert "feedback" in (await tidings.cli("heartbeat", "eval", "--mine", expect=1)).log


@pytest.mark.xdist_group("ollama")
async def test_a_real_small_model_obeys_the_schema(rig, ollama):  # noqa: F811
    """It is too small to judge well, so only the form counts. The rig's clock fixes the prompt."""
    await rig.start(
        **ollama.env(prefix="TIDINGS_TRIAGE_MODEL"),
        TIDINGS_MODEL=None,
        TIDINGS_MODEL_URL=None,
        TIDINGS_MODEL_KEY=None,
    )
    await rig.say("/help")
    await hear(rig, "Urgent: the deadline for the grant report has moved to Friday.")
    assert (await state(rig))["problems"] == await waiting(rig) == []
    decisions = "noop", "act", "escalate"
    [tick] = await rig.db.read(heartbeats.recent_ticks, (await rig.user()).id, 9, decisions)
    assert 0 < len(tick.reason) <= 200
