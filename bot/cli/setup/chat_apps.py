"""Connecting Telegram and Slack, and making someone there the owner."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from urllib.parse import quote

import yaml

from bot.chat import codes
from bot.cli.setup.asking import Rejected
from bot.cli.setup.session import Session
from bot.service.app import TERMINAL, App, check_slack, check_telegram
from bot.service.process import SERVING
from channels.protocol import Health
from storage.stores import outbox, users
from storage.transaction import Transaction

MANIFEST = Path(__file__).with_name("slack-manifest.yaml")


def connect_telegram(session: Session) -> None:
    ask, settings = session.ask, session.settings
    if not ask.scripted:
        token, url = settings.telegram_token, settings.telegram_url
        if not _wanted(
            session, "Telegram", asyncio.run(check_telegram(token, url)) if token else None
        ):
            return
        ask.say("Open https://t.me/BotFather, send /newbot, and copy the token that it gives you.")

    def attempt() -> None:
        if token := session.secret("Bot token", "TELEGRAM_BOT_TOKEN"):
            name = _accepted(asyncio.run(check_telegram(token, settings.telegram_url)))
            session.save({"TELEGRAM_BOT_TOKEN": token})
            ask.say(f"Telegram is connected: {name}.")

    ask.while_wanted(attempt)


def connect_slack(session: Session) -> None:
    ask, settings = session.ask, session.settings
    if not ask.scripted:
        tokens = settings.slack_bot_token, settings.slack_app_token
        complete = all(tokens) or settings.slack_webhook_secret
        health = asyncio.run(check_slack(*tokens, settings.slack_url)) if complete else None
        if not _wanted(session, "Slack", health):
            return
        manifest = json.dumps(yaml.safe_load(MANIFEST.read_text()), separators=(",", ":"))
        ask.say(
            f"1. Create the app with this link, or from the manifest in {MANIFEST.resolve()}:",
            f"https://api.slack.com/apps?new_app=1&manifest_json={quote(manifest, safe='')}",
            "2. Under Install App, install it and copy the bot token.",
            "3. Under Basic Information, make an app-level token with the scope connections:write.",
        )

    def attempt() -> None:
        bot = session.secret("Bot token, xoxb-…", "SLACK_BOT_TOKEN")
        if bot and settings.slack_webhook_secret:  # An app token would turn the webhook off.
            name = _accepted(asyncio.run(check_slack(bot, None, settings.slack_url)))
            session.save({"SLACK_BOT_TOKEN": bot})
            ask.say(f"Slack is connected: {name}.")
        elif bot and (app := session.secret("App-level token, xapp-…", "SLACK_APP_TOKEN")):
            name = _accepted(asyncio.run(check_slack(bot, app, settings.slack_url)))
            session.save({"SLACK_BOT_TOKEN": bot, "SLACK_APP_TOKEN": app})
            ask.say(f"Slack is connected: {name}.")

    ask.while_wanted(attempt)


async def pair(session: Session, app: App) -> None:
    settings, ask = app.settings, session.ask
    paired = await app.db.read(_owners_channels)
    ways = []
    if settings.telegram_token and "telegram" not in paired:
        bot = await check_telegram(settings.telegram_token, settings.telegram_url)
        ways += [f"open https://t.me/{bot.detail[1:]}?start={{}} and press Start"] if bot.ok else []
    if settings.slack_bot_token and "slack" not in paired:
        ways.append("send {} to the app in Slack")
    if not ways:
        return
    code = await app.db.write_global(lambda tx: codes.issue(tx, users.owner(tx)))
    ask.say("", f"To become the owner, {', or '.join(ways).replace('{}', code)}.")
    # Only the service can be called at a webhook.
    can_wait = not (ask.scripted or settings.has_webhooks) and sys.stdin.isatty()
    if app.locks.is_held(SERVING):
        ask.say("The code works once, within an hour.")
    elif can_wait and await _wait_for_pairing(session, app, paired):
        ask.say("Paired. The bot answers once it is started.")
    else:
        ask.say("It lasts an hour. Tidings also prints a code each time it starts.")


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
    return {account.channel for account in users.accounts_of(tx, users.owner(tx).id)} - {TERMINAL}


def _wanted(session: Session, service: str, health: Health | None) -> bool:
    if health is None:
        return session.ask.confirm(f"Connect {service}?", default=service == "Telegram")
    if health.ok:
        return not session.ask.confirm(f"Keep {service} as it is ({health.detail})?", default=True)
    session.ask.say(f"{service} does not work: {health.detail}.")
    return session.ask.confirm("Set it up again?", default=True)


def _accepted(health: Health) -> str:
    if not health.ok:
        raise Rejected(f"{health.detail}.")
    return health.detail
