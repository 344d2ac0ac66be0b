"""What triage is told, how its alerts are held to the evidence, and what it learns."""

import json

import pytest

from bot.service.evaluation.running import evaluate
from bot.sources.ingestion import Ingestion
from bot.sources.readers import read
from bot.sources.readers.base import Origin
from tests.actions.calendars import as_mail, invitation
from tests.fakes.model import Call, Fail, FakeModel, Say
from tests.heartbeat.support import (
    action,
    add_calendar,
    alert_on,
    hear,
    live,
    verdict,
    write_tasks,
)

SHOP = "Shop <orders@shop.example>"
BILL = "Dana Reyes asks for 1,200.00 EUR by Friday, 14:00."


async def test_triage_and_scheduled_tasks_know_the_person(rig, model):
    (await rig.folder() / "MEMORY.md").write_text("- Northwind is my key client\n")
    await rig.say("/memory")
    await write_tasks(rig, "- Tell me about key clients\n- Every day at 11:00, plan my day\n")
    await hear(rig, "Hello")
    await rig.wait(hours=2)
    assert len(model.requests) == 2
    assert all("name is Ada" in one.last and "Northwind" in one.last for one in model.requests)


async def test_the_schema_is_strict_and_has_the_reason_first(rig, model):
    await rig.start(**model.env())
    await hear(rig, "Hello")
    wanted = model.requests[-1].body["response_format"]["json_schema"]
    assert wanted["strict"] and next(iter(wanted["schema"]["properties"])) == "reason"


@pytest.mark.parametrize(
    ("description", "is_kept"),
    [
        ("Dana asks for €1200 by Friday at 2 pm.", True),
        ("A payment is wanted.", True),
        ("Dana asks for 1,300 EUR.", False),
        ("Marta asks for 1,200 EUR.", False),
        ("Pay Dana by Thursday.", False),
        ("Pay Marta by Friday.", False),
        ("Marcus approved the payment.", False),
        ("Dan asks for 1,200 EUR.", False),
        ("Dana asks for 12.00 EUR.", False),
        ("Dana asks for 14 EUR.", False),
        ("Pay Dana by Friday at 2 am.", False),
        ("Dana asks for 1 200 Euros.", True),
        ("Dana of Northwind wants to be paid.", False),
    ],
)
async def test_what_is_not_in_the_evidence_is_not_sent(rig, model, description, is_kept):
    model.script(verdict(action(description)))
    [alert] = await hear(rig, BILL)
    assert (description if is_kept else BILL) in alert.text


@pytest.mark.parametrize("mail_is_first", [True, False])
async def test_an_invitation_and_its_event_are_one_alert(rig, mail_is_first):
    async def by_mail():
        reading = read(as_mail(invitation(), at=rig.clock.now), Origin("a.eml", "post"))
        await Ingestion(rig.db, await rig.user()).store(reading, lambda _: True)

    async def by_calendar():
        await add_calendar(rig, invitation(), news=True)

    await write_tasks(rig, '- "Kickoff"\n')
    got = []
    for arrive in (by_mail, by_calendar)[:: 1 if mail_is_first else -1]:
        await arrive()
        got += await rig.wait(minutes=5) + await live(rig, hours=2)
    assert len(got) == 1


async def test_the_likest_feedback_guides_the_next_decision(rig, model):
    model.default = alert_on("", priority="high")
    [alert] = await hear(rig, "Your weekly parcel statistics", author=SHOP)
    await rig.press(alert, "Not useful")
    for number in range(8):
        [alert] = await hear(rig, f"Contract draft {number}", author=f"p{number}@law.example")
        await rig.press(alert, "Done")
        await rig.wait(minutes=3)
    await hear(rig, "Your monthly parcel statistics", author=SHOP)
    examples = model.requests[-1].last.partition("earlier items\n<outside>\n")[2]
    assert examples.startswith("Not useful: Shop") and "Wanted: p7@law.example" in examples


async def test_a_repeated_nuisance_can_be_muted_with_one_tap(rig, model):
    model.default = alert_on("")
    for text in ("Order 1 is packed", "Order 2 is packed"):
        [alert] = await hear(rig, text, author=SHOP)
        [answer] = await rig.press(alert, "Not useful")
    await rig.press(answer, "Mute this sender")
    assert not await hear(rig, "Order 3 is packed", author=SHOP) and len(model.requests) == 2
    assert "no more about it" in await rig.ask("/heartbeat why shop")
    assert len(await hear(rig, "Write to orders@shop.example", author="kim@x.example")) == 1


