"""The limits on what mail and calendar servers send, through the capped process."""

import asyncio
import itertools
import re
from contextlib import asynccontextmanager, suppress

import pytest
from aiohttp import web

from storage.stores import users
from storage.stores.memory import items
from tests.accounts.fake_google import FakeGoogle
from tests.accounts.fake_microsoft import FakeMicrosoft
from tests.accounts.support import address_printed
from tests.e2e.process import heard, signed_in
from tests.e2e.test_mail_actions import connect
from tests.fakes.model import Call
from tests.fakes.server import LoopbackServer
from tests.fuzz.support import MB, MEMORY
from tests.servers import Dovecot, dovecot, mail  # noqa: F401
from tests.smtp import Smtp

PLAIN = "--security", "plain", "--username", Dovecot.username
TOO_LARGE, BROKEN = "is larger than", "hung up or refused"
FILLER = itertools.repeat(b"a" * MB)
FETCHED = b'* 1 FETCH (UID 1 FLAGS () RFC822.SIZE 9 INTERNALDATE "07-Dec-2026 09:00:00 +0000")\r\n'
USUAL = {
    b"CAPABILITY": b"* CAPABILITY IMAP4rev1\r\n",
    b"LIST": b'* LIST () "/" INBOX\r\n',
    b"EXAMINE": b"* 1 EXISTS\r\n* OK [UIDVALIDITY 1] ok\r\n* OK [UIDNEXT 2] ok\r\n",
    b"SEARCH": b"* SEARCH 1\r\n",
    b"FETCH": FETCHED,
}


def numbers():
    for start in itertools.count(1, 50_000):
        yield b"* SEARCH %s\r\n" % " ".join(map(str, range(start, start + 50_000))).encode()


IMAP_FLOODS = {
    "a literal as greeting": (None, [b"* OK {9000000000}\r\n"], FILLER, TOO_LARGE),
    "a huge literal": (b"FETCH", [b"* 1 FETCH (BODY[] {9000000000}\r\n"], FILLER, TOO_LARGE),
    "literals without end": (
        b"FETCH",
        [b"* 1 FETCH ("],
        itertools.repeat(b"BODY[] {%d}\r\n%s " % (MB, b"a" * MB)),
        TOO_LARGE,
    ),
    "a line without end": (b"FETCH", [b"* 1 FETCH ("], FILLER, BROKEN),
    "folders without end": (b"LIST", [], itertools.repeat(USUAL[b"LIST"] * 9999), TOO_LARGE),
    "numbers without end": (b"SEARCH", [], numbers(), TOO_LARGE),
    "a count of mails": (b"EXAMINE", [b"* %d EXISTS\r\n" % 10**15], [], "2,000,000 mails"),
}
"""The command that is answered so, the start of the answer, its rest, and what the user is told."""


@asynccontextmanager
async def imap_server(flooded, pieces):
    async def flood(writer):
        for piece in pieces:
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(0)

    async def serve(reader, writer):
        with suppress(ConnectionError):
            await flood(writer) if flooded is None else writer.write(b"* OK ready\r\n")
            while line := await reader.readline():
                tag, command, *_ = line.replace(b" UID ", b" ", 1).split()
                await flood(writer) if command == flooded else writer.write(USUAL.get(command, b""))
                writer.write(tag + b" OK done\r\n")
        writer.transport.abort()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize("name", IMAP_FLOODS)
async def test_an_imap_server_that_sends_too_much(capped, name):
    command, start, rest, told = IMAP_FLOODS[name]
    async with imap_server(command, itertools.chain(start, rest)) as address:
        refused = await capped.cli("sources", "add", "imap", address, *PLAIN, stdin="a", expect=1)
    assert told in refused.log


async def test_the_largest_mail_is_read_whole_and_a_larger_one_begun(capped, db, dovecot):  # noqa: F811
    for subject, size in (("Largest", 18 * MB), ("Larger", 40 * MB)):
        message = mail(subject, "The start.")
        message.add_attachment(bytes(size), "image", "png", filename="a.png")
        message.add_attachment("The end.", filename="b.txt")
        dovecot.deliver(raw=message.as_bytes())
    address = dovecot.settings["address"]

    await capped.cli("sources", "add", "imap", address, *PLAIN, stdin=dovecot.password)
    await capped.cli("heartbeat", "trigger")

    def stored(tx):
        return {item.title: text for item, text in items.with_texts(tx, users.owner(tx).id)}

    texts = await db.read(stored)
    assert "The start." in texts["Largest"] and "The end." in texts["Largest"]
    assert "The start." in texts["Larger"] and "The end." not in texts["Larger"]


