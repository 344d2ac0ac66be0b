"""Telegram and Slack calling the real `tidings run`."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing

import httpx
import pytest

from bot.service.web.webhooks import LARGEST_BODY
from tests.e2e.process import heard
from tests.postgres import name_in, only_postgresql, only_sqlite
from tests.support import eventually

SECRET = "the-webhook-secret-for-tests"
TELEGRAM, SLACK = "/webhooks/telegram", "/webhooks/slack"
HEADER = "X-Telegram-Bot-Api-Secret-Token"


@pytest.fixture
async def http(tidings, telegram, slack, model):
    """Sets both webhooks up, and stands for the proxy in front of them."""
    tidings.env |= telegram.env | slack.env | model.env("ollama")
    tidings.env |= {
        "SLACK_APP_TOKEN": "",
        "SLACK_SIGNING_SECRET": slack.signing_secret,
        "TELEGRAM_WEBHOOK_SECRET": SECRET,
        "TIDINGS_PUBLIC_URL": "https://tidings.test",
        "TIDINGS_ALLOW": "telegram:1,slack:U1",
        "TIDINGS_SEND_RATE": "0",
    }
    model.default = "Noted."
    async with httpx.AsyncClient(base_url=tidings.with_http(), trust_env=False, timeout=60) as http:
        yield http


async def health_is(http, status, words=""):
    async def reported():
        answer = await http.get("/healthz")
        return answer.status_code == status and words in answer.text

    await eventually(reported)


async def deliver(service, http, event):
    """Until it is taken, as the platforms do."""

    async def taken():
        answer = await service.call_webhook(http, event)
        assert answer.status_code in (200, 503), answer.text
        return event.acked and answer

    return await eventually(taken)


def stored(tidings):
    with closing(sqlite3.connect(tidings.folder / "tidings.db")) as db:
        return db.execute("SELECT count(*) FROM inbox").fetchone()[0]


@only_sqlite
async def test_messages_commands_and_buttons_arrive_once(tidings, http, telegram, slack):
    running = await tidings.start()
    await health_is(http, 200)
    assert telegram.webhook["url"] == "https://tidings.test/webhooks/telegram"
    assert telegram.webhook["max_connections"] == "1"
    await eventually(lambda: telegram.menu)
    body = json.dumps({"type": "url_verification", "challenge": "abc"}).encode()
    answer = await http.post(SLACK, content=body, headers=slack.sign(body))
    assert answer.json() == {"challenge": "abc"}

    for service, person, slash in ((telegram, "1", "/"), (slack, "U1", "/tidings ")):
        before, event = stored(tidings), service.say(person, "my private words")
        for _ in range(2):
            await deliver(service, http, event)
            assert stored(tidings) == before + 1
        await heard(service, person, "Noted.")
        command = service.say(person, f"{slash}remind in 1 second tea")
        assert not (await deliver(service, http, command)).content
        asked = await eventually(lambda s=service, p=person: [m for m in s.sent(p) if m.buttons])
        await deliver(service, http, service.press(person, asked[0], "Done"))
        await eventually(lambda question=asked[0]: not question.buttons)
    note = await deliver(slack, http, slack.slash("U1", "status", channel="C0ALL"))
    assert "direct messages" in note.json()["text"]

    doctor = await tidings.cli("doctor")
    assert await running.terminate() == 0
    assert not telegram.polls and not slack.connections
    for private in (SECRET, slack.signing_secret, "private words", "ERROR"):
        assert private not in running.log + doctor.output


@only_sqlite
async def test_bad_requests_store_nothing_and_block_nothing(tidings, http, telegram, slack):
    running = await tidings.start()
    await health_is(http, 200)
    update, event = telegram.say("1", "hello"), slack.say("U1", "hello")
    for headers in ({}, *({HEADER: wrong} for wrong in ("", SECRET[:-1], SECRET + "x", b"\xff"))):
        assert (await http.post(TELEGRAM, json=update.payload, headers=headers)).status_code == 401
    body = json.dumps(event.payload["payload"]).encode()
    for headers in (
        {},
        slack.sign(body, secret="another"),
        slack.sign(body + b" "),
        slack.sign(body, age=600),
        slack.sign(body, age=-3600),
        slack.sign(body, age=-(10**400)),
        slack.sign(body) | {"X-Slack-Request-Timestamp": "now"},
        slack.sign(body) | {"X-Slack-Signature": b"v0=\xff"},
    ):
        assert (await http.post(SLACK, content=body, headers=headers)).status_code == 401
    assert running.log.count("refused a request") == 2

    message, callback = update.payload["message"], event.payload["payload"]
    odd = [[], {"update_id": 1, "message": 7}, {"type": "event_callback"}, {"command": "/tidings"}]
    odd += [{"type": "url_verification", "challenge": "\ud83d"}]
    for change in ({"text": 7}, {"from": message["from"] | {"id": "\ud83d"}}):
        odd.append({"update_id": 2, "message": message | change})
    for change in ({"text": 7}, {"user": {}}, {"user": "\ud83d"}, {"thread_ts": [1]}):
        odd.append(callback | {"event": callback["event"] | change})
    bodies = [b"", b"{", b"payload=7", b'{"a":' * 100_000, *(json.dumps(o).encode() for o in odd)]
    for path in (TELEGRAM, SLACK):
        for body in bodies:
            answer = await http.post(
                path, content=body, headers={HEADER: SECRET} | slack.sign(body)
            )
            assert (answer.status_code, answer.text) == (200, ""), (path, body[:200])
        assert (await http.post(path, content=b" " * (LARGEST_BODY + 1))).status_code == 413
    assert stored(tidings) == 0

    await deliver(telegram, http, update)
    await deliver(slack, http, event)
    assert stored(tidings) == 2 and "ERROR" not in running.log


@only_sqlite
async def test_what_was_missed_arrives_also_after_going_back(tidings, http, telegram, slack):
    running = await tidings.start()
    await deliver(slack, http, slack.say("U1", "hello"))
    await heard(slack, "U1", "Noted.")
    await health_is(http, 200)
    await running.terminate()
    slack.say("U1", "while you were away")
    telegram.say("1", "while the proxy was broken")
    telegram.fail_webhook("Wrong response from the webhook: 502 Bad Gateway")

    running = await tidings.start()
    await heard(slack, "U1", "Noted.", count=2)
    await health_is(http, 503, "502 Bad Gateway")
    await running.terminate()

    tidings.env |= slack.env | {"TELEGRAM_WEBHOOK_SECRET": "", "PYTHONPROFILEIMPORTTIME": "1"}
    running = await tidings.start()
    await heard(telegram, "1", "Noted.")
    await health_is(http, 200)
    assert slack.connections and "removed our webhook" in running.log
    assert [(await http.post(path)).status_code for path in (TELEGRAM, SLACK)] == [404, 404]
    assert "bot.service.web.metrics" in running.log
    assert not re.search(r" (bot|channels)\.\w+\.webhook", running.log)


@only_postgresql
async def test_a_standby_takes_them_and_nothing_unstored_is_acknowledged(
    tidings, http, telegram, slack, postgres, database_url
):
    leader = await tidings.start()
    await health_is(http, 200)
    http.base_url = tidings.with_http()
    assert "standby" in (await tidings.start()).output
    people = (telegram, "1"), (slack, "U1")
    for service, person in people:
        await deliver(service, http, service.say(person, "one"))
        await heard(service, person, "Noted.")

    await leader.kill()
    name = name_in(database_url)
    postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.cut_off(database_url)
    events = {service: service.say(person, "two") for service, person in people}
    tries = [service.call_webhook(http, event) for service, event in events.items()]
    assert [answer.status_code for answer in await asyncio.gather(*tries)] == [503, 503]

    postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    for service, person in people:
        await deliver(service, http, events[service])
        await heard(service, person, "Noted.", count=2)
    assert postgres.run("SELECT count(*) FROM inbox", name) == [(4,)]


async def test_settings_that_cannot_work_stop_the_start_in_one_line(tidings, http):
    tidings.env["TIDINGS_HTTP"] = "off"
    [line] = (await tidings.cli("run", expect=2)).log.splitlines()
    assert "TELEGRAM_WEBHOOK_SECRET needs TIDINGS_HTTP" in line
