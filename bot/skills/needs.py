"""What a skill says that it needs, and which of that is missing here."""

import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bot.skills.skill import Skill

ASSISTANTS = ("openclaw", "clawdbot", "clawdis", "moltbot", "nanobot", "hermes")
"""The keys of `metadata` under which other assistants keep a skill's requirements."""

PLATFORMS = {"macos": "darwin", "windows": "win32"}


@dataclass(frozen=True)
class Shell:
    """What a user's commands would run with."""

    is_allowed: bool
    variables: Collection[str]


def missing(skill: Skill, shell: Shell) -> list[str]:
    """Each reads well after "It needs"."""
    fields = skill.fields
    metadata = _mapping(fields.get("metadata"))
    theirs = [_mapping(metadata.get(name)) for name in ASSISTANTS]
    requires = [_mapping(one.get("requires")) for one in (*theirs, metadata, fields)]
    requires.append(_mapping(fields.get("prerequisites")))

    def required(*keys: str) -> list[str]:
        return _names(*(one.get(key) for one in requires for key in keys))

    systems = _names(fields.get("platforms"), *(one.get("os") for one in theirs))
    programs, any_program = required("bins", "commands"), required("anyBins")
    variables = _names(required("env", "env_vars"), fields.get("required_environment_variables"))
    found = []
    if systems and sys.platform not in (PLATFORMS.get(s.lower(), s.lower()) for s in systems):
        found.append(f"another system ({', '.join(systems)})")
    if not shell.is_allowed and (programs or any_program or (skill.folder / "scripts").is_dir()):
        found.append("the shell, which only the owner has, with TIDINGS_SHELL=on")
    found += [f"the program {name}" for name in programs if not shutil.which(name)]
    if any_program and not any(map(shutil.which, any_program)):
        found.append(f"one of the programs {', '.join(any_program)}")
    unset = (name for name in variables if name not in shell.variables)
    found += [f"the variable {name}, set and named in TIDINGS_SHELL_ENV" for name in unset]
    found += [f"another assistant's setting {name}" for name in required("config")]
    if fields.get("metadata", "") is None:
        found.append("whatever its metadata says, which cannot be read")
    return found


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _names(*values: Any) -> list[str]:
    """From lists, single names, and Hermes' entries that hold a name."""

    def each(value: Any) -> Iterator[str]:
        for entry in value if isinstance(value, list) else [value]:
            name = entry.get("name") if isinstance(entry, dict) else entry
            if isinstance(name, str):
                yield from name.replace(",", " ").split()

    return list(dict.fromkeys(name for value in values for name in each(value)))
