"""Each documented size limit, through the real process, with its memory and CPU time capped.

Most inputs are far over the cap, or never end, so a limit that is checked too late ends the process
or shows as another error.
"""

import asyncio
import io
import json
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from storage.migrations import known_revisions
from storage.stores import users
from storage.stores.memory import items
from tests.conversation.support import results
from tests.e2e.process import heard
from tests.fakes.model import Call, Endless, Say
from tests.fuzz.support import MB, MEMORY
from tests.servers import mail
from tests.sources import heavy
from tests.sources.samples import calendar, event
from tests.support import eventually

HUGE = 2 * MEMORY


def sparse(path, size=HUGE):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)
    return path


def add_bomb(archive, name):
    with archive.open(name, "w") as member:
        for _ in range(MEMORY // MB + 1):
            member.write(b" " * MB)


def zipped(path):
    return zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1)


def blank_pdf(pages):
    from pypdf import PdfWriter

    writer, data = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(10, 10)
    writer.write(data)
    return data.getvalue()


def wide_workbook():
    from openpyxl import Workbook

    book = Workbook()
    for row in range(1, 310):
        book.active.cell(row, 16_384, "far")
    return book


async def test_files(capped):
    folder = capped.folder / "files"
    for name in ("huge.txt", "huge.mbox", "huge.jsonl"):
        sparse(folder / name)
    with zipped(folder / "bomb.docx") as archive:
        add_bomb(archive, "word/document.xml")
    for name in ("bomb.xlsx", "bomb.pptx"):
        shutil.copy(folder / "bomb.docx", folder / name)
    (folder / "empty.docx").write_bytes(heavy.empty_paragraphs())
    (folder / "endless.ics").write_bytes(heavy.endless_calendar())
    times = [datetime.now(UTC) + timedelta(minutes=10 * step) for step in range(1, 6002)]
    first, *others = (f"{time:%Y%m%dT%H%M00Z}" for time in times)
    often = event("e", "Often", f"DTSTART:{first}", f"RDATE:{','.join(others)}")
    (folder / "often.ics").write_text(calendar(often))
    wide_workbook().save(folder / "wide.xlsx")
    (folder / "pages.pdf").write_bytes(blank_pdf(2001))
    (folder / "long.txt").write_text("a\n" * (12 * MB))
    (folder / "long.jsonl").write_text(json.dumps({"text": "a" * 1_000_001}))
    (folder / "fine.txt").write_text("The rest go in.")

    done = json.loads((await capped.cli("ingest", folder, "--json", expect=1)).output)

    causes = {failure["name"].partition(",")[0]: failure["cause"] for failure in done["failures"]}
    assert causes == {
        "huge.txt": "it is larger than 25 MB: split it",
        "huge.mbox": "it is larger than 100 MB: split it",
        "huge.jsonl": "it is larger than 100 MB: split it",
        "bomb.docx": "it unpacks to more than 50 MB",
        "bomb.xlsx": "it unpacks to more than 50 MB",
        "bomb.pptx": "it unpacks to more than 50 MB",
        "empty.docx": "reading it needs more than 500 MB of memory",
        "endless.ics": "reading it takes more than 10 seconds",
        "often.ics": "it occurs more than 6,000 times in two months",
        "wide.xlsx": "it spans more than 5,000,000 cells: split it",
        "pages.pdf": "it has more than 2,000 pages: split it",
        "long.txt": "it has more than 1,000,000 characters of text: split it",
        "long.jsonl": '"text" has more than 1,000,000 characters',
    }
    assert done["new"] == 1


async def test_files_of_many_parts(capped):
    (capped.folder / "bad.jsonl").write_text("x\n" * (10 * MB))
    done = json.loads((await capped.cli("ingest", "bad.jsonl", "--json", expect=1)).output)
    assert "after 10,000 bad parts" in done["failures"][-1]["cause"]

    (folder := capped.folder / "notes").mkdir()
    (folder / "many.jsonl").write_text('{"text": "a"}\n' * 5_000_000)
    await capped.cli("sources", "add", "folder", folder)
    capped.env["TIDINGS_HEARTBEAT_EVERY"] = "1h"
    await capped.cli("heartbeat", "trigger")
    chat = await capped.cli("chat", stdin="/status\n")
    assert "more than 100,000 items" in chat.output


async def test_skills(capped):
    folder = capped.folder / "skills"
    sparse(folder / "long" / "SKILL.md")
    sparse(folder / "heavy" / "data")
    for number in range(1000):
        sparse(folder / "many" / str(number), 1)
    for name in ("heavy", "many"):
        (folder / name / "SKILL.md").write_text("Do it.")
    refused = await capped.cli("skills", "add", folder, expect=1)
    told = refused.output + refused.log
    assert told.count("over 1,000 files or 50 MB") == 2 and "over 100,000 bytes" in told


async def test_a_mail_is_cut_and_kept(capped, db):
    long, laden = mail("Long", "a\n" * 600_000), mail("Laden", "See these.")
    for number in range(21):
        laden.add_attachment(f"file{number}. " + "b " * 30_000 * (not number), filename="a.txt")
    for message in (long, laden):
        (capped.folder / f"{message['subject']}.eml").write_bytes(message.as_bytes())

    await capped.cli("ingest", "Long.eml", "Laden.eml")

    def stored(tx):
        return {item.title: text for item, text in items.with_texts(tx, users.owner(tx).id)}

    texts = await db.read(stored)
    assert 999_000 < len(texts["Long"]) <= 1_000_000
    assert 50_000 < len(texts["Laden"]) < 51_000
    assert "file19." in texts["Laden"] and "file20." not in texts["Laden"]


