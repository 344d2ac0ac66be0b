"""Where the settings come from, and as much of them as can be read when some are broken."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from platformdirs import user_data_path

from bot.cli.setup.env_file import EnvFile
from bot.settings import Settings, SettingsError, load


class Places:
    def __init__(self, environment: Mapping[str, str], folder: Path) -> None:
        self.environment = {
            name: text.strip() for name, text in environment.items() if text.strip()
        }
        self._folder = folder
        self._local = EnvFile(folder / ".env")
        named = (self._local.values() | self.environment).get("TIDINGS_HOME")
        try:
            self.home = folder / Path(named or user_data_path("tidings")).expanduser()
        except RuntimeError:
            raise SettingsError(
                "TIDINGS_HOME starts with ~ and a name that is no user's."
            ) from None
        self.file = EnvFile(self.home / ".env")
        same = self._local.path.resolve() == self.file.path.resolve()
        self.files = [self.file] if same else [self._local, self.file]

    def values(self) -> dict[str, str]:
        return self.file.values() | self.overrides()

    def overrides(self) -> dict[str, str]:
        """All that wins over the data folder's file."""
        return (self._local.values() if self._local in self.files else {}) | self.environment

    def source_of(self, name: str) -> str:
        if name in self.environment:
            return "the environment"
        return str(self._local.path if name in self.overrides() else self.file.path)

    def settings(self) -> tuple[Settings, list[str]]:
        """With every fault in them. A broken setting is left at its default."""
        try:
            return load(self.environment, self._folder), []
        except SettingsError as error:
            faults = [str(error)]
        given = self.values()
        with tempfile.TemporaryDirectory() as empty:
            while True:
                try:
                    found = load(given | {"TIDINGS_HOME": empty}, Path(empty))
                except SettingsError as error:
                    faults.append(str(error))
                    if given.pop(str(error).split()[0], None) is not None:
                        continue
                    found = Settings(self.home, database_url=given.get("TIDINGS_DATABASE_URL"))
                return replace(found, home=self.home), list(dict.fromkeys(faults))
