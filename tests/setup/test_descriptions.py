"""A chat service or a kind of source that is described once shows up everywhere."""

import subprocess
import sys
from datetime import timedelta

import httpx
import pytest

from bot.chat import codes
from bot.service.web import api
from bot.settings import SettingsError, load
from bot.settings.loading import read_env_file
from bot.sources import kinds
from bot.sources.contract import Batch, SourceError
from bot.sources.kinds.form import ADDRESS, Field, Form
from channels.description import ChatService
from channels.protocol import Health, SendLimits
from channels.registry import SERVICES
from storage.stores import users
from tests.dashboard.support import BASE, OWNER, field, signed_in, words
from tests.rig import ADA


class PigeonChannel:
    name, limits, files = "pigeon", SendLimits(0, 0), None

    def __init__(self, ring):
        self.ring = ring

    def health(self):
        return Health(True, f"waiting for {self.ring}")

    async def close(self):
        pass


class Pigeon(ChatService):
    name = "pigeon"
    title = "Pigeon Post"
    sender_id_pattern = "[a-z]+"
    secret_settings = ("PIGEON_RING",)
    url_settings = ("PIGEON_LOFT_URL",)
    command_sign = "+"

    @property
    def tokens(self):
        return {"PIGEON_RING": "The number on its ring"}

    def instructions(self):
        return ["Catch a pigeon."]

    async def check(self):
        if self.values["PIGEON_RING"] == "ring-42":
            return Health(True, "Cher Ami")
        return Health(False, "no such bird: look again")

    def open(self, menu, known, translate):
        return PigeonChannel(self.values["PIGEON_RING"])


class Tides:
    name, source_kind, every = "tides", "feed", timedelta(hours=6)
    form = Form(
        "Tide table",
        "A table of tides",
        (ADDRESS, Field("harbour", "Which harbour"), Field("token", "Its token", secret=True)),
        obeys_guard=True,
    )

    def __init__(self):
        self.is_flooded = False

    async def poll(self, poll):
        given = [poll.settings[name] for name in ("address", "harbour", "token")]
        if self.is_flooded or given != ["tides.test", "Brest", "s3cret"]:
            raise SourceError("The harbour does not answer.")
        yield Batch(cursor={"read": "yes"})


@pytest.fixture(autouse=True)
def tides(monkeypatch):
    monkeypatch.setitem(SERVICES, "pigeon", Pigeon)
    monkeypatch.setattr(kinds, "BUILT_IN", [*kinds.BUILT_IN, Tides()])
    return kinds.BUILT_IN[-1]


async def test_both_are_in_the_wizard_and_then_in_the_doctors_report(cli, addresses, tides):
    cli.env |= addresses
    channel, source = ["y", "wrong", "y", "ring-42"], ["7", "tides.test", "Brest", "s3cret"]

    said = await cli("setup", stdin="\n".join(["1", "n", "n", *channel, "Paris", *source, "1", ""]))

    for expected in (
        "Connect Pigeon Post? [y/N]",
        "Catch a pigeon.",
        "The number on its ring (hidden)",
        "That did not work. no such bird",
        "Pigeon Post is connected: Cher Ami.",
        "7. A table of tides",
        "Its token (hidden)",
        "Added tides.",
        "to the app in Pigeon Post.",
    ):
        assert expected in said
    report = " ".join((await cli("doctor")).split())
    assert "Pigeon Post: Cher Ami" in report and "source tides: can be read" in report

    tides.is_flooded = True
    report = await cli("doctor", env={"PIGEON_RING": "ring-7"}, expect=1)
    assert "no such bird" in report and "The harbour does not answer." in report


async def test_the_service_has_a_flag_and_accounts(cli):
    assert "--pigeon Connect Pigeon Post." in " ".join((await cli("setup", "--help")).split())
    await cli("setup", "--pigeon", stdin="ring-42\n")
    assert read_env_file(cli.home / ".env") == {"PIGEON_RING": "ring-42"}
    await cli("users", env={"TIDINGS_ALLOW": "pigeon:ada,pigeon:*"})
    assert "pigeon:1" in await cli("users", env={"TIDINGS_ALLOW": "pigeon:1"}, expect=2)


