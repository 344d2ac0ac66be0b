"""One request, with limits on its size, its time and where it may lead."""

import asyncio
import socket
import ssl
import zlib
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

import httpx

from bot.net.guard import NOT_PUBLIC, Guard, Refused
from bot.text.i18n import N_

MOST_REDIRECTS = 5
SECONDS_PER_ADDRESS = 5
OUR_HEADERS = {"user-agent": "Mozilla/5.0 (compatible; Tidings)", "accept-encoding": "gzip"}
HARMLESS_HEADERS = ("accept", "accept-language", "if-modified-since", "if-none-match", "user-agent")
"""Any other header could be a credential, and stays with the origin that it was meant for."""

CAUSES: tuple[tuple[type[Exception], str], ...] = (
    (Refused, NOT_PUBLIC),
    (socket.gaierror, N_("The host name could not be found.")),
    (ssl.SSLCertVerificationError, N_("The server's TLS certificate could not be verified.")),
    (httpx.ProxyError, N_("The proxy refused the request.")),
    (httpx.ConnectError, N_("The server could not be reached.")),
    (httpx.LocalProtocolError, "The request has a header that is not valid."),
    (httpx.HTTPError, N_("The server's answer was broken or cut short.")),
    (zlib.error, N_("The server's answer could not be decompressed.")),
    (httpx.InvalidURL, N_("The URL is not valid.")),
    (ValueError, N_("The URL is not valid.")),
)


class FetchError(Exception):
    """One sentence that quotes neither the URL, which may hold a secret, nor the server."""


@dataclass(frozen=True)
class Fetched:
    url: str
    """Where the redirects ended, without a user name or password."""

    status: int
    headers: Mapping[str, str]
    """Look-ups ignore case."""

    body: bytes
    truncated: bool = False

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()


async def fetch(
    url: str,
    *,
    guard: Guard | None,
    max_bytes: int,
    seconds: float,
    headers: Mapping[str, str] | None = None,
    truncate: bool = False,
) -> Fetched:
    """Any status is returned, not raised. `max_bytes` counts the body after decompression."""
    async with _explained(seconds):
        fetched = await _follow(httpx.URL(url.strip()), guard, headers or {}, max_bytes)
    return fetched if truncate else _whole(fetched)


async def exchange(
    method: str,
    url: str,
    headers: Mapping[str, str],
    body: bytes | None,
    *,
    guard: Guard | None,
    max_bytes: int,
    seconds: float,
) -> Fetched:
    """Any method, for a client that follows redirects by itself."""
    async with _explained(seconds):
        tls = await asyncio.to_thread(httpx.create_ssl_context)
        _check(httpx.URL(url))
        async with _open(method, httpx.URL(url), headers, body, guard, tls) as response:
            return _whole(await _fetched(httpx.URL(url), response, max_bytes))


@asynccontextmanager
async def _explained(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise FetchError(
            N_("The server did not finish answering in {seconds} s.", seconds=f"{seconds:g}")
        ) from None
    except tuple(kind for kind, _ in CAUSES) as error:
        raise FetchError(explanation(error, CAUSES)) from None


def too_large(most_bytes: int) -> FetchError:
    return FetchError(N_("The answer is larger than {most:,} bytes.", most=most_bytes))


def _whole(fetched: Fetched) -> Fetched:
    if fetched.truncated:
        raise too_large(len(fetched.body))
    return fetched


async def _follow(
    first: httpx.URL, guard: Guard | None, headers: Mapping[str, str], max_bytes: int
) -> Fetched:
    tls = await asyncio.to_thread(httpx.create_ssl_context)
    url = first
    for _ in range(MOST_REDIRECTS + 1):
        _check(url)
        trusted = _same_origin(first, url)
        sent = {k: v for k, v in headers.items() if trusted or k.lower() in HARMLESS_HEADERS}
        url = url.copy_with(userinfo=first.userinfo if trusted else b"")
        async with _open("GET", url, sent, None, guard, tls) as response:
            if not response.has_redirect_location:
                return await _fetched(url, response, max_bytes)
            url = url.copy_with(userinfo=b"").join(response.headers["location"])
    raise FetchError(N_("There were more than {most} redirects.", most=MOST_REDIRECTS))


def _check(url: httpx.URL) -> None:
    if url.scheme not in ("http", "https") or not url.host:
        raise FetchError("Only http and https URLs can be fetched.")
    if url.port is not None and not 0 < url.port < 2**16:
        raise httpx.InvalidURL("port")


async def _fetched(url: httpx.URL, response: httpx.Response, max_bytes: int) -> Fetched:
    body, where = await _read(response, max_bytes + 1), str(url.copy_with(userinfo=b""))
    over = len(body) > max_bytes
    return Fetched(where, response.status_code, response.headers, body[:max_bytes], over)


def _same_origin(first: httpx.URL, url: httpx.URL) -> bool:
    """An upgrade to https counts. httpx gives no port when it is the scheme's own."""
    same_place = (url.host, url.port) == (first.host, first.port)
    return same_place and url.scheme in (first.scheme, "https")


@asynccontextmanager
async def _open(
    method: str,
    url: httpx.URL,
    headers: Mapping[str, str],
    body: bytes | None,
    guard: Guard | None,
    tls: ssl.SSLContext,
) -> AsyncIterator[httpx.Response]:
    sent = OUR_HEADERS | {name.lower(): value for name, value in headers.items()}
    host = url.raw_host.decode()

    async def send_to(address: str, patience: float | None) -> httpx.Response:
        request = client.build_request(
            method,
            url.copy_with(host=address),
            content=body,
            headers=sent | {"host": url.netloc.decode()},
            timeout=httpx.Timeout(None, connect=patience),
            extensions={"sni_hostname": host.removesuffix(".")},
        )
        return await client.send(request, stream=True)

    async def send() -> httpx.Response:
        if guard is None:
            request = client.build_request(method, url, headers=sent, content=body)
            return await client.send(request, stream=True)
        *others, last = await guard.check(host, url.port or (443 if url.scheme == "https" else 80))
        for address in others:
            with suppress(httpx.ConnectError, httpx.ConnectTimeout):
                return await send_to(address, SECONDS_PER_ADDRESS)
        return await send_to(last, None)

    # A proxy would look the name up itself. A client kept for the next hop would reuse a
    # connection to the same address without verifying the certificate for the new name.
    client = httpx.AsyncClient(verify=tls, trust_env=guard is None, timeout=None)
    async with client, aclosing(await send()) as response:
        yield response


async def _read(response: httpx.Response, limit: int) -> bytes:
    """Inflates by itself, since httpx would inflate a whole chunk, however large it grows."""
    encoding = response.headers.get("content-encoding", "").lower()
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise zlib.error
    compressed = encoding in ("gzip", "x-gzip", "deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)  # Takes a gzip or a zlib header.
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += inflater.decompress(chunk, limit - len(body)) if compressed else chunk
        if len(body) >= limit or inflater.eof:
            return bytes(body)
    if compressed and response.num_bytes_downloaded:
        raise zlib.error
    return bytes(body)


def explanation(error: BaseException, causes: Iterable[tuple[type[Exception], str]]) -> str | None:
    """The first cause that fits. Libraries wrap the telling error, so the chain is searched."""
    chain = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    fitting = (cause for kind, cause in causes if any(isinstance(link, kind) for link in chain))
    return next(fitting, None)
