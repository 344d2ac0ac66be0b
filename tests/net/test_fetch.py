import asyncio
import gzip
import ssl
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from bot.net.fetch import FetchError, fetch
from bot.net.guard import Guard
from tests.net.site import Site, StubResolver


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
async def site():
    async with Site() as site:
        yield site


@pytest.fixture
async def other():
    async with Site() as site:
        yield site


def get(url, **options):
    return fetch(url, **{"guard": None, "max_bytes": 1000, "seconds": 30} | options)


def listing(*hosts):
    return Guard(frozenset(hosts), StubResolver(["127.0.0.1"]))


async def test_follows_redirects_and_describes_the_answer(site):
    end = site.serve("/a/end", "hello", content_type='Text/HTML; charset="KOI8-R"', etag="1")
    fetched = await get(site.redirect("/a/start", "end"))
    assert (fetched.url, fetched.status, fetched.body) == (end, 200, b"hello")
    assert fetched.media_type == "text/html"
    assert fetched.headers["ETag"] == "1"


@pytest.mark.parametrize("status", [304, 404, 500])
async def test_any_status_is_returned(site, status):
    assert (await get(site.serve("/", status=status, content_encoding="gzip"))).status == status


async def test_loopback_is_refused_before_any_request(site):
    site.serve("/")
    for host in ("127.0.0.1", "site.test", "2130706433", "[::ffff:127.0.0.1]"):
        with pytest.raises(FetchError, match="not public"):
            await get(f"http://{host}:{site.port}/", guard=listing())
    assert not site.requests


async def test_every_redirect_is_checked(site, other):
    url = site.redirect("/", other.serve("/"))
    with pytest.raises(FetchError, match="not public"):
        await get(url, guard=listing(f"127.0.0.1:{site.port}"))
    assert site.requests and not other.requests


async def test_connects_to_the_address_that_was_checked(site):
    site.serve("/", "hello")
    resolver = StubResolver(["127.0.0.1"], [])
    url = f"http://site.test:{site.port}/"
    fetched = await get(url, guard=Guard(frozenset({"site.test"}), resolver))
    assert (fetched.url, fetched.body) == (url, b"hello")
    assert resolver.asked == ["site.test"]
    assert site.requests[0].host == f"site.test:{site.port}"


async def test_a_proxy_is_used_only_without_a_guard(site, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    url = site.serve("/", "direct")
    other.serve("/", "proxied")
    assert (await get(url, guard=listing("127.0.0.1"))).body == b"direct"
    assert (await get(url)).body == b"proxied"


async def test_credentials_stay_with_their_origin(site, other):
    site.redirect("/", f"{site.url}/next")
    site.redirect("/next", other.serve("/"))
    url = f"http://ann:secret@127.0.0.1:{site.port}/"
    await get(url, headers={"X-Key": "k", "Cookie": "c=1", "If-None-Match": "1"})
    private = {"Authorization", "X-Key", "Cookie"}
    assert all(name in request.headers for request in site.requests for name in private)
    assert not any(name in other.requests[0].headers for name in private)
    assert other.requests[0].headers["If-None-Match"] == "1"
    assert "secret" not in (await get(url + "missing")).url


async def test_size_limit(site):
    assert not (await get(site.serve("/fits", "x" * 1000))).truncated
    url = site.serve("/over", "x" * 1001)
    with pytest.raises(FetchError, match="larger than 1,000 bytes"):
        await get(url)
    fetched = await get(url, truncate=True)
    assert (fetched.body, fetched.truncated) == (b"x" * 1000, True)


async def test_compressed_bodies_are_inflated_only_up_to_the_limit(site):
    small = site.serve("/small", gzip.compress(b"hello"), content_encoding="gzip")
    assert (await get(small)).body == b"hello"
    huge = site.serve("/huge", gzip.compress(bytes(30_000_000)), content_encoding="gzip")
    tracemalloc.start()
    try:
        fetched = await get(huge, truncate=True)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert fetched.body == bytes(1000)
    assert peak < 5_000_000


async def test_the_time_limit_covers_a_body_that_drips(site):
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b"x")
            await asyncio.sleep(0.05)

    site.pages["/"] = drip
    with pytest.raises(FetchError, match=r"did not finish answering in 0\.4 s"):
        await get(site.url, seconds=0.4)


async def test_errors_name_the_cause_and_quote_nothing(site, other):
    await other.stop()
    cases = {
        "file:///secret": "Only http and https",
        "secret": "Only http and https",
        "http://127.0.0.1:secret/": "not valid",
        "http://127.0.0.1:99999/secret": "not valid",
        "http://xn--secret-/": "not valid",
        f"{other.url}/secret": "could not be reached",
        site.redirect("/file", "file:///secret"): "Only http and https",
        site.redirect("/odd", "http://127.0.0.1:secret/"): "broken|not valid",
        site.redirect("/secret", "/secret"): "more than 5 redirects",
        site.serve("/bad", "secret", content_encoding="gzip"): "decompressed",
        site.serve("/cut", gzip.compress(b"secret")[:-9], content_encoding="gzip"): "decompressed",
    }
    for url, cause in cases.items():
        with pytest.raises(FetchError, match=cause) as caught:
            await get(url, guard=listing("127.0.0.1"))
        assert "secret" not in str(caught.value)
    with pytest.raises(FetchError, match="could not be found"):
        await get("http://site.test/", guard=Guard(resolve=StubResolver([])))


def self_signed(name, path):
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


async def test_tls_is_verified_against_the_name_at_every_hop(site, tmp_path, monkeypatch):
    pem = self_signed("site.test", tmp_path / "site.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    await web.TCPSite(site._runner, "127.0.0.1", 0, ssl_context=tls).start()
    port = site._runner.addresses[1][1]
    site.serve("/", "hello")
    site.redirect("/away", f"https://other.test:{port}/")
    guard = listing("site.test", "other.test")
    assert (await get(f"https://site.test:{port}/", guard=guard)).body == b"hello"
    with pytest.raises(FetchError, match="certificate"):
        await get(f"https://site.test:{port}/away", guard=guard)
