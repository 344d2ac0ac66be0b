"""How a kind of source describes what it needs. The CLI, wizard and dashboard are built from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.sources.contract import SourceError, SourceKind


@dataclass(frozen=True)
class Field:
    name: str
    """Its key in `Poll.settings`."""

    question: str
    secret: bool = False
    required: bool = True
    is_path: bool = False


ADDRESS = Field("address", "Its address")
USERNAME = Field("username", "User name")
PASSWORD = Field("password", "Password, often an app password", secret=True, required=False)


@dataclass(frozen=True)
class Form:
    label: str
    """Its name on the dashboard and in the command's help."""

    phrase: str
    """Its line in the wizard's menu, such as "A mailbox"."""

    fields: tuple[Field, ...] = (ADDRESS,)
    """In the order in which the wizard asks for them."""

    obeys_guard: bool = False
    """It connects only where `Poll.guard` allows, so any user may add it on the dashboard."""

    @property
    def own_fields(self) -> list[Field]:
        """All but the address and the login, which the CLI and the dashboard take for any kind."""
        return [one for one in self.fields if one.name not in ("address", "username", "password")]

    def missing(self, given: Mapping[str, str]) -> list[Field]:
        return [one for one in self.fields if one.required and not given.get(one.name)]

    def holds_password(self, address: str) -> bool:
        is_path = any(one.name == "address" and one.is_path for one in self.fields)
        return not is_path and ":" in address.split("://")[-1].split("/")[0].rpartition("@")[0]

    def settings(self, given: Mapping[str, str]) -> dict[str, str]:
        """What to store. Paths are made absolute, since the service may run in another folder."""
        settings = {**given, "address": given.get("address", "").strip()}
        if missing := self.missing(settings):
            raise SourceError(f"Give its {' and '.join(one.name for one in missing)}.")
        paths = (one.name for one in self.fields if one.is_path and settings.get(one.name))
        return settings | {name: _absolute(settings[name]) for name in paths}


def form_of(kind: SourceKind) -> Form:
    """An extension's kind has no form, and takes an address."""
    form = getattr(kind, "form", None)
    return form if isinstance(form, Form) else Form(kind.name, kind.name)


def _absolute(path: str) -> str:
    try:
        return str(Path(path).expanduser().resolve())
    except (ValueError, RuntimeError):
        raise SourceError("That is not a path.") from None
