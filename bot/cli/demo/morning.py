"""The script: what happens in Ada's world, and what she does. Nothing that Tidings says is here."""

from datetime import datetime
from email import message_from_bytes
from email.utils import parsedate_to_datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from bot.cli.demo.mail_server import MailServer
from bot.cli.demo.player import Player
from bot.heartbeat import task_list, time_zone
from bot.memory.documents.store import HEARTBEAT, MEMORY
from bot.service.app import App
from bot.sources import manage
from storage.stores import users
from storage.transaction import Transaction

WORLD = Path(__file__).with_name("world")
START = datetime(2027, 3, 2, 8, tzinfo=ZoneInfo("Europe/London"))


async def play(ada: Player, mail: MailServer) -> None:
    async with ada.at(8, 0, "Tuesday. Ada's mail and calendar are connected."):
        await _move_in(ada, mail)
    await ada.type("/watch from:client.example")

    async with ada.at(8, 5, "Yesterday she asked Marco, her printer, for proofs."):
        pass
    await ada.type("/expect from:marco by 11:00")

    async with ada.at(8, 30, "A newsletter arrives. It matches no task."):
        mail.deliver(_mail("newsletter"))

    async with ada.at(9, 10, "Dana, a client, writes."):
        mail.deliver(_mail("question"))
    await ada.type("/reply 1 Yes, Friday works. You will have it by noon.")
    await ada.tap("Send")

    async with ada.at(9, 40, "An invitation arrives."):
        mail.deliver(_mail("invitation"))
    await ada.tap("Accept")
    await ada.tap("Cancel")

    async with ada.at(11, 0, "Nothing has come from Marco."):
        pass
    await ada.tap("Nudge")
    await ada.type("/today")


async def _move_in(ada: Player, mail: MailServer) -> None:
    """What `tidings setup` would have done, on a mailbox that has some history."""
    for name, folder in (("offer", "Sent"), ("old-question", "INBOX"), ("order", "Sent")):
        data = _mail(name)
        mail.deliver(
            data, folder, "\\Seen", parsedate_to_datetime(message_from_bytes(data)["Date"])
        )
    app, user_id = ada.app, ada.user.id
    await app.db.write(user_id, _write_documents, app)
    login = {"username": "ada@studio.example", "password": "demo", "security": "plain"}
    mailbox = login | {"address": mail.imap_address, "smtp": mail.smtp_address}
    calendar = {"address": str(WORLD / "calendar")}
    for name, kind, settings in (("mail", "imap", mailbox), ("calendar", "folder", calendar)):
        parts = app.db, app.locks, app.vault, user_id, app.source_kinds[kind]
        await manage.add(*parts, f"demo {name}", settings, may_write=kind == "imap")


def _write_documents(tx: Transaction, app: App) -> None:
    user = users.owner(tx)
    facts = "- Ada Byron runs a small design studio\n- Marco Bellini is her printer\n"
    app.documents.change(tx, user, MEMORY, lambda _: facts, "edit")
    # The usual first tasks are in words, and would wait for a model.
    app.documents.change(tx, user, HEARTBEAT, lambda _: "## Tasks\n", "edit")
    time_zone.change(tx, app.documents, user, str(START.tzinfo))
    task_list.current(tx, app.documents, user)


def _mail(name: str) -> bytes:
    return (WORLD / f"{name}.eml").read_text(encoding="utf-8").replace("\n", "\r\n").encode()
