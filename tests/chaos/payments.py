"""An extension whose side effect outlives a kill, so that it can be counted."""

import asyncio
import random

from bot.extensions import Approval, Arguments, OwnText, Tool

ENTRY_POINTS = {"tidings.tools": {name: f"{__name__}:{name}" for name in ("pay", "wire")}}


class Payment(Arguments):
    number: int


async def _pay(given, context):
    """Slow on both sides of the effect, so that kills land before it and after it."""
    await asyncio.sleep(random.uniform(0, 0.1))
    with (context.folder / "payments").open("a") as file:
        file.write(f"{given.number}\n")
    await asyncio.sleep(random.uniform(0, 0.2))
    return OwnText(f"receipt-{given.number}")


def made(folder):
    path = folder / "payments"
    return [int(number) for number in path.read_text().split()] if path.exists() else []


pay = Tool("pay", "Pay a bill.", Payment, _pay, approval=Approval.NEVER)
wire = Tool("wire", "Pay a large bill.", Payment, _pay, approval=Approval.ALWAYS)
