"""A real Ollama serving a real small model. `.ci/install-ollama` installs both."""

import os
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from bot.settings.models import ModelSpec
from tests.support import missing

MODELFILE = '''FROM {weights}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER temperature 0
PARAMETER num_thread 1
'''


@dataclass(frozen=True)
class Ollama:
    url: str
    model: str = "smollm2"

    def spec(self, provider="ollama"):
        """`compat` and `anthropic` reach the same model over Ollama's other two wires."""
        return ModelSpec(provider, self.model, self.url + ("/v1" if provider == "compat" else ""))

    def env(self, provider="ollama", prefix="TIDINGS_MODEL"):
        spec = self.spec(provider)
        return {prefix: str(spec), f"{prefix}_URL": spec.url}


@pytest.fixture(scope="session")
def ollama(tmp_path_factory):
    program, weights = shutil.which("ollama"), os.environ.get("TIDINGS_TEST_MODEL")
    if not program:
        missing("ollama is not on PATH; .ci/install-ollama installs it")
    if not weights or not Path(weights, "model.safetensors").exists():
        missing("TIDINGS_TEST_MODEL does not name the weights that .ci/install-ollama downloads")

    home, address = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{_free_port()}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "TMPDIR": str(home)}
    env |= {"OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    served, log = Ollama(f"http://{address}"), home / "serve.log"
    with log.open("w") as output:
        server = subprocess.Popen([program, "serve"], env=env, stdout=output, stderr=output)
    try:
        _wait_until_up(served.url, server, log)
        (home / "Modelfile").write_text(MODELFILE.format(weights=Path(weights).resolve()))
        created = subprocess.run(
            [program, "create", served.model], cwd=home, env=env, capture_output=True, text=True
        )
        assert created.returncode == 0, created.stderr
        yield served
    finally:
        server.terminate()
        server.wait()
        shutil.rmtree(home / ".ollama", ignore_errors=True)


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_until_up(url, server, log):
    while server.poll() is None:
        try:
            httpx.get(url, trust_env=False)
        except httpx.TransportError:
            time.sleep(0.1)
        else:
            return
    pytest.fail(f"ollama exited:\n{log.read_text()}")
