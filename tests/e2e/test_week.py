"""A consultant's mail and calendar, on real servers, through the real process."""

from datetime import UTC, datetime, timedelta

from storage.stores import alerts, users
from tests.e2e.process import heard
from tests.fakes.model import Call
from tests.heartbeat.support import alert_on
from tests.mail.support import DANA, ME, subjects
from tests.servers import dovecot, radicale  # noqa: F401
from tests.sources.samples import calendar, event
from tests.support import eventually

ADA = "--user", "telegram:1"


def meeting(title, start, answer):
    times = f"DTSTART:{start:%Y%m%dT%H%M00Z}", "DURATION:PT1H", "DTSTAMP:20260101T000000Z"
    return calendar(
        event(title, title, *times, f"ATTENDEE;PARTSTAT={answer}:mailto:ada@example.org")
    )


async def test_it_knows_what_its_owner_knows(tidings, db, telegram, model, dovecot, radicale):  # noqa: F811
    def receive(subject, text, **headers):
        return dovecot.deliver(subject, text, at=datetime.now(UTC), **{"sender": DANA} | headers)

    def send(subject, text, **headers):
        return receive(subject, text, folder="Sent", sender=ME, to=DANA, **headers)

    async def open_alerts():
        ada = await db.read(users.named, "ada")
        found = await db.read(alerts.unanswered, ada.id, is_held=False)
        return " ".join(alert.text for alert in found)

    async def is_closed():
        return "Tuesday" not in await open_alerts()

    tidings.env |= telegram.env | model.env("ollama") | {"TIDINGS_ALLOW": "telegram:1"}
    model.default = alert_on("", priority="high")
    service = await tidings.start()
    telegram.say("1", "/tasks")
    await heard(telegram, "1", "deadline changes")
    await service.terminate()
    now = datetime.now(UTC)
    radicale.make_calendar("work")
    radicale.put("work", "a", meeting("Workshop", now + timedelta(weeks=3), "ACCEPTED"))
    for kind, server in (("imap", dovecot), ("caldav", radicale)):
        login = "--username", server.username, "--security", "plain"
        address = server.settings["address"]
        await tidings.cli("sources", "add", kind, address, *login, *ADA, stdin=server.password)

    asked = receive("Contract", "Sign today, it is urgent.")
    send("Re: Contract", "Signed, from my phone.", in_reply_to=f"<{asked}>")
    offer = send("Rate", "I can do it for 900 a day.")
    receive("Re: Rate", "Fine, let's do that.", in_reply_to=f"<{offer}>")
    receive("Visit", "Can you do Tuesday?")
    radicale.put("work", "b", meeting("Sales", now + timedelta(minutes=10), "DECLINED"))
    radicale.put("work", "c", meeting("Standup", now + timedelta(minutes=11), "ACCEPTED"))
    radicale.put("work", "d", meeting("Pitch", now + timedelta(weeks=3), "NEEDS-ACTION"))
    await tidings.start()
    for expected in ("Fine, let's do that.", "Tuesday", "Pitch", "Coming up"):
        await heard(telegram, "1", expected)
    shown = "\n".join(request.last for request in model.requests)
    assert "900 a day" in shown and "Clashes with: “Workshop”" in shown
    assert "Sign today" not in shown and "Sales" not in shown

    assert "Tuesday" in await open_alerts()
    dovecot.change("Visit", "STORE", "+FLAGS", "\\Answered")
    await eventually(is_closed)

    def agent(request):
        if not request.tools:
            return alert_on("")(request)
        is_result = request.messages[-1].role == "tool"
        asking = Call("mail_threads", {"state": "i_owe_reply"})
        return f"You owe: {subjects(request.last)}" if is_result else asking

    model.default = agent
    telegram.say("1", "What have I not answered?")
    assert (await heard(telegram, "1", "You owe")).text == "You owe: ['Re: Rate']"
    assert not any("Sales" in one.text or "Sign today" in one.text for one in telegram.sent("1"))
