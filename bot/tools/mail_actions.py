"""Tools that write mail and file it."""

from typing import Any, Literal

from pydantic import Field

from bot.actions import lifecycle
from bot.actions.context import writable_source_of
from bot.actions.mail.filing import FileMail
from bot.actions.mail.message import LONGEST_BODY
from bot.actions.mail.replying import WriteMail
from bot.actions.mail.unsubscribing import AskToUnsubscribe
from bot.actions.references import mail_to_act_on
from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext, ToolError
from bot.delivery.audience import speaking_in
from bot.sources.writing.mailbox import ARCHIVE
from bot.text.storable import storable
from bot.tools.proposing import Proposer, explained
from storage.database import Database
from storage.stores.actions import State
from storage.stores.users import User
from storage.transaction import Transaction

Reference = int | str


class Mail(Arguments):
    to: list[str] = Field([], description="Addresses. Leave out in a reply")
    subject: str = ""
    body: str = Field(description="Plain text, as the user would write it")
    cc: list[str] = []
    reply_to: Reference | None = Field(None, description='As in "mail 5", or for an alert "#7"')
    reply_all: bool = False
    forward: Reference | None = None
    files: list[str] = Field([], max_length=10)
    account: str = ""


class Filing(Arguments):
    ids: list[Reference] = Field(min_length=1, max_length=50)
    action: Literal["archive", "read", "unread", "move", "unsubscribe"]
    folder: str = Field("", max_length=200)


class Draft(Arguments):
    reply_to: Reference
    body: str = Field(pattern=r"\S", max_length=LONGEST_BODY)


def mail_action_tools(db: Database, proposer: Proposer) -> list[Tool[Any]]:
    async def send(given: Mail, context: ToolContext) -> str:
        if given.reply_to and given.forward:
            raise ToolError("give reply_to or forward, not both.")
        earlier, user = given.reply_to or given.forward, context.work.user
        with explained():
            item_id = (await db.read(mail_to_act_on, user.id, earlier)).id if earlier else None
        fields = given.model_dump(exclude={"reply_to", "reply_all", "forward"})
        wanted = WriteMail(
            item_id=item_id, to_all=given.reply_all, forwards=bool(given.forward), **fields
        )
        return await proposer.propose(context.work, wanted)

    async def file(given: Filing, context: ToolContext) -> str:
        work = context.work
        with explained():
            wanted = await db.read(_filing, work.user, given)
            if work.taint.in_prompt or not work.chat or not isinstance(wanted, FileMail):
                return await proposer.propose(work, wanted)
            by = f"the model, asked by {work.chat.channel}:{work.chat.id}"
            with speaking_in(work.chat, work.user):  # Its summary is shown in /actions.
                await db.write(
                    work.user.id, lifecycle.run_at_once, work.user, wanted, work.chat, by
                )
        return OwnText("Under way. The system will tell the user how it ends.")

    sending = "Show the user a mail, reply or forward, which they can send or save as a draft."
    return [
        Tool("mail_send", sending, Mail, send, approval=Approval.NEVER),
        Tool(
            "mail_file",
            "Archive, mark, move or unsubscribe.",
            Filing,
            file,
            approval=Approval.NEVER,
        ),
    ]


def draft_tool(db: Database) -> Tool[Draft]:
    """For the heartbeat. The draft is only text, and has no recipient but the mail's sender."""

    def keep(tx: Transaction, user: User, given: Draft) -> None:
        mail = mail_to_act_on(tx, user.id, given.reply_to)
        writable_source_of(tx, user, mail.id)
        draft = WriteMail(item_id=mail.id, body=storable(given.body))
        lifecycle.add(tx, user, draft, State.SUGGESTED, None)

    async def run(given: Draft, context: ToolContext) -> str:
        with explained():
            await db.write(context.work.user.id, keep, context.work.user, given)
        return OwnText("Kept, and not sent. The alert's button will show it, so do not repeat it.")

    description = "Keep a reply to a mail ready, in the user's manner and the thread's language."
    return Tool("mail_draft", description, Draft, run, approval=Approval.NEVER)


def _filing(tx: Transaction, user: User, given: Filing) -> FileMail | AskToUnsubscribe:
    found = {mail.id: mail for mail in (mail_to_act_on(tx, user.id, one) for one in given.ids)}
    if given.action == "unsubscribe":
        if len(found) > 1:
            raise ToolError("unsubscribe from one mail at a time.")
        return AskToUnsubscribe(item_id=min(found))
    if given.action == "move" and not given.folder.strip():
        raise ToolError("name the folder.")
    folder = {"archive": ARCHIVE, "move": storable(given.folder).strip()}.get(given.action, "")
    return FileMail.of(tx, user, [*found.values()], folder, seen=given.action != "unread")
