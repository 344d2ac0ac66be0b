"""A flood of mail through the real process."""

import mailbox
from email.message import EmailMessage
from email.utils import formatdate

from tests.e2e.process import heard
from tests.heartbeat.support import alert_on, shown
from tests.support import eventually


def mail(number, text, *, bulk=False):
    message = EmailMessage()
    message["From"], message["Subject"] = f"sender{number}@example.org", f"Mail {number}"
    message["Date"] = formatdate()
    if bulk:
        message["List-Unsubscribe"] = "<mailto:stop@example.org>"
    message.set_content(text)
    return message


async def test_an_urgent_mail_among_long_bulk_goes_first_on_a_short_budget(
    tidings, telegram, model
):
    tidings.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": "telegram:1"}
    tidings.env |= {"TIDINGS_MODEL_PRICE": "1,1", "TIDINGS_DAY_BUDGET_USD": "0.1"}
    tidings.env |= {"TIDINGS_REPORT_TOKENS": "8000"}
    model.default = alert_on("flooding")
    service = await tidings.start()
    telegram.say("1", "/tasks")
    await heard(telegram, "1", "urgent mail")

    box = mailbox.mbox(tidings.folder / "new.mbox")
    for number in range(120):
        box.add(mail(number, "Some filler. " * 300, bulk=True))
        if number == 60:
            box.add(mail(120, "The house is flooding."))
    box.close()
    [folder] = {*(tidings.home / "users").iterdir()} - {tidings.home / "users" / "owner"}
    # A running service could begin a tick before the urgent mail is stored.
    await service.terminate()
    await tidings.cli("ingest", "--user", folder.name, str(tidings.folder / "new.mbox"))
    await tidings.start()

    await heard(telegram, "1", "The house is flooding.")
    await eventually(lambda: len(shown(model)) == 121)
    assert "flooding" in model.requests[0].last
