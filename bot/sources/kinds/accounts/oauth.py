"""The authorisation code flow with PKCE, and refreshing, as calls to Authlib."""

import asyncio
import base64
import json
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from bot.sources.contract import SourceError
from bot.sources.kinds.accounts.provider import Provider
from bot.text.i18n import N_

SECONDS = 30
LARGEST_ANSWER = 2**20
GRANT_ERRORS = ("invalid_grant", "interaction_required", "consent_required", "login_required")
CLIENT_ERRORS = ("invalid_client", "unauthorized_client", "deleted_client", "disabled_client")


class GrantRefused(SourceError):
    """The provider has answered, and will not honour this code or refresh token."""


@dataclass(frozen=True)
class Grant:
    access_token: str = field(repr=False)
    lasts: timedelta
    refresh_token: str = field(repr=False)
    scopes: list[str]
    claims: dict[str, Any] = field(repr=False)
    """Who has signed in."""


def authorization_url(
    provider: Provider, scopes: Sequence[str], redirect_uri: str, state: str, verifier: str
) -> str:
    from authlib.oauth2.client import OAuth2Client

    client: Any = OAuth2Client(
        None,
        provider.client.id,
        scope=[*provider.identity_scopes, *scopes],
        redirect_uri=redirect_uri,
        code_challenge_method="S256",
    )
    extra = provider.sign_in_parameters
    return str(client.create_authorization_url(provider.authorize_url, state, verifier, **extra)[0])


async def redeem(
    provider: Provider, scopes: Sequence[str], redirect_uri: str, code: str, verifier: str
) -> Grant:
    given = {"code": code, "code_verifier": verifier, "redirect_uri": redirect_uri}
    given |= _scope(provider, scopes)
    return await _ask(provider, lambda client: client.fetch_token(provider.token_url, **given))


async def refresh(provider: Provider, scopes: Sequence[str], refresh_token: str) -> Grant:
    given = {"refresh_token": refresh_token} | _scope(provider, scopes)
    return await _ask(provider, lambda client: client.refresh_token(provider.token_url, **given))


def error_code(*texts: object) -> str:
    """What a person can search for. The rest of a provider's words may quote a secret."""
    found = re.search(r"AADSTS\d{4,8}|^[a-z_]{1,40}$", "\n".join(map(str, texts)), re.MULTILINE)
    return found[0] if found else "no reason given"


def _scope(provider: Provider, scopes: Sequence[str]) -> dict[str, str]:
    named = " ".join([*provider.identity_scopes, *scopes])
    return {"scope": named} if provider.token_for_each_service else {}


async def _ask(provider: Provider, request: Callable[[Any], Awaitable[Any]]) -> Grant:
    import httpx2
    from authlib.integrations.base_client import OAuthError
    from authlib.integrations.httpx_client import AsyncOAuth2Client

    from bot.agent.models.bounds import bounded
    from bot.agent.models.wire import Overrun

    provider.check_configured()
    client_id, secret = provider.client.id, provider.client.secret
    method = "client_secret_post" if secret else "none"
    tls = await asyncio.to_thread(httpx2.create_ssl_context)
    client = AsyncOAuth2Client(
        client_id, secret, method, verify=tls, timeout=None, event_hooks=bounded(LARGEST_ANSWER)
    )
    try:
        async with client, asyncio.timeout(SECONDS):
            return _grant(await request(client))
    except OAuthError as error:
        raise _refusal(provider, str(error.error), error.description) from None
    except (httpx2.HTTPError, Overrun, TimeoutError, ValueError, LookupError):
        raise SourceError(
            N_(
                "{provider}'s sign-in service is not answering properly: if this lasts, check the "
                "network.",
                provider=provider.title,
            )
        ) from None


def _refusal(provider: Provider, error: str, description: object) -> SourceError:
    code = error_code(description, error)
    if error in GRANT_ERRORS:
        return GrantRefused(f"{provider.title} did not accept the sign-in ({code}): start again.")
    if error in CLIENT_ERRORS:
        return SourceError(
            N_(
                "{provider} refuses the OAuth client ({code}): check {settings}. After a change "
                "of client, sign in again.",
                provider=provider.title,
                code=code,
                settings=" and ".join(provider.client_settings),
            )
        )
    return SourceError(
        N_(
            "{provider} gave no token ({code}): if this lasts, sign in again.",
            provider=provider.title,
            code=code,
        )
    )


def _grant(token: dict[str, Any]) -> Grant:
    # An ID token that comes straight from the token endpoint needs no check of its signature
    # (OpenID Connect Core, 3.1.3.7).
    payload = token["id_token"].split(".")[1] if token.get("id_token") else None
    return Grant(
        access_token=token["access_token"],
        lasts=timedelta(seconds=int(token.get("expires_in") or 3600)),
        refresh_token=token.get("refresh_token") or "",
        scopes=(token.get("scope") or "").split(),
        claims=json.loads(base64.urlsafe_b64decode(payload + "==")) if payload else {},
    )
