"""What counts as one site, and keeping a request to some sites."""

import re
from dataclasses import dataclass

import httpx

from bot.net.guard import Guard


class OtherSite(Exception):
    """A redirect led away from the sites that a request was kept to."""


def with_scheme(url: str) -> str:
    url = url.strip()
    return url if re.match(r"[\w+.-]+://", url) else f"https://{url}"


def site_of(url: str) -> str | None:
    """The host, and the port if it is unusual. A subdomain other than www is another site."""
    try:
        parsed = httpx.URL(with_scheme(url))
        host = parsed.raw_host.decode("ascii")
    except (httpx.InvalidURL, ValueError):
        return None
    is_web = parsed.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", host)
    return _site(host, parsed.port) if is_web else None


@dataclass(frozen=True)
class SiteGuard(Guard):
    sites: frozenset[str] = frozenset()

    async def check(self, host: str, port: int) -> list[str]:
        # Before the name is looked up, since the name itself could carry a message.
        if _site(host, port) not in self.sites:
            raise OtherSite
        return await super().check(host, port)


def _site(host: str, port: int | None) -> str:
    name = host.lower().removesuffix(".").removeprefix("www.")
    name = f"[{name}]" if ":" in name else name
    return name if port in (None, 80, 443) else f"{name}:{port}"
