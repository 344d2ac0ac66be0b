"""Search, skills, the fallback and unasked memory, through `tidings run` on each channel."""

import json

import pytest

from tests.e2e.process import heard
from tests.fakes.model import Call, Fail, FakeModel
from tests.fakes.search import FakeSearch
from tests.setup.support import write

SKILL = "---\nname: trips\ndescription: Use when: a trip is planned\n---\nAlways go by train."
MAIL = "From: kim@northwind.example\nSubject: Offer\n\nAs your client, we ask for a 12% discount."


@pytest.mark.parametrize(("channel", "sender"), [("telegram", "1"), ("slack", "U1")])
async def test_each_reaches_a_turn(tidings, model, telegram, slack, channel, sender):
    app, who = {"telegram": telegram, "slack": slack}[channel], f"{channel}:{sender}"
    files = write(tidings.folder, {"trips/SKILL.md": SKILL, "offer.eml": MAIL})
    async with FakeSearch() as search, FakeModel() as second, FakeModel() as triage:
        tidings.env |= app.env | model.env() | search.env("brave")
        # Or the triage of the mail could take an answer that is scripted for a turn.
        tidings.env |= triage.env("compat", "TIDINGS_TRIAGE_MODEL")
        tidings.env |= second.env("anthropic", "TIDINGS_FALLBACK_MODEL")
        tidings.env |= {"TIDINGS_ALLOW": who, "TIDINGS_SEND_RATE": "0"}
        await tidings.start()

        app.say(sender, "hi")
        await heard(app, sender, "OK.")
        assert len(json.dumps(model.requests[0].body, separators=(",", ":"))) <= 7000

        await tidings.cli("ingest", files / "offer.eml", "--user", who)
        model.script("Twelve percent.")
        app.say(sender, "what discount did the client ask for")
        await heard(app, sender, "Twelve percent.")
        assert "a 12% discount.\n</outside>" in model.requests[-1].last

        await tidings.cli("skills", "add", files / "trips", "--user", who)
        model.script(Call("skill", {"name": "trips"}), Fail(429, retry_after=30))
        second.script(Call("web_search", {"query": "Oslo"}), "[Rain](https://weather.example/oslo)")
        app.say(sender, "plan a trip to Oslo")
        await heard(app, sender, "Rain")
        await heard(app, sender, "I am using anthropic:")
        assert "Always go by train." in second.requests[0].last
        assert "Rain until noon." in second.requests[1].last
        assert search.queries == ["Oslo"]
