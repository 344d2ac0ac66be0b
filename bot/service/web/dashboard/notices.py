"""What a form did, on its way to the page that says so.

A notice may hold a new token, so it is stored encrypted, with a key made from the session's cookie.
"""

from base64 import urlsafe_b64encode

from pydantic import BaseModel

from bot.service.web.dashboard.forms import derived
from channels.messages import Button


class Notice(BaseModel):
    path: str
    """Of the page that shows it."""

    text: str
    buttons: list[Button] = []
    secret: str = ""
    is_bad: bool = False


def seal(notice: Notice, session_secret: str) -> str:
    from cryptography.fernet import Fernet

    return Fernet(_key(session_secret)).encrypt(notice.model_dump_json().encode()).decode()


def unseal(sealed: str, session_secret: str) -> Notice | None:
    """None for one that an earlier release stored."""
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return Notice.model_validate_json(Fernet(_key(session_secret)).decrypt(sealed.encode()))
    except InvalidToken:
        return None


def _key(session_secret: str) -> bytes:
    return urlsafe_b64encode(derived(session_secret, "notice"))
