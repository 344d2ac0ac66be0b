"""Readers for the settings' values. Each error completes the sentence "NAME ..."."""

import math
import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import cast, get_args
from urllib.parse import urlsplit

from bot.settings.models import Price, Thinking
from bot.settings.search import Engine
from bot.text.i18n import primary
from channels.registry import SERVICES, is_account

REFERENCE = re.compile(r"(sqlite:///|local:)?\$(\{[A-Za-z_][^}]*\}|[A-Za-z_]\w*(/|$))", re.ASCII)
"""The start of a value or a path that a shell would expand. A $ elsewhere may be in a secret."""

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def positive(text: str) -> float:
    if not _number(text) > 0:
        raise ValueError("must be a plain number above zero, such as 5 or 2.50")
    return float(text)


def zero_or_more(text: str) -> float:
    if not _number(text) >= 0:
        raise ValueError("must be a plain number such as 30 or 0.5, or 0 for no limit")
    return float(text)


def count(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text) or int(text) == 0:
        raise ValueError("must be a whole number above zero, such as 20")
    return int(text)


def tokens(text: str) -> int:
    if not re.fullmatch(r"\d{1,9}", text) or int(text) < 1000:
        raise ValueError("must be at least 1000 and in digits only, such as 32000")
    return int(text)


def switch(text: str) -> bool:
    if text.lower() not in ("on", "off", "true", "false", "1", "0"):
        raise ValueError("must be on or off")
    return text.lower() in ("on", "true", "1")


def interval(text: str) -> timedelta | None:
    if text.lower() == "off":
        return None
    match = re.fullmatch(r"(\d{1,5}) ?([smhd])", text.lower())
    if not match or int(match[1]) == 0:
        raise ValueError("must look like 90s, 15m or 2h, or be off")
    return timedelta(seconds=int(match[1]) * SECONDS[match[2]])


def address(text: str) -> tuple[str, int] | None:
    if text.lower() == "off":
        return None
    match = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", text, re.ASCII)
    if not match or int(match[2]) > 65535:
        raise ValueError("must be host:port, or off")
    return match[1], int(match[2])


def url(text: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if usable and " " not in text:
            return text
    raise ValueError("must be a URL that starts with http:// or https://")


def folder(text: str) -> Path:
    # However it is quoted, and in the environment too, which Docker and systemd fill unexpanded.
    if REFERENCE.match(text):
        raise ValueError("starts with a $variable, which is not expanded: write a path like ~/tid")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError("starts with ~ and a name that is no user's") from None


class _Unshown(str):
    def __repr__(self) -> str:
        return "[secret]"


def origin(text: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+/?", url(text).lower()):
        raise ValueError("must have no path, such as https://tidings.example.org")
    return text.lower().removesuffix("/")


def database_url(text: str) -> str:
    if re.fullmatch(r"sqlite:///(?!:memory:).+", text):
        return text
    if not re.match(r"postgres(ql)?://", text):
        raise ValueError("must look like postgresql://user:password@host/name or sqlite:////a/b.db")
    # Otherwise a piece of the password would be taken for the host, and quoted in errors.
    stray_percent = re.search(r"%(?![\da-fA-F]{2})", text)
    if stray_percent or not re.fullmatch(r"\w+://([^@/\s]*@)?[^@\s]*", text):
        raise ValueError("must have any @, /, % or space in its password written as in %40")
    return _Unshown(text)


def secret(text: str) -> str:
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("holds a space or an unusual character: copy it again")
    return text


def tenant(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", text, re.ASCII):
        raise ValueError("must be common, consumers, organizations, or a tenant's id or domain")
    return text


def price(text: str) -> Price:
    figures = [_number(part) for part in text.split(",")]
    if len(figures) not in (2, 3) or not all(figure >= 0 for figure in figures):
        raise ValueError("must be USD per million tokens as in,out or in,out,cached, such as 3,15")
    return Price(*figures)


def thinking(text: str) -> Thinking:
    if text.lower() not in get_args(Thinking):
        raise ValueError("must be off, low, medium or high")
    return cast(Thinking, text.lower())


def search_engine(text: str) -> Engine | None:
    if text.lower() not in (*get_args(Engine), "off"):
        raise ValueError(f"must be {', '.join(get_args(Engine))} or off")
    return None if text.lower() == "off" else cast(Engine, text.lower())


def fee(text: str) -> float:
    if not _number(text) >= 0:
        raise ValueError("must be USD as a plain number, such as 0.005 or 0")
    return float(text)


def language(text: str) -> str:
    if not re.fullmatch(r"[a-z]{2,3}", primary(text)):
        raise ValueError("must be a language's code, such as en, de, es or zh")
    return primary(text)


def accounts(text: str) -> frozenset[str]:
    listed = words(text)
    for entry in listed:
        if not is_account(entry) and entry not in (f"{name}:*" for name in SERVICES):
            raise ValueError(f"lists {entry!r}: write telegram:123, slack:U0AB or slack:*")
    return listed


def variables(text: str) -> frozenset[str]:
    if not all(re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) for name in words(text)):
        raise ValueError("must list only the names of variables, such as NOTION_KEY,GH_TOKEN")
    return words(text)


def hosts(text: str) -> frozenset[str]:
    listed = words(text.lower())
    if any("/" in entry for entry in listed):
        raise ValueError("must list hosts without a scheme or path, such as wiki.lan,10.0.0.5:8080")
    return listed


def log_level(text: str) -> str:
    if text.lower() not in ("debug", "info", "warning", "error"):
        raise ValueError("must be debug, info, warning or error")
    return text.upper()


def words(text: str) -> frozenset[str]:
    return frozenset(text.replace(",", " ").split())


def _number(text: str) -> float:
    """NaN for anything that is not a finite number, since NaN fails every comparison."""
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
