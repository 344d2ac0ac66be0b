"""Google: how to sign in, and where the mail is."""

import json
from contextlib import suppress
from typing import ClassVar

from bot.net.fetch import FetchError, fetch
from bot.sources.kinds.accounts.api import Api
from bot.sources.kinds.accounts.google_calendars import GoogleCalendars
from bot.sources.kinds.accounts.provider import Provider, Scopes
from bot.sources.readers.base import MB
from bot.text.i18n import N_

MAIL = "https://mail.google.com/"
"""Gmail's IMAP takes no narrower scope."""

CALENDAR = "https://www.googleapis.com/auth/calendar"


class Google(Provider):
    name = "google"
    title = "Google"
    client_settings: ClassVar = {
        "GOOGLE_CLIENT_ID": "Its client ID",
        "GOOGLE_CLIENT_SECRET": "Its client secret",
    }
    client_steps = (
        "At https://console.cloud.google.com, make a project and enable the Google Calendar API "
        "and the Gmail API.",
        "Under Google Auth Platform, fill in Branding. Under Audience, press Publish app: "
        "in Testing, every sign-in ends after seven days.",
        "Under Clients, create one of the type Desktop app.",
    )
    scopes: ClassVar = {
        "mail": Scopes(MAIL, MAIL),
        "calendar": Scopes(f"{CALENDAR}.readonly", f"{CALENDAR}.events"),
    }
    identity_scopes = ("openid", "email")
    # Without these, a second sign-in brings no refresh token.
    sign_in_parameters: ClassVar = {"access_type": "offline", "prompt": "select_account consent"}
    redirect_host = "127.0.0.1"
    token_for_each_service = False
    imap = "imap.gmail.com:993"
    smtp = "smtp.gmail.com:465"
    imap_advice = N_("have IMAP allowed for the account in Google Workspace's Gmail settings")

    @property
    def authorize_url(self) -> str:
        return f"{self.client.login_url or 'https://accounts.google.com'}/o/oauth2/v2/auth"

    @property
    def token_url(self) -> str:
        return f"{self.client.login_url or 'https://oauth2.googleapis.com'}/token"

    @property
    def api_url(self) -> str:
        return self.client.api_url or "https://www.googleapis.com"

    @property
    def is_configured(self) -> bool:
        return bool(self.client.id and self.client.secret)

    def calendars(self, api: Api) -> GoogleCalendars:
        return GoogleCalendars(api)

    async def aliases(self, mail_token: str) -> list[str]:
        """None if the owner has not enabled the Gmail API, which nothing else needs."""
        origin = self.client.api_url or "https://gmail.googleapis.com"
        url = f"{origin}/gmail/v1/users/me/settings/sendAs"
        headers = {"authorization": f"Bearer {mail_token}"}
        with suppress(FetchError, ValueError, KeyError):
            answer = await fetch(url, guard=None, max_bytes=MB, seconds=15, headers=headers)
            listed = json.loads(answer.body)["sendAs"]
            return [it["sendAsEmail"] for it in listed if it.get("verificationStatus") != "pending"]
        return []
