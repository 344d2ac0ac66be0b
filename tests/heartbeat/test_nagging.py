"""One matter gives one alert, a flood gives few messages, and what is urgent waits for neither."""

import re
from datetime import timedelta

import pytest

from bot.heartbeat import alerting
from bot.memory.item import Item
from bot.sources.news import take_in
from storage.stores import alerts
from tests.heartbeat.support import alert_on, hear, live, write_tasks

FLIPS = ["In stock", "Sold out"] * 6


async def flood(rig, count, start=0, text="Invoice {} is due."):
    def store(tx, user_id):
        for number in range(start, start + count):
            take_in(
                tx, user_id, Item(f"m{number}", "email", "inbox", text.format(number)), news=True
            )

    await rig.db.write_global(store, (await rig.user()).id)


async def page_says(rig, line):
    await rig.wait(minutes=1)
    return await hear(rig, f"The blue kettle\n{line}", id="shop", source_kind="web")


async def test_the_cap_never_holds_high_priority(rig, model):
    model.default = alert_on("Leak")
    assert [len(await hear(rig, f"Leak {n}.")) for n in range(11)] == [1] * 10 + [0]
    model.default = alert_on("flooding", priority="high")
    [alert] = await hear(rig, "The house is flooding.")
    assert "Digest" not in alert.text


@pytest.mark.parametrize("company", ["flood", "night", "downtime"])
async def test_a_high_alert_is_a_message_of_its_own_with_its_own_buttons(rig, company):
    await write_tasks(rig, '- [high] "flooding"\n- "invoice"\n')
    if company == "night":
        await rig.say("/quiet 09:00-09:10")
    await rig.wait(hours=5 if company == "downtime" else 0)
    await flood(rig, 20 if company == "flood" else 3)
    got = await hear(rig, "The house is flooding.")
    urgent, digest = got + await rig.wait(minutes=10)
    assert "flooding" in urgent.text and "Digest" not in urgent.text
    assert "Digest" in digest.text and "flooding" not in digest.text

    await rig.press(digest, "Done")
    [still_open] = await rig.db.read(alerts.unanswered, (await rig.user()).id, is_held=False)
    assert still_open.priority == "high"


@pytest.mark.parametrize("mark", ["", "[high] "])
async def test_500_matches_are_one_message_whose_pages_hold_them_all(rig, mark):
    await write_tasks(rig, f'- {mark}"invoice"\n')
    await flood(rig, 500)
    [digest] = await rig.wait(seconds=2) + await rig.wait(minutes=2)
    assert "500 things" in digest.text
    [why] = await rig.press(digest, "Why")
    [more_reasons] = await rig.press(why, "More")
    assert "Invoice 0 " in why.text and "Invoice 0 " not in more_reasons.text

    page, shown = digest, digest.text
    while "More" in page.buttons:
        [page] = await rig.press(page, "More")
        shown += page.text
    assert re.findall(r"Invoice (\d+) ", shown) == [str(number) for number in range(500)]


async def test_a_flood_that_trickles_in_gives_a_digest_a_minute_and_buries_no_other_task(rig):
    await write_tasks(rig, '- "invoice"\n- "roof"\n')
    got = []
    for second in range(0, 60, 2):
        await flood(rig, 3, start=3 * second)
        got += await rig.wait(seconds=2)
    got += await hear(rig, "The roof leaks.") + await rig.wait(minutes=1)
    *singles, digest = got
    assert len(singles) == 15
    assert "76 things" in digest.text and "roof leaks" in digest.text

    await rig.wait(minutes=2)
    assert len(await hear(rig, "Invoice 999 is due.")) == 1


@pytest.mark.parametrize("watch", ['"in stock"', '"in stock"\n- "sold out"', "the kettle"])
async def test_a_page_that_flips_alerts_three_times_in_a_day_and_says_so(rig, model, watch):
    await write_tasks(rig, f"- {watch}\n")
    model.default = alert_on("o")
    got = [alert for line in [*FLIPS, "In stock"] for alert in await page_says(rig, line)]
    assert ["keeps changing" in alert.text for alert in got] == [False, False, True]

    [new] = await page_says(rig, "In stock at half price")
    assert "half price" in new.text
    assert await page_says(rig, "Sold out") + await page_says(rig, "In stock") == []
    assert await live(rig, hours=22, step=660) == []
    [latest] = await live(rig, hours=3, step=60)
    assert "In stock" in latest.text and "while I kept quiet" in latest.text


async def test_a_held_flip_is_dropped_once_something_newer_has_been_told(rig):
    await write_tasks(rig, '- "in stock"\n')
    long = "In stock. " + "It boils water. " * 40
    stamped = [f"{line}\nChecked at 10:{n:02}" for n, line in enumerate([long, "Sold out"] * 5)]
    assert len([alert for line in stamped for alert in await page_says(rig, line)]) == 3
    assert len(await page_says(rig, f"{long} It is recalled.")) == 1
    assert await live(rig, hours=25, step=300) == []


@pytest.mark.parametrize("after", [2, 6])
async def test_done_ends_a_flipping_pages_matter(rig, after):
    await write_tasks(rig, '- "in stock"\n- "sold out"\n')
    got = []
    for position, line in enumerate(FLIPS[:7]):
        got += await page_says(rig, line)
        if position == after:
            await rig.press(got[-1], "Done")
    assert len(got + await live(rig, hours=25, step=300)) == 3


@pytest.mark.parametrize(
    ("second", "alerts_again"),
    [
        ({}, False),
        ({"id": "other", "days": 0.001}, False),
        ({"id": "other", "days": 0.001, "source_id": "inbox"}, True),
        ({"title": "[list] Backup", "text": "The backup failed.\nTo leave, write to us."}, False),
        ({"text": "The backup failed again."}, True),
        ({"author": "eve@example.com"}, True),
        ({"days": 1}, True),
        ({"id": "other", "days": 1}, True),
    ],
    ids=["copy", "new id", "sent again", "list", "text", "sender", "next day", "next day's"],
)
async def test_one_mail_by_two_routes_alerts_once(rig, second, alerts_again):
    await write_tasks(rig, '- "backup"\n')
    mail = {"text": "The backup failed.", "id": "m1", "title": "Backup", "thread": "m1"}
    mail |= {"author": "cron@example.com", "timestamp": rig.clock()}
    assert len(await hear(rig, **mail)) == 1

    second = {"source_id": "other account"} | second
    second["timestamp"] = mail["timestamp"] + timedelta(second.pop("days", 0))
    assert len(await hear(rig, **mail | second)) == alerts_again


@pytest.mark.parametrize("count", [1, 20])
async def test_done_takes_an_alert_out_of_the_outbox_and_leaves_the_rest(rig, telegram, count):
    def done_on_the_web(tx, user_id):
        newest = alerts.unanswered(tx, user_id, is_held=False, limit=1)
        alerting.acknowledge(tx, newest, alerting.DONE)

    await write_tasks(rig, '- "invoice"\n')
    telegram.block("1")
    await flood(rig, count)
    assert await rig.wait(seconds=2) == []
    await rig.db.write_global(done_on_the_web, (await rig.user()).id)

    telegram.unblock("1")
    got = await rig.say("/status") + await rig.wait(seconds=2)
    bells = [message.text for message in got if "🔔" in message.text]
    assert [text.partition("\n")[0] for text in bells] == ["🔔 Digest: 19 things"] * (count > 1)
