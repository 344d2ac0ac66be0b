import pytest
from telegram import Update

from bot.chat.media import reading
from channels.slack.inbound import read_message
from channels.telegram.inbound import read_update

SLACKER = "slack:U1"


class Person:
    """Acts at a fake platform. What they did goes through that channel's parser to the rig."""

    def __init__(self, rig, who):
        self.rig, self.who = rig, who
        channel, self.id = who.split(":")
        self.fake = rig.fakes[channel]

    async def arrive(self, event):
        if self.fake.name == "slack":
            message = read_message(event.payload["payload"]["event"])
        else:
            message = read_update(Update.de_json(event.payload))
        await self.rig.receive(message.content, self.who)

    async def answer_to(self, event):
        before = len(self.rig.sent(self.who))
        await self.arrive(event)
        await self.rig.settle()
        return self.rig.sent(self.who)[before:]

    async def send_file(self, *arguments, **options):
        """Gives what came back as one text."""
        answers = await self.answer_to(self.fake.send_file(self.id, *arguments, **options))
        return "\n".join(answer.text for answer in answers)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(reading, "FETCH_PAUSES", (0.001, 0.001))
    monkeypatch.setattr(reading, "ALBUM_SECONDS", 0)


@pytest.fixture
def ada(rig):
    return Person(rig, "telegram:1")


@pytest.fixture(params=["telegram:1", SLACKER])
async def person(rig, request):
    return Person(await rig.start(TIDINGS_ALLOW=request.param), request.param)
