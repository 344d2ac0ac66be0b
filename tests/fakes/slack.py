"""A strict Slack Web API and Socket Mode on loopback. User `U1` has the DM channel `DU1`."""

import asyncio
import contextlib
import hmac
import itertools
import json
import mimetypes
import time
from dataclasses import replace
from urllib.parse import urlencode

from aiohttp import WSMsgType, web

from tests.channels.fake_service import Rejected, Sent
from tests.fakes.slack_archive import BOT_ID, BOT_USER, SlackArchive, as_message, ok
from tests.fakes.slack_rules import escape, read_message

TEAM = "T0TEAM"
MOST_SOCKETS = 10


class FakeSlack(SlackArchive):
    name = "slack"
    bot_token = "xoxb-fake-bot-token-for-tests"
    app_token = "xapp-fake-app-token-for-tests"
    signing_secret = "fake-signing-secret-for-tests"
    handle = f"<@{BOT_USER}>"

    def __init__(self):
        super().__init__()
        self.timezones = {}
        """By user id. Others have none."""

        self.languages = {}
        self.errors = {}
        """By Web API method: the error that it gives for as long as it is here."""

        self.hanging = set()
        """The Web API methods that never answer."""

        self.calls = []
        self.pings = []
        self.reactions = set()
        self.connections = 0
        self.sockets = {}
        self._silenced = set()
        self._names = {}
        self._envelopes = {}
        self._carried_by = {}
        self._ids = itertools.count(1)
        self._microseconds = 0

    @property
    def env(self):
        return {
            "SLACK_BOT_TOKEN": self.bot_token,
            "SLACK_APP_TOKEN": self.app_token,
            "SLACK_API_URL": f"{self.url}/api/",
        }

    def say(self, user_id, text, name="Ada", thread=None):
        """Slack keeps `/tidings …` from the chat and sends it as a slash command."""
        self._names[user_id] = name
        command, _, rest = text.partition(" ")
        if command == "/tidings":
            return self.slash(user_id, rest)
        in_thread = {"thread_ts": thread} if thread else {}
        return self.message(user_id, text=escape(text), **in_thread)

    def slash(self, user_id, text, channel=None):
        payload = {
            "command": "/tidings",
            "text": escape(text),
            "team_id": TEAM,
            "user_id": user_id,
            "channel_id": channel or f"D{user_id}",
            "channel_name": "general" if channel else "directmessage",
            "trigger_id": f"trigger.{next(self._ids)}",
        }
        return self._queue({"type": "slash_commands", "payload": payload})

    def send_sticker(self, user_id):
        """Slack has no stickers; the nearest thing is a message with nothing to read."""
        return self.message(user_id, text="", blocks=[{"type": "image", "alt_text": "cat"}])

    def send_file(self, user_id, filename, data, text="", *, voice=False, **fields):
        kind = mimetypes.guess_type(filename)[0] or "application/octet-stream"
        file = self.keep_file(filename, kind, data) | {"user": user_id} | fields
        file |= {"subtype": "slack_audio"} if voice else {}
        return self.message(user_id, subtype="file_share", text=escape(text), files=[file])

    def forward(self, user_id, text, author):
        shared = {"is_share": True, "is_msg_unfurl": True, "author_name": author}
        return self.message(user_id, text="", attachments=[shared | {"text": escape(text)}])

    def give_up_on_events(self):
        """As Slack does after a few minutes. The messages stay in the history."""
        self._events.clear()

    def say_in_group(self, user_id, text, name="Ada", thread=None, group=None):
        """The text is as Slack spells it. A mention comes twice, and each event needs its scope."""
        self._names[user_id] = name
        message = {"user": user_id, "channel": group or self.group, "ts": self._ts(), "text": text}
        for parent in self._messages_in(message) if thread else ():
            if parent["ts"] == thread:
                message |= {"thread_ts": thread, "parent_user_id": parent["user"]}
        self._said.append(message)
        event = None
        if "channels:history" in self.scopes:
            event = self._event(message | {"channel_type": "channel"})
        if self.handle in text and "app_mentions:read" in self.scopes:
            event = self._event(message | {"type": "app_mention"})
            del event.payload["payload"]["event"]["channel_type"]
        return event

    def mention(self, user_id, text, **details):
        return self.say_in_group(user_id, f"{self.handle} {escape(text)}", **details)

    def reply_in_group(self, user_id, earlier, text, **details):
        """In the thread of one of the bot's messages, or of an event of anyone's."""
        if isinstance(earlier, Sent):
            group, thread = earlier.user_id, earlier.thread or earlier.id
        else:
            said = earlier.payload["payload"]["event"]
            group, thread = said["channel"], said.get("thread_ts", said["ts"])
        return self.say_in_group(user_id, text, group=group, thread=thread, **details)

    def open_group(self, group, title="everyone"):
        self.groups.setdefault(group, title)

    def use_first_manifest(self):
        """An app from before there were groups."""
        self.scopes = {s for s in self.scopes if not s.startswith(("app_", "channels", "groups"))}

    def edit(self, event, text):
        before = event.payload["payload"]["event"]
        return self._changed(before["channel"], before | {"text": escape(text)})

    def press(self, user_id, message, label):
        action = {
            "type": "button",
            "action_id": f"button-{list(message.commands).index(label)}",
            "block_id": "buttons",
            "value": message.commands[label],
            "action_ts": self._ts(),
        }
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user_id, "team_id": TEAM},
            "channel": {"id": self._channel_of(message.user_id)},
            "message": as_message(message),
            "trigger_id": f"trigger.{next(self._ids)}",
            "actions": [action],
        }
        return self._queue({"type": "interactive", "payload": payload})

    def message(self, user_id, **fields):
        """Send a message event with exactly these fields, as Slack spells them."""
        self.open_chat(user_id)
        message = {"user": user_id, "channel": f"D{user_id}", "ts": self._ts(), **fields}
        for parent in (
            self._messages_in({"channel": f"D{user_id}"}) if "thread_ts" in fields else ()
        ):
            if parent["ts"] == fields["thread_ts"]:
                message["parent_user_id"] = parent["user"]
        self._said.append(message)
        return self._event(message)

    def open_chat(self, user_id):
        self._names.setdefault(user_id, "Ada")

    def redeliver(self, event):
        event.acked = False
        self._carried_by.pop(event, None)
        self._wake()

    def sign(self, body, secret=None, age=0):
        timestamp = str(int(time.time()) - age)
        key, signed = (secret or self.signing_secret).encode(), f"v0:{timestamp}:".encode() + body
        signature = "v0=" + hmac.digest(key, signed, "sha256").hex()
        return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": signature}

    async def call_webhook(self, http, event):
        """One try, by way of `http`, which stands for the proxy at the Request URL."""
        payload, form = event.payload["payload"], "application/x-www-form-urlencoded"
        kind, text = {
            "events_api": ("application/json", json.dumps(payload)),
            "slash_commands": (form, urlencode(payload)),
            "interactive": (form, urlencode({"payload": json.dumps(payload)})),
        }[event.payload["type"]]
        headers = self.sign(text.encode()) | {"Content-Type": kind}
        answer = await http.post("/webhooks/slack", content=text, headers=headers)
        event.acked = answer.is_success
        return answer

    def drop_sockets(self):
        for transport in self.sockets.values():
            transport.abort()

    def silence_sockets(self):
        """The open sockets stay open, but carry nothing more, not even an answer to a ping."""
        self._silenced.update(self.sockets)

    async def ask_to_reconnect(self, reason="refresh_requested"):
        for socket in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": reason})

    async def stop(self):
        self.drop_sockets()
        await super().stop()

    def routes(self):
        own = [web.route("*", "/api/{method}", self._call), web.get("/link", self._link)]
        return own + super().routes()

    def rate_limited(self, seconds):
        body = {"ok": False, "error": "ratelimited"}
        return web.json_response(body, status=429, headers={"Retry-After": str(seconds)})

    def rejection_for(self, fault_kind):
        reasons = {
            "bad_formatting": "invalid_blocks",
            "thread_gone": "cannot_reply_to_message",
            "refuse": "no_text",
        }
        return Rejected(reasons[fault_kind])

    def _channel_of(self, chat_id):
        return chat_id if chat_id in self.groups else f"D{chat_id}"

    def _ts(self):
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return "{}.{:06}".format(*divmod(self._microseconds, 10**6))

    def _event(self, fields):
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "event_id": f"Ev{next(self._ids)}",
            "event": {"type": "message", "channel_type": "im", **fields},
        }
        return self._queue({"type": "events_api", "payload": payload})

    def _changed(self, channel, message):
        change = {"subtype": "message_changed", "hidden": True, "message": message}
        return self._event({"channel": channel, "ts": self._ts(), **change})

    async def _link(self, request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        if len(self.sockets) >= MOST_SOCKETS:
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            return socket
        self.connections += 1
        self.sockets[socket] = request.transport
        pushing = asyncio.create_task(self._push(socket))
        try:
            async for frame in socket:
                if socket in self._silenced:
                    continue
                if frame.type is WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is WSMsgType.TEXT:
                    self._acknowledge(json.loads(frame.data))
        finally:
            pushing.cancel()
            del self.sockets[socket]
            self._wake()
        return socket

    def _acknowledge(self, frame):
        event = self._envelopes[frame["envelope_id"]]
        event.acked = True
        event.answer = frame.get("payload")

    async def _push(self, socket):
        with contextlib.suppress(ConnectionError):
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            while socket not in self._silenced:
                news = self._news
                for event in list(self._events):
                    if not event.acked and self._carried_by.get(event) not in self.sockets:
                        await self._carry(event, socket)
                await news.wait()

    async def _carry(self, event, socket):
        envelope_id = f"envelope-{next(self._ids)}"
        retry = {"retry_attempt": int(event in self._carried_by), "retry_reason": ""}
        self._envelopes[envelope_id] = event
        self._carried_by[event] = socket
        await socket.send_json({"envelope_id": envelope_id, **retry, **event.payload})

    async def _call(self, request):
        name = request.match_info["method"]
        self.calls.append(name)
        method = {
            "apps.connections.open": self._open_connection,
            "auth.test": self._test_auth,
            "users.info": self._user_info,
            "chat.postMessage": self._post_message,
            "chat.update": self._update_message,
            "chat.delete": self._delete_draft,
            "conversations.open": self._open_dm,
            "conversations.info": self._channel_info,
            "conversations.history": self._history,
            "conversations.replies": self._replies,
            "files.getUploadURLExternal": self._upload_url,
            "files.completeUploadExternal": self._complete_upload,
            "reactions.add": self._add_reaction,
            "reactions.remove": self._remove_reaction,
        }.get(name)
        try:
            if method is None:
                raise Rejected("unknown_method")
            self._check_token(request, name)
            if name in self.hanging:
                await asyncio.Event().wait()
            if self.errors.get(name) == "ratelimited":
                return self.rate_limited(60)
            if name in self.errors:
                raise Rejected(self.errors[name])
            is_json = request.content_type == "application/json" and request.can_read_body
            body = await (request.json() if is_json else request.post())
            return await method(request, {**request.query, **body})
        except Rejected as rejection:
            self.rejections.append(str(rejection))
            return web.json_response({"ok": False, "error": str(rejection)})

    def _check_token(self, request, method):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not token:
            raise Rejected("not_authed")
        if token not in (self.app_token, self.bot_token):
            raise Rejected("invalid_auth")
        if (token == self.app_token) != (method == "apps.connections.open"):
            raise Rejected("not_allowed_token_type")

    async def _open_connection(self, request, body):
        return ok(url=f"ws://127.0.0.1:{self.port}/link?ticket=secret-{next(self._ids)}")

    async def _test_auth(self, request, body):
        answer = ok(team="Test", team_id=TEAM, user="tidings", user_id=BOT_USER, bot_id=BOT_ID)
        answer.headers["x-oauth-scopes"] = ",".join(sorted(self.scopes))
        return answer

    async def _user_info(self, request, body):
        user_id = body.get("user")
        name = self._names.get(user_id)
        if name is None:
            raise Rejected("user_not_found")
        user = {"id": user_id, "name": name.lower(), "tz": self.timezones.get(user_id)}
        if body.get("include_locale") in ("1", "true") and user_id in self.languages:
            user["locale"] = self.languages[user_id]
        return ok(user=user | {"profile": {"display_name": "", "real_name": name}})

    async def _post_message(self, request, body):
        if "conversations.open" in self.errors and body.get("channel") in self._names:
            body = {**body, "channel": f"D{body['channel']}"}  # Allowed only as a last resort.
        user_id, shown = self._user_of(body), read_message(body)
        self.pings += shown.pings
        message = Sent(
            id=self._ts(),
            user_id=user_id,
            text=shown.text,
            thread=body.get("thread_ts"),
            buttons=list(shown.commands),
            commands=shown.commands,
            styled=shown.styled,
            request=body,
        )
        answer = ok(channel=self._channel_of(user_id), ts=message.id)
        if '"block_id": "tidings-draft' in json.dumps(body):
            return await self._deliver_frame(request, message, answer)
        self.send_attempts += 1
        answer = await self._deliver(request, message, answer)
        if answer.status == 200:
            # A bot hears its own messages.
            kind = {"channel_type": "channel"} if user_id in self.groups else {}
            self._event({"channel": self._channel_of(user_id), **kind, **as_message(message)})
        return answer

    async def _update_message(self, request, body):
        user_id = self._user_of(body)
        on_screen = [*self.sent(user_id), *self.drafts(user_id)]
        found = [sent for sent in on_screen if sent.id == body.get("ts")]
        if not found:
            raise Rejected("message_not_found")
        if len(body.get("text", "").encode()) > 4000:
            raise Rejected("msg_too_long")
        message, shown = found[0], read_message(body)
        self.pings += shown.pings
        if message in self._drafts:
            frame = replace(message, text=shown.text, styled=shown.styled, request=body)
            return await self._deliver_frame(request, frame, ok(ts=message.id))
        message.text, message.buttons, message.request = shown.text, list(shown.commands), body
        self._changed(body["channel"], as_message(message))
        return ok(channel=body["channel"], ts=message.id)

    async def _add_reaction(self, request, body):
        reaction = (self._user_of(body), body["timestamp"], body["name"])
        if reaction in self.reactions:
            raise Rejected("already_reacted")
        self.reactions.add(reaction)
        self._typing.add(reaction[0])
        return ok()

    async def _remove_reaction(self, request, body):
        reaction = (self._user_of(body), body["timestamp"], body["name"])
        if reaction not in self.reactions:
            raise Rejected("no_reaction")
        self.reactions.remove(reaction)
        return ok()

    def _user_of(self, body):
        return self._dm_of(body.get("channel", ""))
