"""Reading the settings from the environment, then ./.env, then the data folder's .env."""

import io
import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar, cast, get_args

from dotenv.parser import parse_stream
from platformdirs import user_data_path

from bot.settings import values
from bot.settings.models import ModelSpec, Provider, TranscriptionSpec
from bot.settings.schema import Models, Settings
from bot.text.decode import NotText, decode
from channels.registry import SERVICES

T = TypeVar("T")

MAIN = "TIDINGS_MODEL"
ROLES = {role: f"TIDINGS_{role.upper()}_MODEL" for role in ("triage", "escalation", "compaction")}
FALLBACK = "TIDINGS_FALLBACK_MODEL"
TRANSCRIPTION = "TIDINGS_TRANSCRIPTION_MODEL"
OPENAI_URL = "https://api.openai.com/v1"
USUAL_KEYS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}
VERY_ALIKE = 0.94
NAMES = frozenset(
    ["TIDINGS_HOME"]
    + [entry.metadata["name"] for entry in fields(Settings) if entry.metadata]
    + [name for one in SERVICES.values() for name in (*one.secret_settings, *one.url_settings)]
    + [
        name + end
        for name in (MAIN, FALLBACK, *ROLES.values())
        for end in ("", "_URL", "_KEY", "_PRICE")
    ]
    + [TRANSCRIPTION + end for end in ("", "_URL", "_KEY")]
)


class SettingsError(Exception):
    """One line that names the setting. It never repeats a secret."""


class _Reference(str):
    """Written as for a shell. It is refused only if used: the file may serve other programs too."""


def load(environment: Mapping[str, str], folder: Path) -> Settings:
    given = {name: text.strip() for name, text in environment.items() if text.strip()}
    # Other programs' variables live in the environment too, so only a very near miss counts.
    _refuse_misspellings(given, likeness=VERY_ALIKE)
    given = read_env_file(folder / ".env") | given
    home = folder / (_read(given, "TIDINGS_HOME", values.folder) or user_data_path("tidings"))
    given = read_env_file(home / ".env") | given
    chosen = {
        entry.name: _read(given, entry.metadata["name"], entry.metadata["read"])
        for entry in fields(Settings)
        if entry.metadata.get("name") in given
    }
    chosen["channel_values"] = _channel_values(given)
    passed_on = values.words(given.get("TIDINGS_SHELL_ENV", "")) & given.keys()
    chosen["shell_variables"] = {name: _read(given, name, str) for name in passed_on}
    models = _models(given)
    settings = Settings(home, models, _transcription(given, models.main), **chosen)  # type: ignore[arg-type]
    for service in settings.chat_services:
        if problem := service.settings_problem():
            raise SettingsError(problem)
    if settings.search_service and (problem := settings.search_service.problem):
        raise SettingsError(problem)
    return settings


def read_env_file(path: Path) -> dict[str, str]:
    try:
        text = decode(path.read_bytes())
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return {}
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    except NotText as error:
        raise SettingsError(f"Cannot read {path}: {error}.") from None
    found: dict[str, str] = {}
    for entry in parse_stream(io.StringIO(text)):
        if entry.error or (entry.key and entry.value is None):
            written = entry.original.string
            line = entry.original.line + written[: -len(written.lstrip())].count("\n")
            raise SettingsError(f"Line {line} of {path} is not NAME=value.")
        if entry.key and (value := (entry.value or "").strip()):
            # As in a shell, single quotes keep a $ as it is. `tidings setup` writes them.
            is_literal = entry.original.string.partition("=")[2].lstrip().startswith("'")
            is_reference = not is_literal and values.REFERENCE.match(value)
            found[entry.key] = _Reference(value) if is_reference else value
    _refuse_misspellings(found, likeness=0.85)
    return found


