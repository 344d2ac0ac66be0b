"""Calling a provider's JSON API: with a bearer token, page by page, and as slowly as it asks."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

from bot.net.fetch import Fetched, FetchError, exchange, fetch
from bot.sources.contract import SourceError
from bot.sources.readers.base import MAX_COLLECTION_BYTES, MAX_FILE_BYTES
from bot.text.i18n import N_
from storage.transaction import Clock

Json = dict[str, Any]

REQUEST_SECONDS = 45
SECONDS_IN_ALL = 200
"""Less than a poll may take for one batch, so that the account's mail is still read."""

MOST_VALUES = 2_000_000
"""Of JSON, in one pass. Parsed, an empty object takes twenty times its size."""

MOST_PAGES = 400
MOST_PAUSES = 3
LONGEST_PAUSE = timedelta(seconds=20)
"""A longer wait ends the poll, and later polls sit it out."""

USUAL_WAIT, LONGEST_WAIT = timedelta(minutes=1), timedelta(days=1)
TOO_MUCH = N_("It is too large or too slow to read: it will be tried again.")


class ApiError(SourceError):
    def __init__(self, status: int, fix: str) -> None:
        super().__init__(
            N_("The server answered with status {status}: {fix}.", status=status, fix=fix)
        )
        self.status = status


class Throttled(SourceError):
    def __init__(self, until: datetime) -> None:
        super().__init__(N_("The server asks for fewer requests: it will be tried again."))
        self.until = until


class EndlessPages(SourceError):
    def __init__(self) -> None:
        super().__init__(N_("The server's pages do not come to an end: it will be tried again."))


@dataclass
class Api:
    """For one pass over an account's calendars."""

    origin: str
    token: Callable[[str | None], Awaitable[str]]
    """Is given the token that the server has rejected, if there is one."""

    clock: Clock
    headers: Mapping[str, str] = field(default_factory=dict)
    advice: Mapping[bytes, str] = field(default_factory=dict)
    """The fix for an error, by a word that its body holds."""

    _seconds_used: float = 0
    _bytes_used: int = 0
    _values_used: int = 0

    async def get(self, path: str) -> Json:
        token = await self.token(None)
        answer = await self._patiently(path, token)
        if answer.status == 401:
            answer = await self._patiently(path, await self.token(token))
        if answer.status != 200:
            raise ApiError(answer.status, self._fix(answer))
        return dict(json.loads(answer.body))

    async def send(self, method: str, path: str, body: Json | None, token: str, etag: str) -> int:
        """A write, which is made once and follows no redirect. Gives its status."""
        headers = {**self.headers, "authorization": f"Bearer {token}"}
        headers |= {"content-type": "application/json"} | ({"if-match": etag} if etag else {})
        answer = await exchange(
            method,
            self.origin + path,
            headers,
            None if body is None else json.dumps(body).encode(),
            guard=None,
            max_bytes=MAX_FILE_BYTES,
            seconds=REQUEST_SECONDS,
        )
        is_limited = answer.status == 403 and self._wait_asked(answer) is not None
        return 429 if is_limited else answer.status

    async def pages(self, path: str, next_path: Callable[[Json], str | None]) -> list[Json]:
        pages: dict[str, Json] = {}
        following: str | None = path
        while following:
            if following in pages or len(pages) == MOST_PAGES:
                raise EndlessPages
            page = pages[following] = await self.get(following)
            following = next_path(page)
        return list(pages.values())

    async def _patiently(self, path: str, token: str) -> Fetched:
        pauses = 0
        while (wait := self._wait_asked(answer := await self._fetch(path, token))) is not None:
            pauses += 1
            if wait > LONGEST_PAUSE or pauses > MOST_PAUSES:
                raise Throttled(self.clock() + min(wait, LONGEST_WAIT))
            self._seconds_used += wait.total_seconds()
            await asyncio.sleep(wait.total_seconds())
        return answer

    async def _fetch(self, path: str, token: str) -> Fetched:
        if self._seconds_used > SECONDS_IN_ALL or self._bytes_used > MAX_COLLECTION_BYTES:
            raise SourceError(TOO_MUCH)
        began = time.monotonic()
        try:
            answer = await fetch(
                self.origin + path,
                guard=None,  # The owner chose the origin, and no user can change it.
                max_bytes=MAX_FILE_BYTES,
                seconds=REQUEST_SECONDS,
                headers={**self.headers, "authorization": f"Bearer {token}"},
            )
        except FetchError as error:
            raise SourceError(
                N_("{cause}: check the network.", cause=str(error).rstrip("."))
            ) from None
        finally:
            self._seconds_used += time.monotonic() - began
        self._bytes_used += len(answer.body)
        self._values_used += sum(map(answer.body.count, (b",", b"[", b"{")))
        if self._values_used > MOST_VALUES:
            raise SourceError(TOO_MUCH)
        return answer

    def _wait_asked(self, answer: Fetched) -> timedelta | None:
        asked = answer.headers.get("retry-after", "").strip()
        # Google also says so with a 403.
        is_limited = answer.status == 403 and b"ratelimitexceeded" in answer.body.lower()
        if not (answer.status == 429 or is_limited or (answer.status >= 500 and asked)):
            return None
        with suppress(ValueError, OverflowError):
            if asked.isdecimal():
                return timedelta(seconds=int(asked))
            until = parsedate_to_datetime(asked)
            return max(until.replace(tzinfo=until.tzinfo or UTC) - self.clock(), timedelta())
        return USUAL_WAIT

    def _fix(self, answer: Fetched) -> str:
        usual = N_("it will be tried again")
        if answer.status in (401, 403):
            usual = N_("sign in again and allow the calendars, or ask the account's administrator")
        return next((fix for word, fix in self.advice.items() if word in answer.body), usual)
