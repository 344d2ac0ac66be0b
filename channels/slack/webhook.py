"""The Slack channel when Slack calls us over HTTP, instead of using a socket."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from slack_bolt.async_app import AsyncBoltRequest
from slack_sdk.signature import SignatureVerifier

from channels.description import KnownSince
from channels.protocol import RateLimited, Receiver
from channels.reception import Backoff
from channels.slack.api import failure
from channels.slack.channel import SlackChannel
from channels.slack.router import Router
from channels.slack.socket import Json
from channels.wording import N_, Translator, untranslated

_CHECK_SECONDS = 600


class SlackWebhook(SlackChannel):
    path = "/webhooks/slack"

    def __init__(
        self,
        bot_token: str | None,
        secret: str,
        api_url: str | None,
        *,
        known: KnownSince | None = None,
        translate: Translator = untranslated,
    ) -> None:
        super().__init__(bot_token, None, api_url, known=known, translate=translate)
        self._verifier = SignatureVerifier(secret)

    def is_authentic(self, headers: Mapping[str, str], body: bytes) -> bool:
        """The signature covers a timestamp, which must be within five minutes of ours."""
        try:
            return self._verifier.is_valid_request(body, headers)
        except OverflowError:  # The SDK's, for a timestamp with hundreds of digits.
            return False

    def taker(self, receive: Receiver) -> Callable[[bytes], Awaitable[Json | None]]:
        return partial(_take_body, self._router(receive))

    async def _stay_in_touch(self, receive: Receiver) -> None:
        """No lost connection tells us that events were missed, so we look now and then."""
        self._catch_up.connected()
        backoff = Backoff()
        while True:
            try:
                await self._api.workspace_name()
            except Exception as error:
                fault = failure(error)
                self._reception.down(str(fault))
                await backoff.wait(fault.seconds if isinstance(fault, RateLimited) else 0)
                continue
            self._reception.up(N_("ready for Slack's requests at {path}", path=self.path))
            backoff.reset()
            await asyncio.sleep(_CHECK_SECONDS)
            self._catch_up.routinely()


async def _take_body(router: Router, body: bytes) -> Json | None:
    # Events come as JSON, commands as a form, and button presses as JSON inside a form.
    match AsyncBoltRequest(body=body.decode()).body:
        case {"type": "url_verification", "challenge": str(challenge)} if challenge.isascii():
            return {"challenge": challenge}
        case {"type": "url_verification"}:
            return None
        case payload:
            return (await router.handle(payload) or {}).get("payload")
