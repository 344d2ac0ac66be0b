"""The real app inside the test's process, on a clock that the test moves.

Messages go in through the callback that channels use, and come out of the real Telegram and Slack
channels at their fakes. Nothing runs by itself: `settle` does whatever is due.
"""

import itertools
from contextlib import AsyncExitStack
from uuid import uuid4

from bot.memory.item import Item
from bot.service.app import App
from bot.service.periodic_jobs import chat_jobs, service_jobs
from bot.settings import load
from bot.sources.news import take_in
from channels.messages import Chat, Group, Inbound, Sender, Tap, Text
from storage.stores import users

ADA, BEN = "telegram:1", "telegram:2"
GROUP = "telegram:-100123"
BY_HAND = ("drops", "sources", "pruning")
"""The service's periodic jobs that `wait` leaves for a test to run when it chooses."""


class Rig:
    def __init__(self, folder, database_url, clock, model, telegram, slack):
        self.clock, self.model = clock, model
        self.fakes = {"telegram": telegram, "slack": slack}
        self.home = folder / "home"
        self.env = {
            "TIDINGS_HOME": str(self.home),
            "TIDINGS_DATABASE_URL": database_url,
            "TIDINGS_ALLOW": f"{ADA},{BEN}",
            "TIDINGS_EMBEDDINGS": "off",
            "TIDINGS_SEND_RATE": "0",
            "TIDINGS_USER_RATE": "0",
            **model.env(),
            **telegram.env,
            **slack.env,
        }
        self._folder = folder
        self._keys = itertools.count()
        self._open = AsyncExitStack()

    async def start(self, **settings):
        """Start, or restart on the same data. A setting that is None is unset."""
        await self.stop()
        self.env = {name: text for name, text in (self.env | settings).items() if text is not None}
        app = App(load(self.env, self._folder), self.clock)
        self.app = await self._open.enter_async_context(app)
        self.db = app.db
        for name in app.remote_lines:
            await self._open.enter_async_context(app.router.serving(name))
        self.intake = app.intake(dict)
        self.outbox_sender = app.outbox_sender(app.remote_lines)
        self.turns = app.turns({})  # Typing signs and drafts run on the real clock.
        jobs = [job for job in (*chat_jobs(app), *service_jobs(app)) if job.name not in BY_HAND]
        # The others may hold an alert or change the quiet hours, so the release comes last.
        self.jobs = sorted(jobs, key=lambda job: job.name == "held alerts")
        queues = [self.turns.queue, self.outbox_sender.queue, app.ticks.queue, app.actions.queue]
        for queue in queues + ([app.compactor.queue] if app.compactor else []):
            self._open.push_async_callback(queue.drain, 0)
        return self

    async def stop(self):
        await self._open.aclose()

    async def receive(self, content, who=ADA, *, key=None, thread=None, group=None, **sender):
        """Store a message, and do nothing more. In a `group`, it is addressed to the bot."""
        channel, sender_id = who.split(":")
        self.fakes[channel].open_chat(sender_id)
        name = {ADA: "Ada", BEN: "Ben"}.get(who, f"Person {sender_id}")
        chat_id = (group or who).partition(":")[2]
        if group:
            self.fakes[channel].open_group(chat_id)
        inbound = Inbound(
            key or uuid4().hex,
            Chat(channel, chat_id, thread),
            Sender(sender_id, **{"name": name} | sender),
            Text(content) if isinstance(content, str) else content,
            Group("Everyone") if group else None,
        )
        return await self.intake.receive(inbound)

    async def say(self, content, who=ADA, **options):
        """Gives the messages that came back."""
        chat = options.get("group") or who
        before = len(self.sent(chat))
        await self.receive(content, who, **options)
        await self.settle()
        return self.sent(chat)[before:]

    async def ask(self, content, who=ADA, **options):
        """Gives what came back as one text."""
        return "\n".join(message.text for message in await self.say(content, who, **options))

    async def press(self, message, label, who=ADA, **options):
        return await self.say(Tap(message.commands[label]), who, **options)

    def sent(self, who=ADA):
        channel, sender_id = who.split(":")
        return self.fakes[channel].sent(sender_id)

    async def user(self, who=ADA):
        def find(tx):
            return users.get(tx, users.account(tx, *who.split(":")).user_id)

        return await self.db.read(find)

    async def folder(self, who=ADA):
        return self.app.documents.folder(await self.user(who))

    async def news(self, text, who=ADA, *, id=None, settles=False, **fields):
        fields = {"source_kind": "email", "source_id": "inbox"} | fields
        item = Item(id=id or f"item-{next(self._keys)}", text=text, **fields)
        await self.db.write_global(
            take_in, (await self.user(who)).id, item, news=True, settles=settles
        )

    async def settle(self):
        """Take the waiting turns, and send what can be sent."""
        await self.turns.queue.run_until_idle()
        await self.app.actions.queue.run_until_idle()
        await self.outbox_sender.queue.run_until_idle()

    async def compact(self):
        await self.app.compactor.queue.run_until_idle()
        await self.settle()

    async def wait(self, who=ADA, **delta):
        """Move the clock, do what the service's timers would, and give what `who` got."""
        app, before = self.app, len(self.sent(who))
        self.clock.advance(**delta)
        for job in self.jobs:
            await job.run()
            if job.name == "heartbeat":
                await app.ticks.queue.run_until_idle()
        await self.settle()
        return self.sent(who)[before:]
