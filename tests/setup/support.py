"""The command line inside the test's process, which saves a start of seconds for each command."""

import asyncio
import json
import logging
import os
from unittest import mock

import pytest
from aiohttp import web
from typer.testing import CliRunner

from bot.cli.main import app
from bot.service import logs
from tests.fakes.model import FakeModel


class FakeOllama(FakeModel):
    def __init__(self):
        super().__init__()
        self.installed = ["fake-model:latest", "nomic-embed-text:latest"]
        self.library = ["tiny:1b"]

    def routes(self):
        pulling = [web.get("/api/tags", self._tags), web.post("/api/pull", self._pull)]
        return [*super().routes(), *pulling]

    async def _tags(self, _):
        return web.json_response({"models": [{"name": name} for name in self.installed]})

    async def _pull(self, request):
        name, layer = (await request.json())["model"], {"digest": "sha256:1", "total": 3_000_000}
        events = [{"error": "pull model manifest: file does not exist"}]
        if name in self.library:
            self.installed.append(name)
            events = [layer, layer | {"completed": 3_000_000}, {"status": "success"}]
        lines = map(json.dumps, [{"status": "pulling manifest"}, *events])
        return web.Response(text="\n".join(lines) + "\n", content_type="application/x-ndjson")


class Cli:
    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.env = {
            "HOME": str(folder),
            "TIDINGS_HOME": str(self.home),
            "TIDINGS_EMBEDDINGS": "off",
            "TIDINGS_HTTP": "off",
        }

    async def __call__(self, *arguments, stdin="", expect=0, env=None):
        """Gives both streams. It runs in a thread, so that the fakes can answer."""
        with mock.patch.dict(os.environ, self.env | (env or {}), clear=True):
            result = await asyncio.to_thread(
                CliRunner().invoke, app, list(map(str, arguments)), stdin, catch_exceptions=False
            )
        assert result.exit_code == expect, result.output
        self.stdout = result.stdout
        return result.output

    async def json(self, *arguments, **options):
        await self(*arguments, "--json", **options)
        return json.loads(self.stdout)


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Each command sets up logging for its whole process.
    monkeypatch.setattr(logging.root, "handlers", [])
    levels = {name: logging.getLogger(name).level for name in ("", *logs.OUR_PACKAGES)}
    yield Cli(tmp_path)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
