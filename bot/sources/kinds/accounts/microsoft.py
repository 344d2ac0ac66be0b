"""Microsoft, for Outlook.com and Microsoft 365: how to sign in, and where the mail is."""

from typing import ClassVar

from bot.sources.kinds.accounts.api import Api
from bot.sources.kinds.accounts.graph_calendars import GRAPH, GraphCalendars
from bot.sources.kinds.accounts.provider import Provider, Scopes
from bot.text.i18n import N_

OUTLOOK = "https://outlook.office.com"


class Microsoft(Provider):
    name = "microsoft"
    title = "Microsoft"
    client_settings: ClassVar = {"MICROSOFT_CLIENT_ID": "Its Application (client) ID"}
    client_steps = (
        "At https://entra.microsoft.com, open App registrations and press New registration.",
        "Choose accounts in any organisation and personal Microsoft accounts.",
        "Give it the redirect URI http://localhost, as a Public client/native (mobile & desktop).",
    )
    scopes: ClassVar = {
        "mail": Scopes(f"{OUTLOOK}/IMAP.AccessAsUser.All", f"{OUTLOOK}/SMTP.Send"),
        "calendar": Scopes(f"{GRAPH}/Calendars.Read", f"{GRAPH}/Calendars.ReadWrite"),
    }
    identity_scopes = ("openid", "email", "profile", "offline_access")
    sign_in_parameters: ClassVar = {"prompt": "select_account"}
    redirect_host = "localhost"
    token_for_each_service = True
    imap = "outlook.office365.com:993"
    smtp = "smtp-mail.outlook.com:587"
    imap_advice = N_("switch IMAP on in Outlook's settings, or ask the account's administrator to")

    @property
    def authorize_url(self) -> str:
        return f"{self._authority}/authorize"

    @property
    def token_url(self) -> str:
        return f"{self._authority}/token"

    @property
    def api_url(self) -> str:
        return self.client.api_url or GRAPH

    def calendars(self, api: Api) -> GraphCalendars:
        return GraphCalendars(api)

    @property
    def _authority(self) -> str:
        origin = self.client.login_url or "https://login.microsoftonline.com"
        return f"{origin}/{self.client.tenant}/oauth2/v2.0"