async def test_imports(capped):
    for name in ("MEMORY.md", "memory/history.jsonl", "memory/2026-03-04.md"):
        sparse(capped.folder / "peer" / name)
    done = json.loads((await capped.cli("import", "peer", "--json", expect=1)).output)
    assert [" larger than " in failure for failure in done["failures"]] == [True] * 3, done


@pytest.mark.parametrize("bomb", ["backup.json", "tables/users.jsonl"])
async def test_archives(capped, bomb):
    manifest = {"format": 1, "revision": min(known_revisions()), "created_at": "2026-12-01T09:00Z"}
    manifest["tables"] = {"users": {"rows": 1, "last_id": 1}}
    with zipped(capped.folder / "bomb.zip") as archive:
        add_bomb(archive, bomb)
        if bomb != "backup.json":
            archive.writestr("backup.json", json.dumps(manifest))
    refused = await capped.cli("restore", "bomb.zip", "--force", expect=1)
    assert "is damaged" in refused.log


async def test_downloads(capped, endless):
    refused = await capped.cli("sources", "add", "page", endless, expect=1)
    assert f"larger than {25 * MB:,} bytes" in refused.log


async def test_the_service(capped, telegram, slack, model, endless):
    capped.env |= telegram.env | slack.env | model.env()
    capped.env |= {"TIDINGS_ALLOW": "telegram:*,slack:*", "TIDINGS_FETCH_ALLOW": "127.0.0.1"}
    capped.env["TIDINGS_REPLY_TOKENS"] = "200000"  # Or no call could pass file_write's limit.
    capped.env |= {"TIDINGS_SEND_RATE": "0"}
    url = capped.with_http()
    token = (await capped.cli("users", "token")).output.strip()
    service = await capped.start()
    folder = capped.home / "users" / "ada"

    telegram.say("1", "a" * 100_001)
    await heard(telegram, "1", "it has 100,001 characters, and I take 100,000")

    sparse(folder / "MEMORY.md")
    sparse(folder / "huge.txt")
    sparse(folder / "inbox" / "dropped.txt")
    calls = [
        Call("file_write", {"path": "out.txt", "content": "a" * (MB + 1)}),
        Call("file_read", {"path": "huge.txt"}),
        Call("web_fetch", {"url": endless}),
        Call("send_file", {"path": "huge.txt"}),
        Call("grep", {"pattern": "a"}),
    ]
    model.script(Say(calls=calls, cost=0.01), "Finished.")
    telegram.say("1", f"Read {endless}")
    await heard(telegram, "1", "Finished.")
    written, read, fetched, sent, _ = results(model.requests[-1])
    assert "larger than 20 MB" in sent
    assert "1 MB" in written and "larger than 5 MB" in read and "first 2 MB" in fetched
    await heard(telegram, "1", "larger than 1 MB")
    await heard(telegram, "1", "larger than 25 MB")

    (folder / "HEARTBEAT.md").write_text("- a\n" * 250_000)
    await heard(telegram, "1", "2,000 lines and 100,000 characters")

    # Slack's word for the size is not trusted.
    slack.send_file("U1", "big.txt", b"a" * (20 * MB + 1), "Read this", size=1)
    await heard(slack, "U1", "larger than 20 MB")

    async with aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {token}"}) as http:
        await eventually(lambda: answers(http))
        for path in ("/api/ingest", "/mcp", "/dashboard/tasks/add", "/dashboard/tasks/save"):
            assert await status_for_endless_body(url, path, token) == 413, path
        async with http.post("/api/ingest", json=[{"text": "a"}] * 1001) as response:
            assert response.status == 413
    assert await service.terminate() == 0
    assert "MemoryError" not in service.log


async def test_webhooks_a_model_and_the_shell(capped, telegram, model):
    capped.env |= model.env() | {"TIDINGS_SHELL": "on", "TIDINGS_MODEL_PRICE": "0,0"}
    model.script(Call("shell", {"command": f"head -c {HUGE} /dev/zero"}))
    chat = await capped.spawn("chat")
    await chat.type("Run it")
    approval = await eventually(lambda: re.search(r"/approve \d+", chat.output))
    model.script(endless := Endless())
    await chat.type(approval[0])
    await chat.process.communicate(b"")
    chat.process.stdin.close()
    assert "more chars not shown" in model.requests[-1].text
    assert endless.sent and await chat.process.wait() == 0 and "MemoryError" not in chat.log

    capped.env |= telegram.env | {"TIDINGS_PUBLIC_URL": "https://tidings.test"}
    capped.env["TELEGRAM_WEBHOOK_SECRET"] = "the-webhook-secret-for-tests"
    url = capped.with_http()
    await capped.start()
    assert await status_for_endless_body(url, "/webhooks/telegram", "none") == 413


async def answers(http):
    async with http.get("/healthz") as response:
        return response.ok


async def status_for_endless_body(url, path, token):
    """By hand, since a client that is still sending may miss the answer."""
    reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
    head = [f"POST {path} HTTP/1.1", f"Host: {url.removeprefix('http://')}"]
    head += [f"Authorization: Bearer {token}", "Transfer-Encoding: chunked"]
    head += ["Content-Type: application/json", "Accept: application/json, text/event-stream"]
    writer.write("\r\n".join([*head, "", ""]).encode())
    answer = asyncio.create_task(reader.readline())
    while not answer.done():
        writer.write(b"10000\r\n" + b" " * 0x10000 + b"\r\n")
        await writer.drain()
        await asyncio.sleep(0)
    writer.transport.abort()
    return int(answer.result().split()[1])
