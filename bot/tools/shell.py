"""Commands for the owner. There is no sandbox: the tap on each call is the protection."""

from bot.agent.taint import Approval
from bot.agent.tool import Arguments, Tool, ToolContext, ToolError
from bot.tools.process import run_process
from storage.stores.users import OWNER

CAP = 30_000
ROOM_FOR_NOTES = 150
"""Staying under the cap keeps the runner from replacing the true count of what was left out."""


class Command(Arguments):
    command: str


def shell(seconds: float = 60) -> Tool[Command]:
    async def run(arguments: Command, context: ToolContext) -> str:
        try:
            outcome = await run_process(
                ["/bin/sh", "-c", arguments.command],
                cwd=context.folder,
                seconds=seconds,
                keep=CAP - ROOM_FOR_NOTES,
            )
        except OSError as error:
            raise ToolError(f"The shell could not be started: {error.strerror}.") from None
        except ValueError:
            raise ToolError("A command cannot hold a NUL character.") from None
        ending = f"killed after {seconds:g} s" if outcome.code is None else f"exit {outcome.code}"
        result = f"[{ending}]\n{outcome.output}"
        if outcome.left_out:
            result += f"\n[truncated by tool cap: {outcome.left_out} more chars not shown]"
        return result

    return Tool(
        "shell",
        f"Run a sh command in the user's folder, with no input, for at most {seconds:g} s.",
        Command,
        run,
        cap=CAP,
        approval=Approval.ALWAYS,
        users=frozenset({OWNER}),
    )
