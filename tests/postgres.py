"""A real PostgreSQL on a free loopback port, and the choice of tests that also run on it.

`pytest --postgresql` uses it instead of SQLite wherever a test can run on either.
"""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from storage.database import Database
from tests.support import FakeClock, missing

ON_BOTH = (
    "tests/storage/",
    "tests/actions/test_filing.py::test_of_two_mails_with_one_id",
    "tests/actions/test_safety.py::test_after_a_crash",
    "tests/actions/test_safety.py::test_erasing_a_source",
    "tests/actions/test_safety.py::test_taps_on_two_channels",
    "tests/actions/test_safety.py::test_the_day_s_cap",
    "tests/actions/test_sending.py::test_a_reply_threads",
    "tests/conversation/test_turns.py",
    "tests/dashboard/test_forms.py::test_a_form_that_two_workers",
    "tests/delivery/test_sender.py",
    "tests/heartbeat/test_alerts.py",
    "tests/mail/test_answered.py::test_what_was_answered_before",
    "tests/mail/test_identity.py::test_a_mail_that_reuses_an_id",
    "tests/mail/test_threads.py::test_threads_by_state",
    "tests/memory/test_ingest.py",
    "tests/sources/test_polling.py",
)
OPEN_SQLITE_FILES = (
    "test_a_kill_at_each_stage_leaves_every_message_answered",
    "test_a_misconfigured_channel_stops_no_other_and_shows_everywhere",
    "test_a_message_that_the_database_rejects_does_not_block_its_channel",
    "test_actions_cursor_and_outbox_commit_together",
    "test_forget_erases_the_record_and_withdraws_a_preview",
    "test_no_byte_of_it_stays_on_disk",
    "test_stdio_serves_one_user_and_sees_other_processes_write",
    "test_while_the_database_is_out_nothing_is_acknowledged",
)
"""These look into SQLite's files, or at its file locks."""


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="use PostgreSQL instead of SQLite")


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    if "database_url" not in metafunc.fixturenames or test.name.startswith(OPEN_SQLITE_FILES):
        return
    if any("database_url" in mark.args[0] for mark in test.iter_markers("parametrize")):
        return
    if metafunc.config.getoption("postgresql"):
        metafunc.parametrize("database_url", ["postgresql"], indirect=True)
    elif test.nodeid.startswith(ON_BOTH):
        metafunc.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


only_postgresql = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
only_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
on_both = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


class Postgres:
    """`stop` then `start` is an outage, on the same port and with the same data."""

    password = "p%40ss-of-the-database"

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self.port = _quiet_port()
        # It refuses to run as root.
        self._as_user = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self._as_user:
            shutil.chown(folder, "nobody")
        (folder / "password").write_text("superuser")
        (folder / "password").chmod(0o644)
        login = "--username=postgres", f"--pwfile={folder}/password", "--auth=password"
        command = [programs / "initdb", folder / "data", "--no-sync", "-E", "UTF8", "--locale=C"]
        subprocess.run([*command, *login], check=True, stdout=subprocess.DEVNULL, **self._as_user)

    def start(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        settings += [f"port={self.port}", "shared_buffers=32MB", "timezone=Asia/Tokyo"]
        command = [self._programs / "postgres", "-D", self._folder / "data"]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                command + [f"--{setting}" for setting in settings], stderr=log, **self._as_user
            )
        while True:
            assert self._process.poll() is None, (self._folder / "log").read_text()
            try:
                return self.run("SELECT 1")
            except psycopg.OperationalError:
                time.sleep(0.02)

    def stop(self):
        """As in a crash: without a checkpoint, so that the next start has to recover."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def run(self, statement, database="postgres"):
        """As the superuser, which Tidings is not."""
        url = f"postgresql://postgres:superuser@127.0.0.1:{self.port}/{database}"
        with psycopg.connect(url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def dump(self, name, file):
        subprocess.run([self._programs / "pg_dump", "--file", file, self.url(name)], check=True)

    def url(self, name):
        return f"postgresql://tidings:{self.password}@127.0.0.1:{self.port}/{name}"

    @contextmanager
    def database(self, template="template0"):
        name = f"test_{uuid4().hex}"
        self.run(f"CREATE DATABASE {name} OWNER tidings TEMPLATE {template}")
        yield self.url(name)
        self.run(f"DROP DATABASE {name} WITH (FORCE)")

    def cut_off(self, url):
        """End every session of this database, as a restart would."""
        mine = f"pg_stat_activity WHERE datname = '{name_in(url)}'"
        self.run(f"SELECT pg_terminate_backend(pid, 60000) FROM {mine}")


def _quiet_port():
    """Below those that the system gives to clients, one of which could take it during a restart."""
    while True:
        port = 20_000 + uuid4().int % 10_000
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def name_in(url):
    return url.rpartition("/")[2]


@contextmanager
def new_server():
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not found:
        missing("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(Path(found).parent, Path(folder))
        server.start()
        try:
            server.run("CREATE ROLE tidings LOGIN PASSWORD 'p@ss-of-the-database'")
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    """Shared by many tests, so one that stops a server starts its own."""
    with new_server() as server:
        server.run("CREATE DATABASE migrated OWNER tidings")
        with closing(Database(server.url("migrated"), FakeClock())) as db:
            asyncio.run(db.migrate())
        yield server


@pytest.fixture
def postgres_url(postgres):
    with postgres.database(template="migrated") as url:
        yield url
