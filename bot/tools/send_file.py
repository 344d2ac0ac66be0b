"""Sending the user a file from their own folder."""

from pathlib import Path

from bot.agent.taint import Approval
from bot.agent.tool import Arguments, OwnText, Tool, ToolContext
from bot.delivery.post import post
from bot.text.markdown import escape
from bot.tools.files import in_folder
from bot.tools.folder import FolderError, confine
from channels.files import TOO_LARGE
from channels.protocol import LARGEST_FILE
from storage.database import Database


class Send(Arguments):
    path: str


def send_file(db: Database) -> Tool[Send]:
    async def run(arguments: Send, context: ToolContext) -> str:
        path = await in_folder(context, lambda root: _sendable(confine(root, arguments.path)))
        work = context.work
        # The text is for a chat that takes no files.
        await db.write(
            work.user.id, post, work.user.id, f"File: {escape(str(path))}", work.chat, file=path
        )
        return OwnText("It is on its way.")

    # It can reach nobody but the file's owner, so it needs no tap.
    description = "Send the user a file from their folder."
    return Tool("send_file", description, Send, run, approval=Approval.NEVER)


def _sendable(path: Path) -> Path:
    size = path.stat().st_size
    if not path.is_file():
        raise FolderError("That is not a file.")
    if not 0 < size <= LARGEST_FILE:
        raise FolderError(f"The file cannot be sent: {TOO_LARGE if size else 'it is empty'}.")
    return path
