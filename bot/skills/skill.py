"""Reading a SKILL.md as people write it, which is often not valid YAML."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from typing import Any

from bot.text.decode import NotText, decode
from bot.text.markdown import shorten

FILE = "SKILL.md"
LARGEST_BYTES = 100_000
LONGEST_NAME, LONGEST_DESCRIPTION = 64, 1024
FRONT_MATTER = re.compile(
    r"\s*(?:<!--(?:(?!-->).)*-->\s*)*---+[ \t]*\n(.*?)^(?:---+|\.\.\.)[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
KEY = re.compile(r"""^["']?([A-Za-z][\w-]*)["']?[ \t]*:(?!//)""", re.MULTILINE)
PLAIN_TEXT = ("name", "description", "compatibility")


class BadSkill(Exception):
    """The message names the cause, and reads well after the skill's path."""


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: Path
    fields: Mapping[str, Any]
    """All of its front matter."""

    @property
    def is_only_on_request(self) -> bool:
        return str(self.fields.get("disable-model-invocation")).lower() in ("true", "yes")


def read_skill(file: Path) -> Skill:
    """Without a name it takes its folder's, and without a description its first paragraph."""
    text = _text_of(file)
    match = FRONT_MATTER.match(text)
    if not match and text.lstrip().startswith("---"):
        raise BadSkill("its front matter has no closing line of ---")
    fields = _fields(match[1]) if match else {}
    body = text[match.end() if match else 0 :].strip()
    first_paragraph = re.sub(r"(?m)^#.*", "", body).strip().partition("\n\n")[0]
    if not (name := slug(fields.get("name", "").partition(" #")[0] or file.parent.name)):
        raise BadSkill("its name has no letter or digit")
    if not (description := fields.get("description") or first_paragraph):
        raise BadSkill("it has neither a description nor instructions")
    return Skill(name, shorten(description, LONGEST_DESCRIPTION), body, file.parent, fields)


def slug(name: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", name.lower()))[:LONGEST_NAME].strip("-")


def _text_of(file: Path) -> str:
    try:
        if file.stat().st_size > LARGEST_BYTES:
            raise BadSkill(f"it is over {LARGEST_BYTES:,} bytes: move the details to references/")
        return decode(file.read_bytes())
    except NotText as error:
        raise BadSkill(str(error)) from None
    except OSError as error:
        raise BadSkill(f"it cannot be read: {error.strerror}") from None


def _fields(front_matter: str) -> dict[str, Any]:
    """Each key is read by itself, so that a colon or a # in a description spoils nothing."""
    _before, *parts = KEY.split(dedent(re.sub(r"(?m)^#.*", "", front_matter)))
    pairs = zip(map(str.lower, parts[::2]), parts[1::2], strict=True)
    return {key: _plain(text) if key in PLAIN_TEXT else _parsed(text) for key, text in pairs}


def _plain(written: str) -> str:
    text = written.strip()
    value = _parsed(written) if text.startswith(("'", '"', "|", ">")) else None
    return value.strip() if isinstance(value, str) else text


def _parsed(written: str) -> Any:
    """None if it makes no sense. OpenClaw's metadata is JSON5, with comments that YAML lacks."""
    import json5
    import yaml

    if written.lstrip().startswith("{"):
        try:
            return json5.loads(written)
        except (ValueError, RecursionError):
            pass  # YAML has braces too.
    try:
        # This loader builds only strings, lists and mappings.
        return yaml.load(f"value: {written}".expandtabs(2), yaml.BaseLoader)["value"]
    except (yaml.YAMLError, RecursionError):
        return None
