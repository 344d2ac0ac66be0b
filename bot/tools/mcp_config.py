"""The `mcpServers` JSON that MCP clients share, plus whom each server is granted to."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from bot.text.decode import NotText, decode
from storage.stores.users import OWNER

STARTING = "it is still starting"


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    start: float = 60
    call: float = 60
    check: float = 60
    first_retry: float = 1
    longest_retry: float = 300


class ServerConfig(BaseModel, frozen=True):
    """Unknown keys are ignored, since each client adds its own."""

    command: str = ""
    args: list[str] = Field([], repr=False)
    env: dict[str, str] = Field({}, repr=False)
    cwd: str | None = None
    url: str = Field("", repr=False)
    headers: dict[str, str] = Field({}, repr=False)
    type: str = ""
    disabled: bool = False
    users: frozenset[str] = frozenset({OWNER})

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either "command" or "url"')
        if self.url and not self.url.lower().startswith(("http://", "https://")):
            raise ValueError('"url" must start with http:// or https://')
        return self


class _File(BaseModel):
    servers: dict[str, ServerConfig] = Field(alias="mcpServers")


def read_config(path: Path) -> dict[str, ServerConfig]:
    """The enabled servers. A `ValueError` names the cause and quotes no value."""
    try:
        data = json.loads(decode(path.read_bytes()))
        servers = _File.model_validate(data if isinstance(data, dict) else {}).servers
    except FileNotFoundError:
        return {}
    except OSError as error:
        cause = error.strerror
    except NotText as error:
        cause = str(error)
    except json.JSONDecodeError as error:
        cause = f"it is not valid JSON at line {error.lineno}, column {error.colno}"
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        cause = f"{place}: {_in_json_terms(problem['type'], problem['msg'])}"
    except (RecursionError, ValueError):
        cause = "its JSON is nested too deeply, or holds an endless number"
    else:
        return {name: server for name, server in servers.items() if not server.disabled}
    raise ValueError(" ".join(f"{path.name}: {cause}".split()))


def _in_json_terms(kind: str, message: str) -> str:
    plain = {"frozen_set_type": "must be a list", "model_type": "must be an object"}
    return plain.get(kind) or message.removeprefix("Value error, ")
