"""The real embedding model, kept between runs."""

import os
import subprocess
import sys
from functools import cache

from platformdirs import user_cache_path

from bot.memory.embeddings import DEFAULT_MODEL, Embedder
from tests.support import missing

CACHE = user_cache_path("tidings-tests") / "models"
ENVIRONMENT = dict(os.environ)
"""From before the tests replace the trusted certificates."""

FETCH = """
import asyncio, pathlib, sys
from bot.memory.embeddings import Embedder
embedder = Embedder(sys.argv[1], pathlib.Path(sys.argv[2]))
asyncio.run(embedder.ready())
print(embedder.problem or "", end="")
"""


def real_embedder():
    if problem := _fetch():
        missing(problem)
    return Embedder(DEFAULT_MODEL, CACHE)


@cache
def _fetch():
    """In another process, since this one may only reach loopback."""
    command = [sys.executable, "-c", FETCH, DEFAULT_MODEL, CACHE]
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, check=True
    ).stdout
