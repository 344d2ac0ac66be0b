"""A source's access tokens, which any process may refresh, but only one at a time.

They are kept among its sealed settings:

    refresh_token            the latest, since a provider may rotate it at each use
    scopes                   what the person has granted
    token:<service>          when the access token expires, a space, and the token
    token-refused:<service>  the provider has refused the refresh token, and the person was told
"""

import asyncio
from collections.abc import Mapping
from datetime import datetime, timedelta

from bot.sources.contract import Poll, SourceError
from bot.sources.kinds.accounts import oauth
from bot.sources.kinds.accounts.oauth import Grant, GrantRefused
from bot.sources.kinds.accounts.provider import Provider, Service
from bot.text.i18n import N_

ACCESS, REFUSED = "token:", "token-refused:"
REFRESH_AHEAD = timedelta(minutes=5)


class SignedOut(SourceError):
    def __init__(self, *services: Service) -> None:
        # A source is known to be signed out by how this starts: see `Source.is_signed_out`.
        super().__init__(
            N_(
                "Its sign-in has ended for {services}: sign in again, on the dashboard or the "
                "command line.",
                services=" and ".join(services),
            )
        )


def without_tokens(settings: Mapping[str, str]) -> dict[str, str]:
    secret = ("refresh_token", ACCESS, REFUSED)
    return {name: value for name, value in settings.items() if not name.startswith(secret)}


def with_grant(
    settings: Mapping[str, str], service: Service, grant: Grant, now: datetime
) -> dict[str, str]:
    access = f"{(now + grant.lasts).isoformat()} {grant.access_token}"
    kept = {name: value for name, value in settings.items() if name != REFUSED + service}
    refresh_token = grant.refresh_token or settings["refresh_token"]
    return kept | {ACCESS + service: access, "refresh_token": refresh_token}


def is_signed_out(settings: Mapping[str, str]) -> bool:
    return any(name.startswith(REFUSED) for name in settings)


class Tokens:
    def __init__(self, provider: Provider, poll: Poll) -> None:
        assert poll.store, "Whoever polls an account must be able to store its tokens."
        self._provider = provider
        self._store, self._clock, self._settings = poll.store, poll.clock, poll.settings

    async def get(self, service: Service, rejected: str | None = None) -> str:
        """A token that is still good. After a server has `rejected` one, another."""
        if token := self._usable(service, rejected):
            return token
        # A poll or a wait may be cancelled just when the provider has rotated the refresh token.
        return await asyncio.shield(self._refresh(service, rejected))

    def _usable(self, service: Service, rejected: str | None) -> str | None:
        expires_at, _, token = self._settings.get(ACCESS + service, "").partition(" ")
        is_good = token and datetime.fromisoformat(expires_at) > self._clock() + REFRESH_AHEAD
        return token if is_good and token != rejected else None

    async def _refresh(self, service: Service, rejected: str | None) -> str:
        async with self._store.locked() as self._settings:
            if token := self._usable(service, rejected):
                return token  # Another process was quicker.
            scopes, refresh_token = self._granted(service), self._settings["refresh_token"]
            try:
                grant = await oauth.refresh(self._provider, scopes, refresh_token)
            except GrantRefused:
                await self._note_refusal(service)
                raise SignedOut(service) from None
            except SourceError:
                if REFUSED + service in self._settings:
                    raise SignedOut(service) from None  # An outage changes nothing about that.
                raise
            self._settings = with_grant(self._settings, service, grant, self._clock())
            await self._store.save(self._settings)
            return grant.access_token

    def _granted(self, service: Service) -> list[str]:
        granted, wanted = self._settings.get("scopes", "").split(), self._provider.scopes[service]
        if wanted.read not in granted:
            raise SourceError(
                N_("It was not allowed at the sign-in: sign in again, and tick its box.")
            )
        return [scope for scope in dict.fromkeys(wanted) if scope in granted]

    async def _note_refusal(self, service: Service) -> None:
        """The refresh token is kept and tried again, since a tenant's block may be lifted."""
        if REFUSED + service not in self._settings:
            is_first = not is_signed_out(self._settings)
            self._settings = {**self._settings, REFUSED + service: "yes", ACCESS + service: ""}
            await self._store.save(self._settings, ask_to_sign_in=is_first)
