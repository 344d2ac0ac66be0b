"""Every route, through the real server on a loopback port."""

import asyncio
from contextlib import suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.chat import people
from bot.service.web import api
from bot.service.web.dashboard import routes as dashboard
from bot.service.web.server import listen_on, serve
from bot.sources.isolation import parser
from bot.sources.isolation.protocol import Limits
from storage.stores import tokens, users
from tests.dashboard.support import Browser, signed_in, words
from tests.postgres import name_in, only_postgresql
from tests.rig import ADA, BEN

ROUTES = [
    ("GET", "/api/heartbeat/status"),
    ("GET", "/api/heartbeat/actions"),
    ("POST", "/api/heartbeat/trigger"),
    ("POST", "/api/ingest"),
    ("POST", "/mcp"),
    ("GET", "/metrics"),
]


@pytest.fixture
async def http(rig):
    with listen_on("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        serving = asyncio.create_task(serve(listener, rig.app, dict))
        async with httpx.AsyncClient(base_url=url, trust_env=False, timeout=60) as client:
            await client.get("/healthz")
            yield client
        serving.cancel()
        with suppress(asyncio.CancelledError):
            await serving


async def bearer(rig, who):
    await rig.say('/watch "walrus"', who)
    token = await rig.db.write_global(tokens.issue, (await rig.user(who)).id, "test")
    return {"Authorization": f"Bearer {token}"}


async def test_only_health_is_open(rig, http):
    served = {route.path for route in api.build(rig.app, dict).routes}
    served -= {route.path for route in dashboard.routes(rig.app, dict)}  # See tests/dashboard.
    assert served == {"/healthz", *(path for _, path in ROUTES)}
    assert (await http.get("/healthz")).json()["status"] == "ok"

    revoked = await bearer(rig, ADA)
    await rig.db.write_global(tokens.revoke, (await rig.user(ADA)).id, 1)
    wrong = [
        {"Authorization": value} for value in ("Bearer", "Bearer x", b"Bearer \xff", "Basic x")
    ]
    for method, path in [*ROUTES, ("GET", "/mcp"), ("DELETE", "/mcp")]:
        for headers in ({}, revoked, *wrong):
            answer = await http.request(method, path, headers=headers, json={"text": "x"})
            assert answer.status_code == 401, (path, headers)


async def test_metrics_are_for_the_owner_and_name_nobody(rig, http):
    assert (await http.get("/metrics", headers=await bearer(rig, ADA))).status_code == 403
    await rig.say("hello")
    await rig.receive("this one waits")
    rig.clock.advance(seconds=42)

    token = await rig.db.write_global(lambda tx: tokens.issue(tx, users.owner(tx).id, "prometheus"))
    answer = await http.get("/metrics", headers={"Authorization": f"Bearer {token}"})
    samples = {
        (sample.name, *sorted(sample.labels.values())[-1:]): sample.value
        for family in text_string_to_metric_families(answer.text)
        for sample in family.samples
    }
    assert samples["tidings_model_calls_total", "turn"] == 1
    assert samples["tidings_queue_waiting", "inbox"] == 1
    assert samples["tidings_queue_oldest_seconds", "inbox"] == 42
    assert "ada" not in answer.text


async def test_a_token_reaches_only_its_own_users_data(rig, http):
    ada, ben = await bearer(rig, ADA), await bearer(rig, BEN)
    item = {"id": "m1", "text": "A walrus is at the door.", "user": "ben"}
    assert (await http.post("/api/ingest", json=item, headers=ada)).json()["new"] == 1
    assert (await http.post("/api/ingest", json=[item], headers=ada)).json()["unchanged"] == 1

    async def seen_by(headers):
        triggered = await http.post("/api/heartbeat/trigger", headers=headers)
        status = await http.get("/api/heartbeat/status?user=ada", headers=headers)
        assert triggered.json() == status.json()
        actions = await http.get("/api/heartbeat/actions?user=ada", headers=headers)
        search = {"name": "memory_search", "arguments": {"query": "walrus"}}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": search}
        found = await http.post("/mcp", json=call, headers=headers)
        chunks = found.json()["result"]["structuredContent"]["chunks"]
        return status.json()["last_decision"], actions.json()["count"], len(chunks)

    assert await seen_by(ada) == ("act", 1, 1)
    assert await seen_by(ben) == ("noop", 0, 0)
    await rig.settle()
    assert "at the door" in rig.sent(ADA)[-1].text and len(rig.sent(BEN)) == 1


async def test_bad_requests_are_refused_with_their_cause(rig, http):
    http.headers.update(await bearer(rig, ADA))

    async def endless():
        for _ in range(6):
            yield b" " * 2**20

    for body, status, cause in [
        (b"", 400, "JSON"),
        (b"\xff\xfe\xfd", 400, "JSON"),
        (b"[" * 100_000, 400, "JSON"),
        (b'{"title": "x"}', 422, "text"),
        (b'{"text": "x", "timestamp": "today"}', 422, "timestamp"),
        (b'[{"text": "half \\ud83d"}, 7]', 200, '"new":1'),
        (b"[" + b"{}," * 1000 + b"{}]", 413, "1000"),
        (b" " * (api.LARGEST_BODY + 1), 413, "5 MB"),
        (endless(), 413, "5 MB"),
    ]:
        answer = await http.post("/api/ingest", content=body)
        assert answer.status_code == status and cause in answer.text, answer.text
    for limit in ("0", "1001", "many"):
        assert (await http.get(f"/api/heartbeat/actions?limit={limit}")).status_code == 422


async def test_a_token_stops_working_while_its_user_is_not_listed(rig):
    ada, ben = await bearer(rig, ADA), await bearer(rig, BEN)
    await rig.start(TIDINGS_ALLOW=BEN)
    client = Browser(rig).client

    for method, path in ROUTES:
        answer = await client.request(method, path, headers=ada, json={"text": "x"})
        assert answer.status_code == 403 and "let in" in answer.text, path
    assert (await client.get("/api/heartbeat/status", headers=ben)).status_code == 200


async def test_a_user_who_has_never_written_can_use_a_token(rig, http):
    account = await rig.db.write_global(
        people.ensure_account, rig.app.documents, "telegram", "404", "Cy"
    )
    token = await rig.db.write_global(tokens.issue, account.user_id, "")
    http.headers["Authorization"] = f"Bearer {token}"

    assert (await http.post("/api/ingest", json={"text": "x"})).json()["new"] == 1


@only_postgresql
async def test_a_lost_database_is_a_503_that_costs_no_words(rig, http, postgres, database_url):
    ada, browser = await bearer(rig, ADA), await signed_in(rig, ADA)
    postgres.run(f"ALTER DATABASE {name_in(database_url)} ALLOW_CONNECTIONS false")
    postgres.cut_off(database_url)

    for method, path in ROUTES:
        answer = await http.request(method, path, headers=ada, json={"text": "x"})
        assert answer.status_code == 503 and "database" in answer.text, path
    saving = await browser.post("/tasks/save", file="- A long morning's work")
    assert saving.status_code == 503 and "A long morning's work" in words(saving)
    assert (await browser.get("/sign-in/abc")).status_code == 503

    postgres.run(f"ALTER DATABASE {name_in(database_url)} ALLOW_CONNECTIONS true")
    assert (await browser.get("/spend")).status_code == 200


async def test_a_body_that_is_heavy_to_parse_is_refused(http, rig, monkeypatch):
    monkeypatch.setattr(parser, "LIMITS", Limits(megabytes=100))
    body = b"[" + b"[[]]," * 1_000_000 + b"1]"
    answer = await http.post("/api/ingest", content=body, headers=await bearer(rig, ADA))
    assert answer.status_code == 413 and "more than 100 MB of memory" in answer.text
