"""A strict Telegram Bot API on loopback. User ids are strings of digits."""

import asyncio
import contextlib
import itertools
import json
import mimetypes
import re
import time
from urllib.parse import urlsplit

from aiohttp import web

from tests.channels.fake_service import FakeService, Rejected, Sent
from tests.fakes.telegram_rules import check_text, entities_in, read_entities, read_keyboard

BOT = {"id": 4242, "is_bot": True, "first_name": "Tidings", "username": "tidings_test_bot"}
OTHER_POLLER = (
    "Conflict: terminated by other getUpdates request; "
    "make sure that only one bot instance is running"
)
WEBHOOK = (
    "Conflict: can't use getUpdates method while webhook is active; "
    "use deleteWebhook to delete the webhook first"
)


class FakeTelegram(FakeService):
    name = "telegram"
    token = "4242:fake-telegram-token-for-tests"
    group = "-100123"
    """A forum that the bot is in."""

    handle = f"@{BOT['username']}"

    def __init__(self):
        super().__init__()
        self.conflict = None
        """While set, every poll gets a 409 with these words."""

        self.webhook = {}
        """What setWebhook was given."""

        self.webhook_error = {}
        self.webhook_checks = 0
        self.polls = 0
        self.menu = {}
        self.chat_menus = {}
        self.download_gate = asyncio.Lock()
        """Downloads wait while a test holds it."""

        self.privacy_mode = False
        """While set, a group's mentions and chatter do not reach the bot."""

        self.languages = {}
        """By user id. Others report none."""

        self.groups = {self.group: {"type": "supergroup", "title": "Everyone", "is_forum": True}}
        self.closed_topics = set()
        self._upgraded = {}
        self.answered_taps = []
        self._allowed_updates = []
        self._chats = set()
        self._ids = itertools.count(1000)
        self._update_ids = itertools.count(500_000)
        self._offered = set()

    @property
    def env(self):
        return {"TELEGRAM_BOT_TOKEN": self.token, "TELEGRAM_API_URL": self.url}

    def open_chat(self, user_id):
        """A bot cannot write to someone who has never opened a chat with it."""
        self._chats.add(user_id)

    def say(self, user_id, text, name="Ada", thread=None):
        if any(not _can_stop(draft) for draft in self.drafts(user_id)):
            raise AssertionError("Android disables Send while a draft without can_stop shows")
        topic = {"message_thread_id": int(thread), "is_topic_message": True} if thread else {}
        return self.send_content(user_id, name, text=text, **topic)

    def send_content(self, user_id, name="Ada", **content):
        self.open_chat(user_id)
        return self.update(message=self._message(user_id, self._from(user_id, name), **content))

    def send_file(self, user_id, filename, data, text="", *, voice=False, size=None, **content):
        """A JPEG goes as a photo, as it does from the app's gallery."""
        file_id, kind = f"file-{next(self._ids)}", mimetypes.guess_type(filename)[0]
        self._files[file_id] = data
        file = {"file_id": file_id, "file_unique_id": file_id, "file_size": size or len(data)}
        if voice:
            content["voice"] = file | {"duration": 3, "mime_type": "audio/ogg"}
        elif kind == "image/jpeg":
            thumbnail = {"file_id": "thumb", "file_unique_id": "thumb", "width": 90, "height": 90}
            content["photo"] = [thumbnail, file | {"width": 1280, "height": 960}]
        else:
            content["document"] = file | {"file_name": filename, "mime_type": kind}
        return self.send_content(user_id, **content, **({"caption": text} if text else {}))

    def forward(self, user_id, text, author, **content):
        origin = {"type": "user", "date": 1, "sender_user": _person("999", author)}
        return self.send_content(user_id, text=text, forward_origin=origin, **content)

    def reply(self, user_id, earlier, text, **content):
        """To one of the bot's messages, or to an event of the person's."""
        quoted = (
            self._as_message(earlier) if isinstance(earlier, Sent) else earlier.payload["message"]
        )
        return self.send_content(user_id, text=text, reply_to_message=quoted, **content)

    def send_sticker(self, user_id):
        file = {"file_id": "s", "file_unique_id": "s", "width": 512, "height": 512}
        kind = {"type": "regular", "is_animated": False, "is_video": False}
        return self.send_content(user_id, sticker=file | kind)

    def say_in_group(self, user_id, text, name="Ada", thread=None, group=None, **content):
        """With the entities that Telegram finds in the text. Gives None if the bot is not told."""
        group = group or self.group
        if thread:
            topic = {"name": "A topic", "icon_color": 0}
            creation = self._message(group, BOT, message_id=int(thread), forum_topic_created=topic)
            place = {"message_thread_id": int(thread), "is_topic_message": True}
            content = place | {"reply_to_message": creation} | content
        earlier = content.get("reply_to_message", {})
        is_reply = earlier.get("from") == BOT and "forum_topic_created" not in earlier
        if self.privacy_mode and not (is_reply or text.startswith("/")):
            return None
        content = {"text": text, "entities": entities_in(text)} | content
        return self.update(message=self._message(group, self._from(user_id, name), **content))

    def mention(self, user_id, text, **details):
        return self.say_in_group(user_id, f"{self.handle} {text}", **details)

    def reply_in_group(self, user_id, earlier, text, **details):
        """To one of the bot's messages, or to an event of anyone's."""
        is_ours = isinstance(earlier, Sent)
        quoted = self._as_message(earlier) if is_ours else earlier.payload["message"]
        topic = quoted.get("message_thread_id") if quoted.get("is_topic_message") else None
        # Outside a topic, a chain of replies gets a thread id of its own.
        place = {"thread": topic} if topic else {"message_thread_id": quoted["message_id"]}
        group = str(quoted["chat"]["id"])
        return self.say_in_group(
            user_id, text, group=group, reply_to_message=quoted, **place, **details
        )

    def open_group(self, group, title="Everyone"):
        self.groups.setdefault(group, {"type": "group", "title": title})

    def upgrade_group(self, old, new, *, announce=True):
        self.groups[new] = self.groups[old] | {"type": "supergroup"}
        self._upgraded[old] = new
        if announce:
            self.update(message=self._message(old, _person("1"), migrate_to_chat_id=int(new)))
            self.update(message=self._message(new, _person("1"), migrate_from_chat_id=int(old)))

    def edit(self, event, text):
        changes = {"text": text, "edit_date": int(time.time())}
        return self.update(edited_message=event.payload["message"] | changes)

    def press(self, user_id, message, label):
        query = {
            "id": str(next(self._ids)),
            "from": self._from(user_id),
            "chat_instance": message.user_id,
            "message": self._as_message(message),
            "data": message.commands[label],
        }
        return self.update(callback_query=query)

    def stop_draft(self, user_id):
        """The button that `can_stop` adds. A bot hears of it only if it has asked to."""
        [draft] = self.drafts(user_id)
        assert _can_stop(draft)
        assert "stopped_message_generation" in self._allowed_updates
        self._drafts.remove(draft)
        topic = {"message_thread_id": int(draft.thread)} if draft.thread else {}
        chat = {"id": int(user_id), "type": "private", "first_name": "Ada"}
        stopped = {"chat": chat, "draft_id": int(draft.id), **topic}
        return self.update(stopped_message_generation=stopped)

    def update(self, **content):
        return self._queue({"update_id": next(self._update_ids), **content})

    def redeliver(self, event):
        event.acked = False
        self._offered.discard(event)
        self._wake()

    async def call_webhook(self, http, event):
        """One try, by way of `http`, which stands for the proxy at the public address."""
        secret = {"X-Telegram-Bot-Api-Secret-Token": self.webhook["secret_token"]}
        path = urlsplit(self.webhook["url"]).path
        answer = await http.post(path, json=event.payload, headers=secret)
        event.acked = answer.is_success
        if not event.acked:
            self.fail_webhook(f"Wrong response from the webhook: {answer.status_code}")
        return answer

    def fail_webhook(self, cause):
        date = max(int(time.time()), self.webhook_error.get("last_error_date", 0) + 1)
        self.webhook_error = {"last_error_date": date, "last_error_message": cause}

    def routes(self):
        download = web.get("/file/bot{token}/documents/{file_id}", self._download)
        return [web.route("*", "/bot{token}/{method}", self._call), download]

    def rate_limited(self, seconds):
        reason = f"Too Many Requests: retry after {seconds}"
        return _error(429, reason, parameters={"retry_after": seconds})

    def rejection_for(self, fault_kind):
        reasons = {
            "bad_formatting": "can't parse entities: Can't find end of the entity",
            "thread_gone": "message thread not found",
            "refuse": "message text is empty",
        }
        return Rejected(f"Bad Request: {reasons[fault_kind]}")

    async def _call(self, request):
        method = {
            "getMe": self._get_me,
            "getUpdates": self._get_updates,
            "setWebhook": self._set_webhook,
            "getWebhookInfo": self._get_webhook_info,
            "deleteWebhook": self._delete_webhook,
            "sendMessage": self._send_message,
            "sendMessageDraft": self._send_draft,
            "sendDocument": self._send_document,
            "getFile": self._get_file,
            "setMyCommands": self._set_commands,
            "deleteMyCommands": self._delete_commands,
            "sendChatAction": self._send_chat_action,
            "answerCallbackQuery": self._answer_callback_query,
            "editMessageReplyMarkup": self._edit_reply_markup,
        }.get(request.match_info["method"])
        try:
            if request.match_info["token"] != self.token:
                raise Rejected("Unauthorized", 401)
            if method is None:
                raise Rejected("Not Found", 404)
            return await method(request, dict(await request.post()))
        except Rejected as rejection:
            self.rejections.append(str(rejection))
            return _error(rejection.status, str(rejection), **rejection.details)

    async def _get_me(self, request, form):
        return _ok(
            BOT | {"can_join_groups": True, "can_read_all_group_messages": not self.privacy_mode}
        )

    async def _get_updates(self, request, form):
        self.polls += 1
        if self.conflict or self.webhook:
            raise Rejected(self.conflict or WEBHOOK, 409)
        self._allowed_updates = json.loads(form.get("allowed_updates", "[]"))
        for event in self._offered:
            event.acked |= event.payload["update_id"] < int(form.get("offset", 0))
        if all(event.acked for event in self._events):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(float(form.get("timeout", 0))):
                    await self._news.wait()
        waiting = [event for event in self._events if not event.acked]
        batch = waiting[: int(form.get("limit", 100))]
        self._offered = set(batch)
        return _ok([event.payload for event in batch])

    async def _set_webhook(self, request, form):
        if urlsplit(form["url"]).port not in (None, 80, 88, 443, 8443):
            ports = "Webhook can be set up only on ports 80, 88, 443 or 8443"
            raise Rejected(f"Bad Request: bad webhook: {ports}")
        await self._delete_webhook(request, form)
        self.webhook = form
        self._allowed_updates = json.loads(form.get("allowed_updates", "[]"))
        return _ok(True)

    async def _get_webhook_info(self, request, form):
        self.webhook_checks += 1
        pending = sum(not event.acked for event in self._events)
        info = {"url": self.webhook.get("url", ""), "pending_update_count": pending}
        return _ok(info | self.webhook_error | {"has_custom_certificate": False})

    async def _delete_webhook(self, request, form):
        if json.loads(form.get("drop_pending_updates", "false")):
            self._events.clear()
        self.webhook = {}
        return _ok(True)

    async def _send_message(self, request, form):
        self.send_attempts += 1
        user_id, text = self._chat_of(form), form.get("text", "")
        if "parse_mode" in form:
            raise Rejected("Bad Request: this fake reads entities, not a parse_mode")
        check_text(text)
        styled = read_entities(text, json.loads(form.get("entities", "[]")))
        commands = read_keyboard(json.loads(form.get("reply_markup", "{}")))
        message = Sent(
            id=str(next(self._ids)),
            user_id=user_id,
            text=text.strip(),
            thread=form.get("message_thread_id"),
            buttons=list(commands),
            commands=commands,
            styled=styled,
            request=form,
        )
        return await self._deliver(request, message, _ok(self._as_message(message)))

    async def _send_draft(self, request, form):
        user_id, text = self._chat_of(form), form.get("text", "")
        if user_id in self.groups:
            raise Rejected("Bad Request: TEXTDRAFT_PEER_INVALID")
        if not int(form.get("draft_id", 0)):
            raise Rejected("Bad Request: RANDOM_ID_INVALID")
        check_text(text)
        styled = read_entities(text, json.loads(form.get("entities", "[]")))
        frame = Sent(form["draft_id"], user_id, text, form.get("message_thread_id"), [], {}, styled)
        frame.request = form
        return await self._deliver_frame(request, frame, _ok(True))

    def _show(self, message):
        super()._show(message)
        self._drafts = [draft for draft in self._drafts if draft.user_id != message.user_id]

    async def _send_document(self, request, form):
        self.send_attempts += 1
        with form["document"].file as content:
            file = form["document"].filename, content.read()
        if not file[1]:
            raise Rejected("Bad Request: file must be non-empty")
        place = self._chat_of(form), form.get("caption", ""), form.get("message_thread_id")
        message = Sent(str(next(self._ids)), *place, [], {}, file=file)
        return await self._deliver(request, message, _ok(self._as_message(message)))

    async def _get_file(self, request, form):
        file_id = form["file_id"]
        if file_id not in self._files:
            raise Rejected("Bad Request: invalid file_id")
        if (size := len(self._files[file_id])) > 20 * 2**20:
            raise Rejected("Bad Request: file is too big")
        file = {"file_id": file_id, "file_unique_id": file_id, "file_size": size}
        return _ok(file | {"file_path": f"documents/{file_id}"})

    async def _download(self, request):
        self.downloads += 1
        if request.match_info["token"] != self.token:
            return _error(404, "Not Found")
        async with self.download_gate:
            return web.Response(body=self._files[request.match_info["file_id"]])

    async def _set_commands(self, request, form):
        menu = {entry["command"]: entry["description"] for entry in json.loads(form["commands"])}
        for command, description in menu.items():
            if not re.fullmatch(r"[a-z0-9_]{1,32}", command) or not 1 <= len(description) <= 256:
                raise Rejected("Bad Request: BOT_COMMAND_INVALID")
        if "scope" in form:
            self.chat_menus[self._chat_of_scope(form)] = menu
        else:
            self.menu = menu
        return _ok(True)

    async def _delete_commands(self, request, form):
        self.chat_menus.pop(self._chat_of_scope(form), None)
        return _ok(True)

    def _chat_of_scope(self, form):
        scope = json.loads(form["scope"])
        if scope["type"] != "chat":
            raise Rejected("Bad Request: can't parse BotCommandScope")
        return str(scope["chat_id"])

    async def _send_chat_action(self, request, form):
        if form.get("action") != "typing":
            raise Rejected("Bad Request: wrong parameter action in request")
        self._typing.add(self._chat_of(form))
        return _ok(True)

    async def _answer_callback_query(self, request, form):
        if form["callback_query_id"] in self.answered_taps:
            raise Rejected("Bad Request: query is too old and response timeout expired")
        self.answered_taps.append(form["callback_query_id"])
        return _ok(True)

    async def _edit_reply_markup(self, request, form):
        found = [sent for sent in self.sent(self._chat_of(form)) if sent.id == form["message_id"]]
        if not found:
            raise Rejected("Bad Request: message to edit not found")
        labels = list(read_keyboard(json.loads(form.get("reply_markup", "{}"))))
        if labels == found[0].buttons:
            raise Rejected("Bad Request: message is not modified")
        found[0].buttons = labels
        return _ok(self._as_message(found[0]))

    def _chat_of(self, form):
        user_id = form.get("chat_id")
        if user_id in self.groups:
            return self._group_of(form)
        if user_id in self._blocked:
            raise Rejected("Forbidden: bot was blocked by the user", 403)
        if user_id not in self._chats:
            raise Rejected("Bad Request: chat not found")
        return user_id

    def _group_of(self, form):
        group, topic = form["chat_id"], form.get("message_thread_id")
        if new := self._upgraded.get(group):
            reason = "Bad Request: group chat was upgraded to a supergroup chat"
            raise Rejected(reason, parameters={"migrate_to_chat_id": int(new)})
        if group in self._blocked:
            raise Rejected("Forbidden: bot was kicked from the supergroup chat", 403)
        if topic and (topic == "1" or not self.groups[group].get("is_forum")):
            raise Rejected("Bad Request: message thread not found")
        if topic in self.closed_topics:
            raise Rejected("Bad Request: TOPIC_CLOSED")
        return group

    def _from(self, user_id, name="Ada"):
        language = {"language_code": self.languages[user_id]} if user_id in self.languages else {}
        return _person(user_id, name) | language

    def _as_message(self, sent):
        message = self._message(sent.user_id, BOT, text=sent.text, message_id=int(sent.id))
        if sent.thread:
            message |= {"message_thread_id": int(sent.thread), "is_topic_message": True}
        return message

    def _message(self, user_id, sender, **content):
        return {
            "message_id": next(self._ids),
            "date": int(time.time()),
            "chat": {"id": int(user_id), **self.groups.get(user_id, {"type": "private"})},
            "from": sender,
            **content,
        }


def _can_stop(draft):
    return draft.request.get("can_stop") == "true"


def _person(user_id, name="Ada"):
    return {"id": int(user_id), "is_bot": False, "first_name": name}


def _ok(result):
    return web.json_response({"ok": True, "result": result})


def _error(status, description, **extra):
    body = {"ok": False, "error_code": status, "description": description, **extra}
    return web.json_response(body, status=status)
