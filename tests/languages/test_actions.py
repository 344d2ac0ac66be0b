"""A preview is in the person's language, and the mail that it sends to others is not."""

from tests.actions.calendars import as_mail, invitation
from tests.actions.conftest import box, dovecot, smtp
from tests.fakes.model import Call
from tests.heartbeat.support import poll

__all__ = ["box", "dovecot", "smtp"]


async def test_answering_an_invitation_in_german(box, rig, smtp):
    await rig.say("/language de")
    box.receive("Kickoff", "", raw=as_mail(invitation(), "REQUEST", rig.clock.now))
    [alert] = await poll(rig)
    preview = await box.tap(alert, "Zusagen")
    assert "Einladung beantworten, noch nicht ausgeführt" in preview.text
    assert "Deine Antwort: Zugesagt" in preview.text and ". Dez. 2026" in preview.text

    assert "gesendet." in (await box.tap(preview, "Senden")).text
    [mail] = smtp.mails
    assert mail["Subject"] == "Accepted: Kickoff"
    assert " 2026-12-" in mail.get_body(["plain"]).get_content()
    assert "Das ist schon erledigt" in (await box.tap(preview, "Senden")).text
    assert "erledigt. Freigegeben von" in await rig.ask("/actions")

    rig.model.script(Call("mail_send", {"to": ["bo@example.org"], "body": "Hallo"}), "Bitte sehr.")
    preview, _reply = await rig.say("Schreib Bo")
    assert [*preview.commands] == ["Senden", "Entwurf speichern", "Abbrechen"]
