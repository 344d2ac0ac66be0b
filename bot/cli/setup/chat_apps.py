"""Connecting a chat service, making someone there the owner, and checking it for groups."""

import asyncio
import sys
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

from bot.chat import codes
from bot.cli.setup.asking import Rejected
from bot.cli.setup.findings import Finding, ok, warning
from bot.cli.setup.session import Session
from bot.service.app import App
from bot.service.leadership import has_leader
from channels.description import ChatService
from storage.stores import outbox, users
from storage.transaction import Transaction


def connect(session: Session, service: ChatService) -> None:
    ask = session.ask
    if not ask.scripted:
        if not _wanted(session, service):
            return
        ask.say(*service.instructions())

    def attempt() -> None:
        answers = {}
        for setting, question in service.tokens.items():
            answers[setting] = session.secret(question, setting)
            if not answers[setting]:
                return
        health = asyncio.run(replace(service, values={**service.values, **answers}).check())
        if not health.ok:
            raise Rejected(f"{health.detail}.")
        session.save(answers)
        ask.say(f"{service.title} is connected: {health.detail}.")

    ask.until_accepted(attempt, optional=True)


async def pair(session: Session, app: App) -> None:
    settings, ask = app.settings, session.ask
    paired = await app.db.read(_owners_channels)
    unpaired = (s for s in settings.chat_services if not s.missing_tokens and s.name not in paired)
    ways = [way for service in unpaired if (way := await service.how_to_pair())]
    if not ways:
        return
    code = await app.db.write_global(lambda tx: codes.issue(tx, users.owner(tx)))
    ask.say("", f"To become the owner, {', or '.join(ways).replace('{}', code)}.")
    # Only the service can be called at a webhook.
    can_wait = not (ask.scripted or settings.has_webhooks) and sys.stdin.isatty()
    if await has_leader(app):
        ask.say("The code works once, within an hour.")
    elif can_wait and await _wait_for_pairing(session, app, paired):
        ask.say("Paired. The bot answers once it is started.")
    else:
        ask.say("It lasts an hour. Tidings also prints a code each time it starts.")


async def check_groups(app: App) -> list[Finding]:
    """For `doctor`. What hinders groups is a warning only on a service that has some."""
    findings = []
    for service in app.settings.configured_services:
        if (health := await service.check_groups()) is None:
            continue
        part, (cause, _, fix) = f"{service.title} groups", health.detail.partition(": ")
        accounts = await app.db.read(users.accounts_on, service.name)
        if health.ok:
            findings.append(ok(part, health.detail))
        elif any(service.is_group(one.sender_id) and one.approved for one in accounts):
            findings.append(warning(part, cause, fix))
        else:
            findings.append(ok(part, f"there are none, and {cause}. {fix}"))
    return findings


async def _wait_for_pairing(session: Session, app: App, before: set[str]) -> bool:
    """Messages are stored just as the service stores them, and it answers them when it starts."""

    async def watch() -> None:
        async with aclosing(app.db.changes(outbox.TOPIC)) as changes:
            async for _ in changes:
                if await app.db.read(_owners_channels) != before:
                    over.set()

    def skip() -> None:
        sys.stdin.readline()
        over.set()

    over, loop = asyncio.Event(), asyncio.get_running_loop()
    async with AsyncExitStack() as stack:
        group = await stack.enter_async_context(asyncio.TaskGroup())
        receive = app.intake(dict).receive
        for job in (watch(), *(channel.listen(receive) for channel in app.remote_channels)):
            stack.callback(group.create_task(job).cancel)
        loop.add_reader(sys.stdin, skip)
        stack.callback(loop.remove_reader, sys.stdin)
        session.ask.say("Waiting for that. Press Enter to do it later.")
        await over.wait()
    return await app.db.read(_owners_channels) != before


def _owners_channels(tx: Transaction) -> set[str]:
    return {account.channel for account in users.remote_accounts_of(tx, users.owner(tx).id)}


def _wanted(session: Session, service: ChatService) -> bool:
    ask, title = session.ask, service.title
    if service.missing_tokens:
        return ask.confirm(f"Connect {title}?", default=service.suggested)
    health = asyncio.run(service.check())
    if health.ok:
        return not ask.confirm(f"Keep {title} as it is ({health.detail})?", default=True)
    ask.say(f"{title} does not work: {health.detail}.")
    return ask.confirm("Set it up again?", default=True)
