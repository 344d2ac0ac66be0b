"""Log lines that hold no tokens and no message text."""

import json
import logging
import re
import traceback
from collections.abc import Sequence
from datetime import UTC, datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

OUR_PACKAGES = ("bot", "channels", "storage")


class DiscreetFormatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        # A local server's placeholder key, such as "x", is no secret and would garble every line.
        self._secrets = [secret for secret in secrets if len(secret) >= 8]

    def format(self, record: logging.LogRecord) -> str:
        if record.name.partition(".")[0] not in OUR_PACKAGES:
            # A library's words may quote a payload, so we say only where it complained.
            where = f"library.error in={record.name} at={record.filename}:{record.lineno}"
            record = logging.makeLogRecord(vars(record) | {"msg": where, "args": None})
        line = super().format(record)
        for secret in self._secrets:
            line = line.replace(secret, "[secret]")
        return line

    def formatException(self, exc_info: Any) -> str:
        """The frames and the type, but not the message, which may quote what someone wrote."""
        kind, _, frames = exc_info
        return "".join(traceback.format_tb(frames)) + getattr(kind, "__name__", "")


class JsonFormatter(DiscreetFormatter):
    """One object a line. Our messages are an event's name and then name=value pairs."""

    def format(self, record: logging.LogRecord) -> str:
        *_, text = super().format(record).split(" ", 3)
        message, _, frames = text.partition("\n")
        entry = {
            **{name: _typed(value) for name, value in re.findall(r"(\w+)=(\S+)", message)},
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": message,
        }
        return json.dumps(entry | ({"traceback": frames} if frames else {}))


def _typed(value: str) -> object:
    return json.loads(value) if re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", value) else value


def configure(
    level: str, secrets: Sequence[str], file: Path | None = None, *, as_json: bool = False
) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if file:
        handler = RotatingFileHandler(file, maxBytes=5 * 2**20, backupCount=1, encoding="utf-8")
    handler.setFormatter((JsonFormatter if as_json else DiscreetFormatter)(secrets))
    # Libraries log URLs with tokens in them, and whole payloads, at their lower levels.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.captureWarnings(True)  # A warning may quote a value too.
    for package in OUR_PACKAGES:
        logging.getLogger(package).setLevel(level)
