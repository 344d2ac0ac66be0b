"""Reading a posted form, and making sure that one of our own pages sent it."""

import hmac
import json
import re
from collections.abc import Mapping

from starlette.formparsers import FormParser, MultiPartException
from starlette.requests import Request

from bot.service.web.requests import limited_stream
from bot.text.storable import storable

MOST_FIELDS = 50
SECRET_NAME = re.compile("password|secret|token|ticket|csrf", re.IGNORECASE)
TICKED = "yes"


class Refusal(Exception):
    """Ends a request with a page that says why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


async def read_form(request: Request, largest: int) -> dict[str, str]:
    if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise Refusal(403, "That form came from another site, so nothing was changed.")
    too_large = Refusal(413, "That is more than this form takes, so nothing was changed.")
    body = limited_stream(request, largest, too_large)
    parser = FormParser(request.headers, body, max_fields=MOST_FIELDS, max_part_size=largest)
    try:
        return {name: storable(str(value)) for name, value in (await parser.parse()).items()}
    except MultiPartException:
        raise too_large from None


def derived(secret: str, purpose: str) -> bytes:
    """A value that only the holder of the secret can make, and that gives nothing of it away."""
    return hmac.digest(secret.encode(errors="replace"), purpose.encode(), "sha256")


def csrf_token(secret: str) -> str:
    """Made from a cookie that no other site can read."""
    return derived(secret, "csrf").hex()


def form_digest(secret: str, path: str, form: Mapping[str, str]) -> str:
    """The same only for the same words from the same showing of a page, which `once` names."""
    return derived(secret, json.dumps([path, form], sort_keys=True)).hex()


def typed_text(form: Mapping[str, str]) -> dict[str, str]:
    """What a person would have to type again. The form names its other fields in `untyped`."""
    untyped = {"once", "untyped", *form.get("untyped", "").split()}
    return {
        name: text
        for name, text in form.items()
        if text.strip() not in ("", TICKED) and name not in untyped and not SECRET_NAME.search(name)
    }


def check_csrf(form: Mapping[str, str], secret: str) -> None:
    if not secret or not hmac.compare_digest(
        form.get("csrf", "").encode(), csrf_token(secret).encode()
    ):
        advice = "Open the page again, with cookies allowed."
        raise Refusal(403, f"That form is out of date, so nothing was changed. {advice}")
