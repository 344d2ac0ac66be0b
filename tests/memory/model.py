"""Search's real models, kept between runs."""

import os
import subprocess
import sys
from functools import cache

from platformdirs import user_cache_path

from bot.memory.embeddings import DEFAULT_MODEL, RERANKER, Embedder, Reranker
from tests.support import missing

CACHE = user_cache_path("tidings-tests") / "models"
ENVIRONMENT = dict(os.environ)
"""From before the tests replace the trusted certificates."""

FETCH = """
import asyncio, pathlib, sys
from bot.memory import embeddings
model = getattr(embeddings, sys.argv[1])(sys.argv[2], pathlib.Path(sys.argv[3]))
asyncio.run(model.ready())
print(model.problem or "", end="")
"""


def real_embedder(name=DEFAULT_MODEL):
    return _real(Embedder, name)


def real_reranker():
    return _real(Reranker, RERANKER)


def _real(kind, name):
    if problem := _fetch(kind, name):
        missing(problem)
    return kind(name, CACHE)


@cache
def _fetch(kind, name):
    """In another process, since this one may only reach loopback."""
    command = [sys.executable, "-c", FETCH, kind.__name__, name, CACHE]
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, check=True
    ).stdout