def answering(status, start, piece, times=None):
    """A handler whose body repeats the piece, without end unless `times` is given."""

    async def answer(request):
        kind = "text/xml" if start.startswith(b"<") else "application/json"
        response = web.StreamResponse(status=status, headers={"Content-Type": kind})
        await response.prepare(request)
        await response.write(start)
        with suppress(ConnectionError):
            for _ in range(times) if times else itertools.count():
                await response.write(piece)
            await response.write(b"{}]}")
        return response

    return answer


class OneAnswer(LoopbackServer):
    def __init__(self, answer):
        self._answer = answer

    def routes(self):
        return [web.route("*", "/{path:.*}", self._answer)]


@pytest.mark.parametrize("times", [None, 24], ids=["without end", "24 MB of elements"])
async def test_a_caldav_server_that_sends_too_much(capped, times):
    answer = answering(207, b"<multistatus xmlns='DAV:'>", b"<a/>" * (MB // 4), times)
    async with OneAnswer(answer) as server:
        add = "sources", "add", "caldav", f"{server.url}/ada/", *PLAIN
        refused = await capped.cli(*add, stdin="a", expect=1)
    assert "more than 500 MB of memory" in refused.log


async def test_a_caldav_server_that_is_added_on_the_web(capped):
    capped.with_http()
    capped.env["TIDINGS_FETCH_ALLOW"] = "127.0.0.1"
    service = await capped.start()
    [link] = re.findall(r"http://\S+", (await capped.cli("dashboard")).output)
    answer = answering(207, b"<multistatus xmlns='DAV:'>", b"<a/>" * (MB // 4))
    async with OneAnswer(answer) as server, signed_in(link) as (browser, page):
        form = {"kind": "caldav", "address": f"{server.url}/ada/", "security": "plain"}
        form |= {"username": "ada", "password": "a"}
        form["csrf"] = re.findall(r'name="csrf" value="([^"]+)"', page.text)[0]
        refused = await browser.post(page.url.join("/dashboard/sources/add"), data=form)
    assert f"Not added. The answer is larger than {25 * MB:,} bytes" in refused.text
    assert await service.terminate() == 0


async def test_the_largest_attachment_is_sent_and_a_larger_one_refused(
    capped,
    dovecot,  # noqa: F811
    telegram,
    model,
):
    capped.env |= telegram.env | model.env() | {"TIDINGS_ALLOW": "telegram:1"}
    service = await capped.start()
    telegram.say("1", "/status")
    await heard(telegram, "1", "")
    [folder] = (one for one in (capped.home / "users").iterdir() if one.name != "owner")
    for name, size in (("largest.bin", 18 * MB), ("huge.bin", 2 * MEMORY)):
        with (folder / name).open("wb") as file:
            file.truncate(size)
    letter = {"to": ["dana@client.example"], "subject": "Files", "body": "Here."}
    calls = [Call("mail_send", letter | {"files": [one]}) for one in ("huge.bin", "largest.bin")]
    model.script(*calls, "Finished.")

    async with Smtp() as smtp:
        await connect(capped, dovecot, smtp, "--user", "telegram:1")
        telegram.say("1", "Send the files to dana@client.example")
        telegram.press("1", await heard(telegram, "1", "not yet sent"), "Send")
        await heard(telegram, "1", "Sent “Files”")

    assert "they may have 18 MB" in model.requests[-1].text
    [attachment] = smtp.mails[0].iter_attachments()
    assert len(attachment.get_content()) == 18 * MB
    assert await service.terminate() == 0


@pytest.mark.parametrize("provider_type", [FakeGoogle, FakeMicrosoft])
@pytest.mark.parametrize(
    ("setting", "times", "told"),
    [
        ("API", None, TOO_LARGE),
        ("API", 24, "too large or too slow"),
        ("LOGIN", None, "not answering properly"),
    ],
    ids=["without end", "24 MB of objects", "a token without end"],
)
async def test_a_provider_that_sends_too_much(capped, provider_type, setting, times, told):
    flood = answering(200, b'{"items": [', b"{}," * (MB // 3), times)
    async with provider_type() as provider, OneAnswer(flood) as server:
        capped.env |= provider.env
        [name] = (n for n in provider.env if f"{setting}_URL" in n.replace("GRAPH", "API"))
        capped.env[name] = server.url
        command = await capped.spawn("sources", "add", provider.kind, "--only", "calendar")
        address = (await address_printed(command)).replace(server.url, provider.url)
        await command.type(provider.consent(address))
        assert await command.process.wait() == 1
    assert told in command.log