def _refuse_misspellings(given: Mapping[str, str], likeness: float) -> None:
    for name in sorted(given.keys() - NAMES):
        if name.startswith("TIDINGS_TEST_"):
            continue
        ours = name.upper().startswith("TIDINGS_")
        # A file that serves other programs too may well hold a MICROSOFT_TENANT_ID.
        cutoff = VERY_ALIKE if any(word in name for word in ("GOOGLE", "MICROSOFT")) else likeness
        near = get_close_matches(name.upper(), NAMES, n=1, cutoff=0.7 if ours else cutoff)
        if ours or near:
            hint = f" Did you mean {near[0]}?" if near else ""
            raise SettingsError(f"{name} is not a setting.{hint}")


def _read(given: Mapping[str, str], name: str, read: Callable[[str], T]) -> T | None:
    if isinstance(given.get(name), _Reference) and read is not values.folder:
        raise SettingsError(
            f"{name} names a $variable, which .env does not expand: write the value itself, "
            "in single quotes if the $ is part of it."
        )
    try:
        return read(given[name]) if name in given else None
    except ValueError as error:
        raise SettingsError(f"{name} {error}.") from None


def _channel_values(given: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for one in SERVICES.values()
        for names, read in ((one.secret_settings, values.secret), (one.url_settings, values.url))
        for name in names
        if (value := _read(given, name, read))
    }


def _models(given: Mapping[str, str]) -> Models:
    main = _model(given, MAIN, None)
    wanted = dict(ROLES)
    if given.get(ROLES["triage"], "").lower() == "off":
        del wanted["triage"]
    chosen = {role: _model(given, name, main) for role, name in wanted.items()}
    if given.get(FALLBACK, "").lower() != "off" and (spec := _model(given, FALLBACK, main)) != main:
        chosen["fallback"] = spec
    return Models(main, **chosen)


def _model(given: Mapping[str, str], setting: str, main: ModelSpec | None) -> ModelSpec | None:
    url = _read(given, f"{setting}_URL", values.url)
    key = _read(given, f"{setting}_KEY", values.secret)
    price = _read(given, f"{setting}_PRICE", values.price)
    if setting not in given and not (main and (url or key or price)):
        return main
    provider, _, name = (_read(given, setting, str) or str(main)).partition(":")
    if provider not in get_args(Provider) or not name.strip():
        providers = ", ".join(get_args(Provider))
        raise SettingsError(f"{setting} must be provider:name, with a provider from {providers}.")
    # The main model's key goes to the main model's server and no other.
    if main and main.provider == provider and url in (None, main.url):
        url, key = main.url, key or main.key
        price = price or (main.price if name == main.name else None)
    if provider in USUAL_KEYS:
        key = key or _read(given, USUAL_KEYS[provider], values.secret)
        if not key and not url:
            raise SettingsError(f"{setting} needs {setting}_KEY or {USUAL_KEYS[provider]}.")
    if provider == "compat" and not url:
        raise SettingsError(f"{setting} needs {setting}_URL, the address of the server.")
    return ModelSpec(cast(Provider, provider), name.strip(), url, key, price, setting)


def _transcription(given: Mapping[str, str], main: ModelSpec | None) -> TranscriptionSpec | None:
    chosen = _read(given, TRANSCRIPTION, str) or "local:base"
    if chosen.lower() == "off":
        return None
    provider, _, name = chosen.partition(":")
    if provider not in ("local", "openai", "compat") or not name.strip():
        raise SettingsError(f"{TRANSCRIPTION} must be local:name, openai:name, compat:name or off.")
    if provider != "local":
        spec = _model(given, TRANSCRIPTION, main)
        assert spec
        return TranscriptionSpec(spec.name, spec.url or OPENAI_URL, spec.key)
    if unused := sorted(given.keys() & {f"{TRANSCRIPTION}_URL", f"{TRANSCRIPTION}_KEY"}):
        raise SettingsError(f"{unused[0]} needs {TRANSCRIPTION} to be openai:name or compat:name.")
    return TranscriptionSpec(os.path.expanduser(name.strip()))  # noqa: PTH111  Not always a path.
