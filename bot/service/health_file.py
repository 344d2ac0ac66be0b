"""The health of the service's channels, put up where a `tidings chat` beside it can read it."""

import json
from collections.abc import Mapping
from pathlib import Path

from channels.protocol import Health


class HealthFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def write(self, health: Mapping[str, Health]) -> None:
        if health != self.read():
            draft = self._path.with_suffix(".new")
            draft.write_text(json.dumps(dict(health), default=vars))
            draft.replace(self._path)

    def read(self) -> dict[str, Health]:
        try:
            found = json.loads(self._path.read_text())
        except (FileNotFoundError, ValueError):
            return {}
        return {name: Health(**health) for name, health in found.items()}
