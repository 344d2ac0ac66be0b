import asyncio
import gc
import ipaddress
import shutil
import signal
import socket
from pathlib import Path

import certifi
import pytest

from channels.drafts import Drafts
from storage.database import Database
from tests.e2e.process import Installation
from tests.fakes.model import FakeModel
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram
from tests.postgres import postgres, postgres_url, pytest_addoption, pytest_generate_tests  # noqa: F401
from tests.rig import Rig
from tests.support import FakeClock

SLOW = (
    "tests/chaos/test_run.py::test_a_short_fault_run",
    "tests/conversation/test_properties.py::test_a_long_life",
    "tests/e2e/test_chat.py::test_real_speech",
    "tests/e2e/test_clock.py::test_health",
    "tests/e2e/test_crashes.py::test_a_platform_outage",
    "tests/e2e/test_workers_in_trouble.py",
    "tests/e2e/test_workers.py::test_a_standby",
    "tests/fuzz/",
    "tests/media/test_speech.py::test_whisper",
)
"""Left to `make test SLOW=1`, with every test that needs Ollama."""


def pytest_configure():
    # A shell starts a background job with Ctrl-C ignored, and our children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(SLOW) or "ollama" in item.fixturenames:
            item.add_marker("slow")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk every module and every test.
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def one_trusted_certificate(tmp_path_factory):
    """Loading them all for each HTTP client would take a sixth of a typical test's time."""
    bundle = tmp_path_factory.mktemp("tls") / "bundle.pem"
    bundle.write_text(certifi.contents().strip().rpartition("\n\n")[2])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(bundle))
        yield


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A test that forgets to point a client at a fake fails instead of reaching out."""
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *args, **kwargs):
        name = host.decode() if isinstance(host, bytes) else host
        if name not in (None, "localhost") and not _is_loopback(name):
            raise socket.gaierror(f"tests may only reach loopback, not {name}")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def database_url(request, tmp_path):
    """SQLite's, and for the tests that tests/postgres.py chooses, PostgreSQL's as well."""
    if getattr(request, "param", "sqlite") == "postgresql":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path}/tidings.db"


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "tidings.db"
    database = Database(f"sqlite:///{path}", FakeClock())
    asyncio.run(database.migrate())
    database.close()
    return path


@pytest.fixture
def migrated_url(database_url, migrated_file):
    """A copy, since migrating would take longer than most tests."""
    if database_url.startswith("sqlite"):
        path = Path(database_url.removeprefix("sqlite:///"))
        if not path.exists():
            shutil.copy(migrated_file, path)
    return database_url


@pytest.fixture
async def db(migrated_url, clock):
    database = Database(migrated_url, clock)
    await database.migrate()
    yield database
    database.close()


@pytest.fixture
async def model():
    async with FakeModel() as fake:
        yield fake


@pytest.fixture
async def telegram():
    async with FakeTelegram() as fake:
        yield fake


@pytest.fixture
async def slack():
    async with FakeSlack() as fake:
        yield fake


@pytest.fixture
async def rig(tmp_path, migrated_url, clock, model, telegram, slack):
    started = await Rig(tmp_path, migrated_url, clock, model, telegram, slack).start()
    yield started
    await started.stop()


@pytest.fixture
async def tidings(tmp_path, migrated_url):
    installation = Installation(tmp_path, migrated_url)
    yield installation
    await installation.close()


@pytest.fixture
def quick_drafts(monkeypatch):
    monkeypatch.setattr(Drafts, "FIRST_SECONDS", 0)
    monkeypatch.setattr(Drafts, "LOOK_SECONDS", 0.01)
