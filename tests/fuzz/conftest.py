import sys

import pytest
from aiohttp import web

from tests.e2e.process import TIDINGS, Installation
from tests.fuzz.support import CPU_SECONDS, MEMORY
from tests.net.site import Site


@pytest.fixture
async def capped(tmp_path, migrated_url):
    """The real command, with its memory and CPU time capped."""
    if sys.platform != "linux":
        pytest.skip("Only Linux enforces RLIMIT_DATA")
    script = tmp_path / "capped"
    limits = f"ulimit -d {MEMORY // 1024} && ulimit -t {CPU_SECONDS}"
    script.write_text(f'#!/bin/sh\n{limits} && exec "{TIDINGS}" "$@"\n')
    script.chmod(0o700)
    installation = Installation(tmp_path, migrated_url, str(script))
    # These reserve memory for each core, which counts though it is never used.
    installation.env |= {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    yield installation
    await installation.close()


@pytest.fixture
async def endless():
    """The URL of a page that never ends."""

    async def page(request):
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        while True:
            await response.write(b"word " * 20_000)

    async with Site() as site:
        site.pages["/endless"] = page
        yield f"{site.url}/endless"
