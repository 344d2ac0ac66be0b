"""A real Dovecot and a real Radicale, each on a free loopback port with its own scratch folder.

Import the fixtures that a test module needs: `from tests.servers import dovecot  # noqa: F401`.
"""

import grp
import imaplib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.utils import make_msgid
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

import httpx
import pytest

from tests.support import missing

DOVECOT_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
first_valid_gid = 0
disable_plaintext_auth = no
auth_failure_delay = 0
ssl = yes
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
mail_location = maildir:~/Maildir
mail_fsync = never
{extra}
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%n
}}
namespace inbox {{
  inbox = yes
  mailbox Sent {{
    auto = create
    special_use = \\Sent
  }}
  mailbox Archive {{
    auto = create
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


class Server:
    """`stop` then `start` is an outage, on the same port and with the same data."""

    _process = None

    def command(self):
        raise NotImplementedError

    def start(self):
        with (self.folder / "output").open("w") as output:
            self._process = subprocess.Popen(
                self.command(), stdout=output, stderr=output, start_new_session=True
            )
        deadline = time.monotonic() + 60
        while not self._is_listening():
            alive = self._process.poll() is None and time.monotonic() < deadline
            assert alive, (self.folder / "output").read_text()
            time.sleep(0.01)

    def stop(self):
        if self._process:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # Its children hold the connections.
            self._process.wait()
            self._process = None
            while self._is_listening():
                time.sleep(0.01)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class Dovecot(Server):
    username = "ada@example.org"
    password = "app-password"

    def __init__(self, program, folder):
        self._program = program
        self.folder = folder
        self.port, self.tls_port = free_ports(2)
        self.extra_config = ""
        self.certificate = _write_certificate(folder)
        # Dovecot refuses to serve mail as root.
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        folder.chmod(0o755)
        (folder / "mail").mkdir()
        os.chown(folder / "mail", self._user.pw_uid, self._user.pw_gid)

    @property
    def settings(self):
        """Those of an `imap` source for this account."""
        login = {"username": self.username, "password": self.password}
        return {"address": f"127.0.0.1:{self.port}", "security": "plain", **login}

    def command(self):
        config = self.folder / "dovecot.conf"
        config.write_text(
            DOVECOT_CONFIG.format(
                folder=self.folder,
                user=self._user.pw_name,
                group=grp.getgrgid(self._user.pw_gid).gr_name,
                password=self.password,
                port=self.port,
                tls_port=self.tls_port,
                extra=self.extra_config,
            )
        )
        for stale in (*self.folder.glob("run/master.pid"), *self.folder.glob("state/*.lock")):
            stale.unlink()
        return [self._program, "-F", "-c", config]

    @contextmanager
    def client(self):
        with imaplib.IMAP4("127.0.0.1", self.port, timeout=60) as client:
            client.login(self.username, self.password)
            yield client

    def deliver(
        self, subject="", text="", *, folder="INBOX", at=None, raw=None, flags=None, **headers
    ):
        """Gives the Message-ID. Headers go by name: `sender`, `to`, `in_reply_to` and so on."""
        message = mail(subject, text, at=at, **headers)
        with self.client() as client:
            status, _ = client.append(f'"{folder}"', flags, at, raw or message.as_bytes())
        assert status == "OK"
        return message["Message-ID"].strip("<>")

    def create(self, *folders):
        with self.client() as client:
            assert all(client.create(f'"{folder}"')[0] == "OK" for folder in folders)

    def change(self, subject, *command, folder="INBOX"):
        """As a mail app does, with a command such as `"STORE", "+FLAGS", "\\Seen"`."""
        with self.client() as client:
            client.select(f'"{folder}"')
            [uid] = client.uid("SEARCH", "SUBJECT", f'"{subject}"')[1][0].split()
            assert client.uid(command[0], uid, *command[1:])[0] == "OK"

    def renumber(self):
        """Lose the index, as a restored server does: a new UIDVALIDITY, and new UIDs."""
        self.stop()
        maildir = next(self.folder.glob("mail/*/Maildir"))
        for index in [*maildir.glob("dovecot.*"), maildir / "dovecot-uidlist"]:
            index.unlink()
        self.start()


def mail(subject, text, *, at=None, sender="Grace <grace@example.com>", **headers):
    message = EmailMessage()
    usual = {"to": Dovecot.username, "message_id": make_msgid(domain="example.com")}
    for name, value in {"from": sender, "subject": subject, **usual, **headers}.items():
        message[name.replace("_", "-")] = value
    if at:
        message["Date"] = at
    message.set_content(text)
    return message


class Radicale(Server):
    username = "ada"
    password = "app-password"

    def __init__(self, folder):
        self.folder = folder
        [self.port] = free_ports(1)
        self.url = f"http://127.0.0.1:{self.port}/"
        (folder / "users").write_text(f"{self.username}:{self.password}\n")

    @property
    def settings(self):
        """Those of a `caldav` source for this account."""
        login = {"username": self.username, "password": self.password}
        return {"address": self.url, "security": "plain", **login}

    def command(self):
        return [
            *(sys.executable, "-m", "radicale", "--config", ""),
            *("--server-hosts", f"127.0.0.1:{self.port}"),
            *("--storage-filesystem-folder", self.folder / "collections"),
            *("--auth-type", "htpasswd", "--auth-htpasswd-encryption", "plain"),
            *("--auth-htpasswd-filename", self.folder / "users", "--auth-delay", "0"),
        ]

    def make_calendar(self, calendar):
        self._request("MKCALENDAR", f"{calendar}/")

    def put(self, calendar, name, ics):
        self._request("PUT", f"{calendar}/{name}.ics", ics)

    def get(self, calendar, name):
        return self._request("GET", f"{calendar}/{name}.ics").text

    def delete(self, calendar, name):
        self._request("DELETE", f"{calendar}/{name}.ics")

    def _request(self, method, path, body=None):
        url, login = f"{self.url}{self.username}/{path}", (self.username, self.password)
        response = httpx.request(method, url, content=body, auth=login, trust_env=False, timeout=60)
        return response.raise_for_status()


def _write_certificate(folder):
    """Self-signed, for 127.0.0.1. Gives its PEM."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    day, loopback = timedelta(days=1), x509.IPAddress(ip_address("127.0.0.1"))
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    (folder / "certificate.pem").write_bytes(certificate)
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "key.pem").write_bytes(private)
    return certificate.decode()


@contextmanager
def _running(server):
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def dovecot():
    program = shutil.which("dovecot") or shutil.which("dovecot", path="/usr/sbin:/usr/local/sbin")
    if not program:
        missing("Dovecot is not installed: apt-get install dovecot-imapd")
    # Not pytest's folder, which is closed to other users and too long a path for a socket.
    with (
        tempfile.TemporaryDirectory() as folder,
        _running(Dovecot(program, Path(folder))) as server,
    ):
        yield server


@pytest.fixture
def radicale(tmp_path_factory):
    if not find_spec("radicale"):
        missing("Radicale is not installed: pip install radicale")
    with _running(Radicale(tmp_path_factory.mktemp("radicale"))) as server:
        yield server