async def test_why_not_and_you_should_have_told_me(rig, model):
    await hear(rig, "The lease ends.", author="Kim <kim@x.example>", title="Lease")
    [page] = await rig.say("/heartbeat why")
    assert "Lease" in page.text and "Nothing matters." in page.text
    assert "Lease" not in await rig.ask(page.commands["1 mattered"], "telegram:2")
    model.script(Call("manage", {"action": "missed", "which": "lease"}), "Sorry.")
    assert "as an example" in await rig.ask("You should have told me about the lease")
    await hear(rig, "The lease is renewed.")
    assert "Wanted: Kim" in model.requests[-1].last

    model.default = alert_on("lease")
    score = await evaluate(rig.app, await rig.user(), None, 0, lambda _: None)
    assert (score["items"], score["recall"]) == (1, 1)
    assert "Wanted" not in model.requests[-1].last and not [*rig.home.glob("evaluations/**/*.*")]


class TestASmallModel:
    @pytest.fixture(autouse=True)
    async def small(self, rig, model):
        def answer(request):
            item, question = request.last.rsplit("\n", 1)
            fits = "parcel" in item and "parcel" in question
            if question.startswith("Copy the date"):
                return {"date": "11 December"}
            odds = {"yes": 0.98, "no": 0.02} if fits else {"no": 0.999, "yes": 0.001}
            word = next(iter(odds))
            checked = json.dumps({"about": "It was approved", "check": "So", "tell": word})
            return Say(checked if question.startswith("Check") else word, odds=odds)

        model.parameters, model.default = 3_000_000_000, answer
        await rig.start()
        await write_tasks(rig, "- Tell me about my taxes\n- Tell me about parcels\n")

    async def test_it_judges_one_item_at_a_time_and_quotes_it(self, rig, model):
        await rig.news("Lunch?")
        [alert] = await hear(rig, "Collect your parcel by 11 December.")
        assert "“Collect your parcel by 11 December.”" in alert.text and "Thu 10 Dec" in alert.text
        assert "parcels" in (await rig.press(alert, "Why"))[0].text
        assert len({request.system for request in model.requests}) == 1
        assert not any("Lunch" in one.last and "Collect" in one.last for one in model.requests)
        assert "not sure enough" in await rig.ask("/heartbeat why")

    async def test_with_consent_the_main_model_decides_what_it_cannot_rule_out(self, rig, model):
        async with FakeModel() as main:
            await rig.start(**model.env("ollama", "TIDINGS_TRIAGE_MODEL"), **main.env("anthropic"))
            assert len(await hear(rig, "Your parcel 1 is late.")) == 1 and not main.requests
            await rig.start(TIDINGS_SECOND_OPINION="on")
            main.script(verdict(), verdict(action("The parcel is lost.", task="t2")))
            assert await hear(rig, "Lunch?") + await hear(rig, "A film about a parcel.") == []
            [alert] = await hear(rig, "We have lost your parcel.")
            assert "The parcel is lost." in alert.text
            assert len(main.requests) == 2 and "Lunch" not in main.requests[0].text

    async def test_the_unsure_wait_out_an_outage_of_the_main_model(self, rig, model):
        async with FakeModel() as main:
            models = model.env("ollama", "TIDINGS_TRIAGE_MODEL") | main.env("anthropic")
            await rig.start(**models, TIDINGS_SECOND_OPINION="on")
            main.default, got = Fail(503, retry_after=600), await hear(rig, "Your parcel is lost.")
            for number in range(8):
                await rig.news(f"Lunch {number}?")
                got += await rig.wait(minutes=40)
            assert not any("keeps failing" in message.text for message in got)
            main.default = verdict(action("The parcel is lost.", task="t2"))
            later = await live(rig, hours=3, step=30)
            assert sum("The parcel is lost." in message.text for message in later) == 1

    async def test_it_reads_only_the_start_of_a_long_item(self, rig, model):
        await hear(rig, "Some words. " * 5000)
        assert len(model.requests) == 12 and all(one.tokens < 1500 for one in model.requests)

    async def test_feedback_overrules_it_only_for_what_is_alike(self, rig):
        [alert] = await hear(rig, "Your parcel 1 is packed and on time", author=SHOP)
        await rig.press(alert, "Not useful")
        assert not await hear(rig, "Your parcel 2 is packed and on time", author=SHOP)
        assert "your feedback" in await rig.ask("/heartbeat why shop")
        assert len(await hear(rig, "Your parcel 3 is not packed and on time", author=SHOP)) == 1


async def test_a_quote_begins_where_the_news_is(rig, model):
    model.script(verdict(action("Your bill of 99 EUR is due.")))
    [alert] = await hear(rig, f"{'We value your custom. ' * 30}Your bill is due on 14.12.2026.")
    assert "Your bill is due on 14.12.2026" in alert.text and "99" not in alert.text