def test_the_services_settings_are_checked_and_its_secrets_hidden(tmp_path):
    given = {"TIDINGS_HOME": "home", "PIGEON_RING": "ring-42"}
    settings = load(given, tmp_path)
    assert settings.secrets == ["ring-42"]
    assert "ring-42" not in repr([settings, settings.chat_services])
    with pytest.raises(SettingsError, match="PIGEON_LOFT_URL must be a URL"):
        load(given | {"PIGEON_LOFT_URL": "the roof"}, tmp_path)


async def test_the_kind_is_on_the_command_line(cli):
    add = "sources", "add", "tides", "tides.test"
    assert "tides Tide table" in " ".join((await cli("sources", "add", "--help")).split())
    assert "needs --set harbour=VALUE" in await cli(*add, expect=2)
    assert "never a password" in await cli(*add, "--set", "token=s3cret", expect=2)
    assert "Added tides." in await cli(*add, "--set", "harbour=Brest", stdin="s3cret\n")


async def test_the_kind_is_on_the_dashboard(rig):
    ada = await signed_in(rig, ADA)
    page = words(await ada.get("/sources"))
    built_in = "Feed (RSS, Atom or JSON) Web page Calendar address (ICS) Calendar account (CalDAV)"
    assert f"{built_in} Mailbox (IMAP) Tide table" in page and "Which harbour" in page
    form = {"kind": "tides", "address": "tides.test", "security": "tls", "tides.token": "s3cret"}

    assert "Give its harbour." in words(await ada.post("/sources/add", **form))
    refused = await ada.post("/sources/add", **form, **{"tides.harbour": "Bern"})
    assert field(refused, "tides.harbour") == "Bern" and "s3cret" not in refused.text
    added = await ada.post("/sources/add", **form, **{"tides.harbour": "Brest"})
    assert "Added tides." in words(added)


async def test_the_service_is_wired_and_on_the_dashboard(rig):
    await rig.start(PIGEON_RING="ring-42")
    await rig.say(await rig.db.write_global(lambda tx: codes.issue(tx, users.owner(tx))), OWNER)
    cookies = (await signed_in(rig, OWNER)).client.cookies
    site = api.build(rig.app, lambda: {one.name: one.health() for one in rig.app.remote_channels})

    async with httpx.AsyncClient(transport=httpx.ASGITransport(site), base_url=BASE) as client:
        ways = "/dashboard in Telegram or !dashboard in Slack or +dashboard in Pigeon Post, or run"
        assert ways in words(await client.get("/dashboard/owner"))
        client.cookies = cookies
        assert "Pigeon Working Waiting for ring-42" in words(await client.get("/dashboard/owner"))


async def test_a_kind_may_need_no_address(cli, monkeypatch):
    class Clock:
        name, source_kind, every = "clock", "feed", timedelta(hours=1)
        form = Form("Clock", "The clock", fields=())

        async def poll(self, poll):
            yield Batch()

    monkeypatch.setattr(kinds, "BUILT_IN", [Clock()])
    assert "Added clock." in await cli("sources", "add", "clock")


@pytest.mark.parametrize(
    ("token", "sdks"),
    [
        ("PIGEON_RING", set()),
        ("TELEGRAM_BOT_TOKEN", {"telegram"}),
        ("SLACK_BOT_TOKEN", {"slack_sdk", "slack_bolt"}),
    ],
)
def test_only_a_service_in_use_has_its_sdk_imported(tmp_path, token, sdks):
    script = (
        "import os, pathlib, sys; from bot.service.app import App; from bot.settings import load; "
        "App(load(os.environ, pathlib.Path())).remote_channels; print(*sys.modules)"
    )
    env = {"TIDINGS_HOME": str(tmp_path), token: "123:abc"}
    loaded = subprocess.check_output(
        [sys.executable, "-c", script], env=env, cwd=tmp_path, text=True
    )
    assert {"telegram", "slack_sdk", "slack_bolt"} & set(loaded.split()) == sdks
