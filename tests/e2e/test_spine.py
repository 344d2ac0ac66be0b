"""The main job, through the real process and the real SDKs."""

import re
import stat

from tests.e2e.process import heard
from tests.fakes.model import Call, Fail, Hang
from tests.support import eventually

CODE = re.compile(r"\w{4}-\w{4}-\w{4}")


def verdict(decision, kind, description):
    action = {"type": kind, "description": description, "task": "t3", "evidence": ["e1"]}
    return {"decision": decision, "reason": "The lease.", "actions": [action]}


async def become_owner_on_both(service, telegram, slack):
    telegram.say("1", CODE.search(service.output)[0])
    await heard(telegram, "1", "You are the owner")
    telegram.say("1", "/link")
    slack.say("U1", CODE.search((await heard(telegram, "1", "this code")).text)[0])
    await heard(slack, "U1", "You are the owner")


async def talk_on_all_three(tidings, telegram, slack, model):
    model.script(Hang("**Miso** is a fine name."), Hang("Miso, you said."), "Still Miso.")
    first = telegram.say("1", "my cat is Miso")
    await eventually(lambda: telegram.typing_seen("1") and len(model.requests) == 1)
    model.release()
    assert (await heard(telegram, "1", "fine name")).styled == [("bold", "Miso", None)]

    telegram.redeliver(first)
    slack.say("U1", "what is she called?")
    await eventually(lambda: slack.typing_seen("U1") and len(model.requests) == 2)
    model.release()
    await heard(slack, "U1", "Miso, you said.")

    assert (await tidings.cli("chat", stdin="sure?\n")).output == "Still Miso.\n"
    prompt = model.requests[-1]
    assert [message.role for message in prompt.messages] == ["user", "assistant"] * 2 + ["user"]
    assert prompt.text.count("my cat is Miso") == prompt.text.count("what is she called?") == 1


async def get_both_kinds_of_alert(tidings, telegram, model):
    model.script(Call("watch", {"task": "mail about the lease"}), "I will watch for it.")
    telegram.say("1", "tell me when the landlord writes")
    await heard(telegram, "1", "I will watch for it.")

    model.script(verdict("act", "notify", "Sign by Friday."))
    (tidings.home / "users/owner/inbox/a.txt").write_text("Please sign the lease by Friday.")
    alert = await heard(telegram, "1", "Sign by Friday.")
    assert alert.buttons == ["Done", "Snooze", "Not useful", "Why"]

    model.script(verdict("escalate", "escalate_to_agent", "Rent rises."), "Shall I draft a reply?")
    (tidings.folder / "b.txt").write_text("The rent under your lease rises by a third.")
    await tidings.cli("ingest", "b.txt")
    await heard(telegram, "1", "Shall I draft a reply?")
    triage, escalation = model.requests[-2:]
    assert (triage.model, escalation.model) == ("small", "fake-model")
    assert "rises by a third" in escalation.text

    model.script("Here is the draft.")
    telegram.say("1", "yes, do that")
    await heard(telegram, "1", "Here is the draft.")
    prompt = model.requests[-1].text
    assert prompt.index("Sign by") < prompt.index("Shall I draft") < prompt.index("yes, do that")


async def test_one_conversation_everywhere_and_alerts_that_join_it(tidings, telegram, slack, model):
    tidings.env |= telegram.env | slack.env | model.env()
    tidings.env |= {"TIDINGS_TRIAGE_MODEL": "compat:small", "TIDINGS_TRIAGE_MODEL_PRICE": "0,0"}
    tidings.env |= {"TIDINGS_SEND_RATE": "0", "TIDINGS_LOG_LEVEL": "debug"}
    (tidings.folder / "tidings.db").unlink(missing_ok=True)  # So that the service creates it.
    tidings.home.mkdir(mode=0o755)
    (tidings.home / ".env").touch(mode=0o644)
    service = await tidings.start()

    await become_owner_on_both(service, telegram, slack)
    await talk_on_all_three(tidings, telegram, slack, model)
    await get_both_kinds_of_alert(tidings, telegram, model)
    model.script(Fail(401, f"Wrong key {model.key} for: Miso"))
    slack.say("U1", "Miso again")
    await heard(slack, "U1", "TIDINGS_MODEL_KEY")

    for path in (tidings.home, *tidings.home.rglob("*"), *tidings.folder.glob("tidings.db*")):
        assert path.name == "a.txt" or stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    assert await service.terminate() == 0
    assert not any("🔔" in message.text for message in slack.sent("U1"))
    logs = service.log + (tidings.home / "tidings.log").read_text()
    assert "ERROR" not in logs and not CODE.search(logs)
    secrets = telegram.token, slack.bot_token, slack.app_token, model.key, "ticket="
    assert [word for word in (*secrets, "Miso", "lease", "Friday", "draft") if word in logs] == []


async def test_bad_input_and_groups_block_nothing_and_long_replies_are_split(
    tidings, telegram, slack, model
):
    people = {telegram: "1", slack: "U1"}
    tidings.env |= telegram.env | slack.env | model.env() | {"TIDINGS_ALLOW": "telegram:1,slack:U1"}
    await tidings.start()
    model.default = long = "\n\n".join(["word " * 700] * 4 + ["The end."])

    for service, person in people.items():
        service.say_in_group(person, "in a group")
        service.send_sticker(person)
        service.edit(service.say(person, "hello"), "an edit")
    for service, person in people.items():
        await heard(service, person, "The end.")
        notice, *parts = (message.text for message in service.sent(person))
        assert "I cannot read" in notice
        assert len(parts) > 1 and " ".join(parts).split() == long.split()
    assert [request.last.endswith("hello") for request in model.requests] == [True, True]
