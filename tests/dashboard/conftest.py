"""`ada`, `ben` and `owner` are cookie jars on the routes. `page` is a tab of a real browser."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
from functools import cache

import pytest
import uvicorn
from playwright.async_api import async_playwright, expect

from bot.chat import codes
from bot.service.web import api
from bot.service.web.server import listen_on
from storage.stores import users
from tests.dashboard.browsing import DESKTOP, sign_in
from tests.dashboard.support import OWNER, signed_in
from tests.rig import ADA, BEN
from tests.sources.website import Site
from tests.support import missing

CHROMIUM_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--no-first-run",
    "--remote-debugging-port=0",
    "--disable-dev-shm-usage",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_MS = 20_000


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    """The address of one browser for all tests. It is a process apart, as each has its own loop."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        missing("Chromium is not installed")
    command = [program, *CHROMIUM_FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        address = next(
            found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line))
        )
        process.stderr.close()
        yield address
        os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
async def browser(chromium):
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(chromium)
        yield browser
        await browser.close()


@pytest.fixture
async def served(rig):
    """The address at which the rig's app is served, also after a restart."""
    routes_of = cache(lambda app: api.build(app, dict))

    async def current(scope, receive, send):
        await routes_of(rig.app)(scope, receive, send)

    listener = listen_on("127.0.0.1", 0)
    server = uvicorn.Server(uvicorn.Config(current, log_config=None, ws="none", lifespan="off"))
    serving = asyncio.create_task(server.serve([listener]))
    yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    server.should_exit = True
    await serving


@pytest.fixture
async def tab(served, browser):
    """Not signed in. It takes addresses such as "/dashboard/tasks"."""
    tab = await browser.new_page(base_url=served, viewport=DESKTOP, java_script_enabled=False)
    tab.set_default_timeout(PATIENCE_MS)
    return tab


@pytest.fixture
async def page(rig, tab):
    """Ada's first page."""
    await sign_in(tab, rig, ADA)
    return tab


@pytest.fixture
async def ada(rig):
    return await signed_in(rig, ADA)


@pytest.fixture
async def ben(rig):
    return await signed_in(rig, BEN)


@pytest.fixture
async def owner(rig):
    await rig.say(await rig.db.write_global(lambda tx: codes.issue(tx, users.owner(tx))), OWNER)
    return await signed_in(rig, OWNER)


@pytest.fixture
async def site():
    async with Site() as site:
        site.body = "<p>Bread costs 3.</p>"
        yield site
