"""What a check comes to."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    part: str
    status: Literal["ok", "warning", "fault"]
    """With a warning Tidings works, but does less than it could."""

    detail: str
    fix: str | None = None


def ok(part: str, detail: str) -> Finding:
    return Finding(part, "ok", detail)


def warning(part: str, detail: str, fix: str) -> Finding:
    return Finding(part, "warning", detail, fix)


def fault(part: str, detail: str, fix: str) -> Finding:
    return Finding(part, "fault", detail, fix)
