"""Which folders are read, and following what the user does to their mail elsewhere."""

import json
from datetime import timedelta

import pytest

from bot.sources.kinds.imap_folders import Listed, folders_to_read
from storage.stores import sources
from tests.fakes.imap_dialects import Gmail, NetEase, ProtonBridge, WrongDates
from tests.heartbeat.support import add_source
from tests.mail.support import ME, Mailbox


async def reconnect(box, settings):
    [source] = await box.rig.db.read(sources.of_user, (await box.rig.user()).id)
    await box.rig.db.write(source.user_id, sources.remove, source.id)
    await add_source(box.rig, Mailbox.kind, "other", settings)


async def test_filtered_mail_is_news_but_junk_and_what_was_read_and_filed_is_not(box):
    await box.poll()
    box.server.create("Clients", "Clients.Acme", "Junk", "Trash", "Trash.Old")
    for folder in ("Clients.Acme", "Junk", "Trash", "Trash.Old"):
        box.receive(folder, f"urgent in {folder}", folder=folder)
    box.receive("Filed", "urgent, but read", folder="Archive", flags="\\Seen")
    [alert] = await box.poll()
    assert "Clients.Acme" in alert
    assert await box.states() == {
        "Clients.Acme": ("Clients/Acme", ""),
        "Filed": ("Archive", "seen"),
    }


@pytest.mark.parametrize("capabilities", ["", "imap_capability = IMAP4rev1 MOVE"])
async def test_flags_moves_and_deletions_are_followed(box, capabilities):
    server = box.server
    server.stop()
    server.extra_config = capabilities
    server.start()
    server.create("Trash")
    for subject in ("Read", "Moved", "Binned", "Copied", "Marked"):
        box.receive(subject)
    assert set((await box.states()).values()) == {("Inbox", "")}
    server.change("Read", "STORE", "+FLAGS", "(\\Seen \\Flagged)")
    server.change("Moved", "MOVE", "Archive")
    server.change("Binned", "MOVE", "Trash")
    server.change("Copied", "COPY", "Archive")
    server.change("Marked", "STORE", "+FLAGS", "\\Deleted")
    box.receive("New")
    assert await box.states() == {
        "Read": ("Inbox", "flagged seen"),
        "Moved": ("Archive", ""),
        "Binned": ("", ""),
        "Copied": ("Inbox", ""),
        "Marked": ("", ""),
        "New": ("Inbox", ""),
    }
    server.change("Read", "STORE", "-FLAGS", "\\Seen")
    server.change("Copied", "MOVE", "Trash", folder="Archive")
    server.change("Marked", "STORE", "-FLAGS", "\\Deleted")
    assert await box.listed("unread") == ["New", "Marked", "Copied", "Moved", "Read"]


async def test_a_renamed_folder_adds_nothing_twice(box):
    box.server.create("Old")
    await box.poll()
    box.receive("Ancient", folder="Old", at=box.rig.clock.now - timedelta(days=100))
    box.receive("Kept", "urgent", folder="Old")
    assert len(await box.poll()) == 1
    with box.server.client() as client:
        client.rename("Old", "New")
    assert await box.poll() == []
    assert await box.states() == {"Ancient": (None, ""), "Kept": ("New", "")}


async def test_on_gmail_each_mail_is_read_once_and_labels_are_its_folders(box):
    box.server.create(Gmail.ALL, "Work")
    async with Gmail(box.server) as gmail:
        await reconnect(box, gmail.settings)
        for subject, labels in {"Both": "$Inbox Work", "Work": "Work", "Draft": "$Draft"}.items():
            box.receive(subject, "urgent", folder=Gmail.ALL, flags=labels)
        box.send("Mine", "urgent", folder=Gmail.ALL, flags="$Sent \\Seen")
        assert len(await box.poll()) == 2
        box.server.change("Both", "STORE", "-FLAGS", "($Inbox Work)", folder=Gmail.ALL)
        states = await box.states()
    assert states == {"Both": ("Archive", ""), "Work": ("Work", ""), "Mine": ("Sent", "seen")}
    assert {one for one in gmail.commands if "EXAMINE" in one} == {'EXAMINE "All Mail"'}


async def test_on_gmail_an_older_cursor_loses_no_mail(box, rig):
    box.server.create(Gmail.ALL)
    async with Gmail(box.server) as gmail:
        await reconnect(box, gmail.settings)
        [source] = await rig.db.read(sources.of_user, (await rig.user()).id)
        with box.server.client() as client:
            client.select()
            validity = client.response("UIDVALIDITY")[1][0].decode()
        position = json.dumps({"validity": validity, "top": 0, "backlog": 0, "began": 0})
        cursor = {"INBOX": position, Gmail.ALL: None}
        await rig.db.write(source.user_id, sources.move_cursor, source.id, cursor)
        raw = f"From: a@b.example\nTo: {ME}\nSubject: Meanwhile\n\nurgent".encode()
        box.receive("", raw=raw)
        box.receive("", raw=raw, folder=Gmail.ALL, flags="$Inbox")
        box.receive("Filtered", "urgent", folder=Gmail.ALL)
        assert len(await box.poll()) == 1
        assert await box.states() == {"Meanwhile": ("Inbox", ""), "Filtered": ("Archive", "")}


@pytest.mark.parametrize("dialect", [NetEase, ProtonBridge, WrongDates])
async def test_servers_with_ways_of_their_own(box, dialect):
    async with dialect(box.server) as server:
        await reconnect(box, server.settings)
        box.receive("First", "urgent")
        assert len(await box.poll()) == 1
        box.server.change("First", "MOVE", "Archive")
        assert await box.states() == {"First": ("Archive", "")}


def test_folders_by_name_where_the_server_flags_none():
    names = "INBOX INBOX.Papierkorb INBOX.Gesendet INBOX.Acme.Sent INBOX.Private.Love INBOX.Private"
    listed = [Listed(name, ".", frozenset()) for name in (*names.split(), "Calendar")]
    assert list(folders_to_read(listed, ["private"], is_exchange=True).items()) == [
        ("INBOX.Gesendet", "Sent"),
        ("INBOX", "Inbox"),
        ("INBOX.Acme.Sent", "Acme/Sent"),
    ]
