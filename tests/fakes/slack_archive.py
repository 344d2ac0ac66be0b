"""What the fake Slack keeps and gives back: each chat's history, and files."""

import json
from pathlib import Path

import yaml
from aiohttp import web

from tests.channels.fake_service import FakeService, Rejected, Sent

BOT_USER, BOT_ID = "U0BOT", "B0BOT"
MANIFEST = yaml.safe_load((Path(__file__).parents[2] / "deploy/slack-manifest.yaml").read_text())
SIGN_IN_PAGE = "<!DOCTYPE html><title>Slack</title><h1>Sign in to your workspace</h1>"


class SlackArchive(FakeService):
    group = "C0ALL"
    """A public channel that the app is in."""

    def __init__(self):
        super().__init__()
        self.groups = {self.group: "everyone"}
        self.scopes = set(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.may_read_files = True
        self.page_size = 200
        self._said = []
        self._uploads = {}

    def routes(self):
        return [web.get("/files/{id}", self._download), web.post("/upload/{id}", self._upload)]

    async def _open_dm(self, request, body):
        channel = f"D{body['users']}"
        self._dm_of(channel)
        return ok(channel={"id": channel})

    async def _history(self, request, body):
        """The newest first, and without replies in threads."""
        self._need_scope_in_channel(body, "channels:history")
        messages = self._messages_in(body)
        tops = [message for message in messages if "thread_ts" not in message]
        for top in tops:
            if replies := [m["ts"] for m in messages if m.get("thread_ts") == top["ts"]]:
                top |= {"thread_ts": top["ts"], "latest_reply": replies[-1]}
        return self._page(tops[::-1], body)

    async def _channel_info(self, request, body):
        self._need_scope_in_channel(body, "channels:read")
        return ok(channel={"id": body["channel"], "name": self.groups[body["channel"]]})

    def _need_scope_in_channel(self, body, scope):
        if body["channel"] in self.groups and scope not in self.scopes:
            raise Rejected("missing_scope")

    async def _replies(self, request, body):
        self._need_scope_in_channel(body, "channels:history")
        thread = [m for m in self._messages_in(body) if body["ts"] in (m["ts"], m.get("thread_ts"))]
        if not any(message["ts"] == body["ts"] for message in thread):
            raise Rejected("thread_not_found")
        return self._page([message | {"thread_ts": body["ts"]} for message in thread], body)

    def _messages_in(self, body):
        user_id = self._dm_of(body["channel"])
        said = [
            {"type": "message"} | {key: value for key, value in message.items() if key != "channel"}
            for message in self._said
            if message["channel"] == body["channel"]
        ]
        answered = map(as_message, [*self.sent(user_id), *self.drafts(user_id)])
        return sorted([*said, *answered], key=lambda message: message["ts"])

    def _page(self, messages, body):
        start = int(body.get("cursor") or 0)
        end = start + min(self.page_size, int(body.get("limit", 100)))
        cursor = {"next_cursor": str(end) if end < len(messages) else ""}
        return ok(
            messages=messages[start:end], has_more=end < len(messages), response_metadata=cursor
        )

    async def _delete_draft(self, request, body):
        """Nothing else of the bot's is ever to be deleted."""
        found = [d for d in self.drafts(self._dm_of(body["channel"])) if d.id == body["ts"]]
        if not found:
            raise Rejected("message_not_found")
        self._drafts.remove(found[0])
        return ok()

    def keep_file(self, name, kind, data):
        file_id = f"F{next(self._ids)}"
        self._files[file_id] = kind, data
        url = {"url_private_download": f"{self.url}/files/{file_id}"}
        return {"id": file_id, "name": name, "mimetype": kind, "size": len(data), **url}

    async def _download(self, request):
        self.downloads += 1
        signed_in = request.headers.get("Authorization") == f"Bearer {self.bot_token}"
        if not (signed_in and self.may_read_files):
            return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
        if request.match_info["id"] not in self._files:
            return web.Response(status=404)
        kind, data = self._files[request.match_info["id"]]
        return web.Response(body=data, content_type=kind)

    async def _upload_url(self, request, body):
        if not int(body["length"]):
            raise Rejected("invalid_arguments")
        file_id = f"F{next(self._ids)}"
        self._uploads[file_id] = [body["filename"]]
        return ok(file_id=file_id, upload_url=f"{self.url}/upload/{file_id}")

    async def _upload(self, request):
        self._uploads[request.match_info["id"]].append(await request.read())
        return web.Response(text="OK")

    async def _complete_upload(self, request, body):
        self.send_attempts += 1
        (file,) = json.loads(body["files"])
        place = self._dm_of(body["channel_id"]), body.get("initial_comment", "")
        content = tuple(self._uploads.pop(file["id"]))
        message = Sent(self._ts(), *place, body.get("thread_ts"), [], {}, file=content)
        return await self._deliver(request, message, ok(files=[file]))

    def _dm_of(self, channel):
        """Whose DM it is. A person's own id is refused, since a post to it may land elsewhere."""
        if channel in self.groups:  # What is sent to a channel is kept under its id.
            if channel in self._blocked:
                raise Rejected("not_in_channel")
            return channel
        user_id = channel.removeprefix("D")
        if user_id == channel or user_id not in self._names or user_id in self._blocked:
            raise Rejected("channel_not_found")
        return user_id


def as_message(sent):
    message = {"type": "message", "user": BOT_USER, "bot_id": BOT_ID, "ts": sent.id}
    content = {key: sent.request[key] for key in ("text", "blocks") if sent.request.get(key)}
    return message | content | ({"thread_ts": sent.thread} if sent.thread else {})


def ok(**fields):
    return web.json_response({"ok": True, **fields})
