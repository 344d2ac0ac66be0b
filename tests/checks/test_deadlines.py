import pytest

from tests.checks.support import texts, until
from tests.heartbeat.support import NOOP, action, verdict, write_tasks
from tests.postgres import on_both


async def bill(ada, box, model, due="2026-12-14"):
    await write_tasks(ada, "- Tell me about my taxes\n")
    model.script(verdict(action("The tax form must be filed.", due=due)))
    message_id = box.receive("Tax form", "File it by 14 December.")
    await box.poll()
    return message_id, ada.sent()[-1]


@on_both
async def test_one_word_on_the_working_day_before(ada, box, model):
    _, first = await bill(ada, box, model)
    assert "I will remind you Fri 11 Dec 2026 09:00" in first.text
    assert not await until(ada, "12-11 08:55")
    [alert] = await until(ada, "12-11 09:00")
    assert "Due Mon 14 Dec 2026: The tax form" in alert.text
    assert "Mon: The tax form" in await ada.ask("/today")
    assert not await until(ada, "12-16 09:00") and len(model.requests) == 1


@pytest.mark.parametrize("how", ["done", "reply", "task removed"])
async def test_what_was_dealt_with_gives_none(ada, box, model, how):
    message_id, first = await bill(ada, box, model)
    if how == "done":
        await ada.press(first, "Done")
    elif how == "reply":
        box.send("Re: Tax form", "Filed.", answers=message_id)
    else:
        await ada.say("/tasks remove 1")
    assert not await until(ada, "12-11 09:00")


async def test_a_later_mail_moves_it(ada, box, model):
    message_id, _ = await bill(ada, box, model)
    model.script(verdict(action("You have until the 18th.", due="2026-12-18")))
    box.receive("Re: Tax form", "Extended.", answers=message_id)
    await box.poll()
    assert not await until(ada, "12-16 09:00")
    assert "Due Fri 18 Dec" in texts(await until(ada, "12-17 09:00"))


@pytest.mark.parametrize("due", ["soon", "2020-01-01", "9999-12-31", "2026-12-07T11:00"])
async def test_an_unusable_date_leaves_the_plain_alert(ada, box, model, due):
    _, first = await bill(ada, box, model, due)
    assert "must be filed" in first.text and "remind" not in first.text


@pytest.mark.parametrize("is_paid", [False, True])
async def test_an_invoice_that_was_sent(ada, box, model, is_paid):
    await write_tasks(ada, "- tell me when one of my invoices is overdue\n")
    model.script(verdict(action("Invoice 12 to Dana.", due="2026-12-10")))
    box.send("Invoice 12", "Payable by 10 December.")
    assert not await box.poll() and "sent by the user" in model.requests[-1].last
    if is_paid:
        model.script(NOOP | {"actions": [action("Paid.", type="store_memory", settles=["d1"])]})
        box.receive("Payment received", "Invoice 12.", sender="bank@bank.example")
        await box.poll()
        assert "[d1]" in model.requests[-1].last
    assert not await until(ada, "12-11 08:55")
    assert ("Overdue since Thu 10 Dec" in texts(await until(ada, "12-11 09:00"))) != is_paid


async def test_sent_mail_is_read_only_for_such_a_task_which_looks_back(ada, box, model):
    await write_tasks(ada, "- Tell me about my taxes\n")
    box.send("Invoice 12", "Payable by 10 December.")
    box.send("Dinner", "Private.")
    await box.poll()
    assert not model.requests
    await ada.say("/watch tell me when one of my invoices is overdue")
    await ada.wait(seconds=2)
    [request] = model.requests
    assert "Payable" in request.last and "Private" not in request.last


async def test_an_invoice_that_is_overdue_already(ada, box, model):
    await write_tasks(ada, "- tell me when one of my invoices is overdue\n")
    model.script(verdict(action("Invoice 12 to Dana.", due="2026-12-03")))
    box.send("Invoice 12", "Payable by 3 December.")
    assert "Overdue since Thu 3 Dec" in "".join(await box.poll()) + texts(await ada.wait(seconds=2))


async def test_it_outlasts_a_paused_task_and_a_change_of_zone(ada, box, model):
    await bill(ada, box, model)
    await ada.say("/timezone Helsinki")
    await ada.say("/tasks pause 1")
    assert not await until(ada, "12-11 09:00")
    await ada.say("/tasks resume 1")
    assert "Due Mon 14 Dec" in texts(await until(ada, "12-11 10:05"))
