"""Finding an Ollama, listing its models, and pulling one."""

import json
from collections.abc import Mapping

import httpx

from bot.agent.models.ollama import DEFAULT_URL
from bot.agent.models.wire import is_remote
from bot.cli.setup.asking import Rejected
from bot.text.markdown import reveal, shorten


def usual_url(environment: Mapping[str, str]) -> str:
    """OLLAMA_HOST, read as Ollama's own command reads it."""
    host = environment.get("OLLAMA_HOST", DEFAULT_URL).rstrip("/").replace("0.0.0.0", "127.0.0.1")
    if "://" in host:
        return host
    host = f"127.0.0.1{host}" if host.startswith(":") else host
    return f"http://{host}" if host.rpartition(":")[2].isdecimal() else f"http://{host}:11434"


def models_at(url: str, key: str | None) -> list[str] | None:
    """Those that can chat. None if no Ollama answers there."""
    try:
        with _client(url, key, 3) as http:
            listed = http.get("/api/tags").raise_for_status().json()["models"] or []
        names = [m["name"] for m in listed if "completion" in m.get("capabilities", ["completion"])]
        return [name.removesuffix(":latest") for name in names if "embed" not in name]
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, LookupError, TypeError):
        return None


def pull(url: str, key: str | None, name: str) -> None:
    """Ollama keeps what it has downloaded, so a pull that is stopped goes on from there."""
    from rich import progress

    columns = progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn()
    layers: dict[str, tuple[int, int]] = {}
    try:
        with (
            progress.Progress(progress.TextColumn("Pulling"), *columns) as bar,
            _client(url, key, 600) as http,
            http.stream("POST", "/api/pull", json={"model": name}) as answer,
        ):
            task = bar.add_task("", total=None)
            for event in map(json.loads, filter(None, answer.iter_lines())):
                if error := event.get("error"):
                    raise Rejected(f"Ollama cannot pull {name}: {reveal(shorten(str(error), 200))}")
                if event.get("status") == "success":
                    return
                if event.get("total"):
                    layers[event.get("digest")] = event.get("completed", 0), event["total"]
                    done, total = map(sum, zip(*layers.values(), strict=True))
                    bar.update(task, completed=done, total=total)
    except (httpx.HTTPError, ValueError):
        pass
    raise Rejected(f"The download of {name} broke off. Try again: it goes on from where it was.")


def _client(url: str, key: str | None, seconds: float) -> httpx.Client:
    return httpx.Client(
        base_url=url.rstrip("/").removesuffix("/v1"),
        headers={"Authorization": f"Bearer {key}"} if key else None,
        timeout=seconds,
        trust_env=is_remote(url),
    )
