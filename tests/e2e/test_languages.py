"""Languages through the real process, on both platforms."""

import pytest

from tests.e2e.process import heard
from tests.support import eventually


@pytest.fixture(params=["telegram", "slack"])
def app(request, tidings):
    """A platform with no model behind it, and the ids of its people as `ada` and `ben`."""
    fake = request.getfixturevalue(request.param)
    fake.ada, fake.ben, fake.sign = {"telegram": "12/", "slack": ("U1", "U2", "!")}[fake.name]
    tidings.env |= fake.env | {"TIDINGS_ALLOW": f"{fake.name}:*", "TIDINGS_SEND_RATE": "0"}
    return fake


async def test_each_person_reads_their_own_language(tidings, app):
    ada, ben, sign = app.ada, app.ben, app.sign
    tidings.env["TIDINGS_LANGUAGE"] = "es"
    app.languages[ada] = "de-DE"
    service = await tidings.start()

    app.say(ada, "hallo")
    assert f"siehe {sign}help" in (await heard(app, ada, "noch kein Modell verbunden")).text
    app.say(ben, f"{sign}reminders")
    await heard(app, ben, f"No tienes recordatorios. Crea uno con {sign}remind.")

    app.say(ada, f'{sign}watch "Rechnung"')
    await heard(app, ada, "eine Regel, kostenlos und sofort")
    [inbox] = (
        path.parent / "inbox"
        for path in tidings.home.glob("users/*/HEARTBEAT.md")
        if "Rechnung" in path.read_text()
    )
    (inbox / "post.txt").write_text("Die Rechnung ist da.")
    alert = await heard(app, ada, "Neuer Eintrag (erwähnt „Rechnung“)")
    assert [*alert.commands] == ["Erledigt", "Später", "Nicht nützlich", "Warum"]

    app.say(ada, f"{sign}language zh")
    await heard(app, ada, "简体中文")
    app.say(ada, f"{sign}remind in 1 second tea")
    assert [*(await heard(app, ada, "⏰ tea")).commands] == ["完成", "稍后"]

    if app.name == "telegram":
        await eventually(lambda: app.chat_menus.get(ada, {}).get("help") == "本列表")
        assert app.menu["help"] == "this list" and app.chat_menus[ben]["help"] == "esta lista"
        app.say(ada, "/language en")
        await eventually(lambda: ada not in app.chat_menus)
    assert await service.terminate() == 0
    assert "ERROR" not in service.log and service.log.isascii()


async def test_english_never_imports_babel(tidings, app):
    tidings.env["PYTHONPROFILEIMPORTTIME"] = "1"
    service = await tidings.start()
    app.say(app.ada, f"{app.sign}remind every Monday and Friday at 8 tea")
    await heard(app, app.ada, f"with {app.sign}timezone")
    assert "bot.text.i18n" in service.log and "babel" not in service.log
