"""Reading a posted form, and making sure that one of our own pages sent it."""

import hmac
from collections.abc import Mapping

from starlette.formparsers import FormParser, MultiPartException
from starlette.requests import Request

from bot.service.web.requests import limited_stream
from bot.text.storable import storable

MOST_FIELDS = 20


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


def csrf_token(secret: str) -> str:
    """Made from a cookie that no other site can read, and giving nothing of it away."""
    return hmac.new(secret.encode(errors="replace"), b"csrf", "sha256").hexdigest()


def check_csrf(form: Mapping[str, str], secret: str) -> None:
    if not secret or not hmac.compare_digest(
        form.get("csrf", "").encode(), csrf_token(secret).encode()
    ):
        advice = "Open the page again, with cookies allowed."
        raise Refusal(403, f"That form is out of date, so nothing was changed. {advice}")
