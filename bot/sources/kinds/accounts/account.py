"""The kind of source that one sign-in makes: mail over IMAP, and calendars over an API."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from dataclasses import replace
from datetime import timedelta
from functools import partial

from bot.sources.contract import Batch, Poll, SourceError
from bot.sources.kinds.accounts.api import Api
from bot.sources.kinds.accounts.calendar_sync import CalendarSync
from bot.sources.kinds.accounts.provider import Provider, Service, services_of
from bot.sources.kinds.accounts.tokens import SignedOut, Tokens, without_tokens
from bot.sources.kinds.form import Form
from bot.sources.kinds.imap import Imap
from bot.sources.kinds.mailbox import LoginRefused
from bot.text.i18n import N_

MAIL_HEAD_START = timedelta(seconds=15)
"""New mail is what usually starts a poll, so it does not wait for the calendars."""

ITEM_KINDS: dict[Service, str] = {"mail": "email", "calendar": "calendar"}
ADDRESSES, MAIL_FAILS = "addresses", "mail-fails"
"""The cursor's own entries. The others start with a service's name."""


class Account:
    source_kind = "email"
    every = timedelta(minutes=5)

    def __init__(self, provider: Provider) -> None:
        self.provider, self.name = provider, provider.name
        label = f"{provider.title} account (mail and calendars)"
        self.form = Form(label, f"A {label}", fields=())

    def item_kinds(self, settings: Mapping[str, str]) -> list[str]:
        return [ITEM_KINDS[service] for service in services_of(settings.get("only"))]

    def has_write_scopes(self, settings: Mapping[str, str]) -> bool:
        needed = self.provider.scopes_for(services_of(settings.get("only")), write=True)
        return set(needed) <= set(settings.get("scopes", "").split())

    async def poll(self, poll: Poll) -> AsyncGenerator[Batch, None]:
        """The calendars are read once, and again every five minutes for as long as mail comes."""
        reading = _Reading(self.provider, poll)
        calendars_due = poll.now + MAIL_HEAD_START
        has_read_calendars = False
        async with aclosing(reading.mail()) as mail:
            if not poll.cursor:
                yield reading.opening(await anext(mail, Batch()), await reading.calendars())
                calendars_due, has_read_calendars = poll.now + self.every, True
            async for batch in mail:
                yield batch
                if poll.clock() >= calendars_due:
                    yield await reading.calendars()
                    calendars_due, has_read_calendars = poll.clock() + self.every, True
        if not has_read_calendars:
            yield await reading.calendars()
        yield reading.ending()

    async def wait(self, poll: Poll) -> None:
        reading = _Reading(self.provider, poll)
        if "mail" not in reading.services or MAIL_FAILS in poll.cursor:
            await asyncio.Event().wait()  # Until the next poll is due, which cancels this.
        await reading.wait_for_mail()


class _Reading:
    """One poll of both services. A service that fails ends quietly, and `ending` reports it."""

    def __init__(self, provider: Provider, poll: Poll) -> None:
        self.services = services_of(poll.settings.get("only"))
        self._provider, self._poll, self._tokens = provider, poll, Tokens(provider, poll)
        self._cursor = dict(poll.cursor)
        self._errors: dict[Service, SourceError] = {}
        self._has_read_a_calendar = False

    async def mail(self) -> AsyncGenerator[Batch, None]:
        if "mail" not in self.services:
            return
        try:
            token = None
            for _ in range(2):
                token = await self._tokens.get("mail", rejected=token)
                try:
                    async with aclosing(Imap().poll(self._mail_poll(token))) as batches:
                        async for batch in batches:
                            yield self._filed("mail", batch)
                    return
                except LoginRefused:
                    continue
            raise SourceError(
                N_("The server refused the login: {fix}.", fix=self._provider.imap_advice)
            )
        except Exception as error:
            self._errors["mail"] = _explained(error)

    async def wait_for_mail(self) -> None:
        token = await self._tokens.get("mail")
        try:
            await Imap().wait(self._mail_poll(token))
        except LoginRefused:
            await Imap().wait(self._mail_poll(await self._tokens.get("mail", rejected=token)))

    async def calendars(self) -> Batch:
        if "calendar" not in self.services:
            return Batch()
        self._errors.pop("calendar", None)
        api = Api(self._provider.api_url, partial(self._tokens.get, "calendar"), self._poll.clock)
        poll = replace(self._poll, cursor=self._cursor_of("calendar"))
        sync = CalendarSync(self._provider.calendars(api), poll)
        try:
            batch, error = await sync.run()
            self._has_read_a_calendar = sync.has_read_some
        except Exception as failure:
            batch, error = Batch(), _explained(failure)
        if error:
            self._errors["calendar"] = error
        return self._filed("calendar", batch)

    def opening(self, mail: Batch, calendars: Batch) -> Batch:
        """Adding a source stores one batch, which must mark the end of both backlogs."""
        own = self.ending()
        return replace(
            mail,
            backlog=[*mail.backlog, *calendars.backlog],
            failures=[*mail.failures, *calendars.failures],
            cursor={**mail.cursor, **calendars.cursor, **own.cursor},
            addresses=[*mail.addresses, *own.addresses],
            trouble=own.trouble,
        )

    def ending(self) -> Batch:
        """The poll's last batch. Raises `SourceError` if nothing at all could be read."""
        if len(self._errors) == len(self.services) and not self._has_read_a_calendar:
            raise SourceError(self._trouble())
        addresses = self._poll.settings.get(ADDRESSES, "")
        own = {ADDRESSES: addresses, MAIL_FAILS: "yes" if "mail" in self._errors else None}
        changed = {key: value for key, value in own.items() if self._cursor.get(key) != value}
        self._remember(changed)
        learned = addresses.split() if ADDRESSES in changed else ()
        return Batch(cursor=changed, addresses=learned, trouble=self._trouble())

    def _trouble(self) -> str:
        errors = self._errors.items()
        if signed_out := [service for service, error in errors if isinstance(error, SignedOut)]:
            return str(SignedOut(*sorted(signed_out, reverse=True)))
        causes = {
            str(error): N_("Mail: {cause}", cause=error)
            if service == "mail"
            else N_("Calendar: {cause}", cause=error)
            for service, error in errors
        }
        is_shared = len(causes) < len(errors)
        return " ".join(causes if is_shared else causes.values())

    def _mail_poll(self, token: str) -> Poll:
        return replace(mail_poll(self._provider, self._poll, token), cursor=self._cursor_of("mail"))

    def _cursor_of(self, service: Service) -> dict[str, str]:
        prefix, entries = f"{service}:", self._cursor.items()
        return {key.removeprefix(prefix): value for key, value in entries if key.startswith(prefix)}

    def _filed(self, service: Service, batch: Batch) -> Batch:
        """With its cursor entries under the service's name, less those that change nothing."""
        entries = {f"{service}:{key}": value for key, value in batch.cursor.items()}
        changed = {key: value for key, value in entries.items() if self._cursor.get(key) != value}
        self._remember(changed)
        return replace(batch, cursor=changed)

    def _remember(self, changes: Mapping[str, str | None]) -> None:
        for key, value in changes.items():
            if value is None:
                del self._cursor[key]
            else:
                self._cursor[key] = value


def mail_poll(provider: Provider, poll: Poll, token: str) -> Poll:
    """As an `imap` source's, with the token in place of a password."""
    usual = {"address": provider.imap, "smtp": provider.smtp, "security": "tls"}
    return replace(poll, settings=usual | without_tokens(poll.settings) | {"access_token": token})


def _explained(error: Exception) -> SourceError:
    if isinstance(error, SourceError):
        return error
    # The message may hold an address or a token, so only the type is told.
    return SourceError(
        N_("Reading it failed with {error}: it will be tried again.", error=type(error).__name__)
    )
