"""Encryption for the settings of sources, so that a copy of the database gives away no password."""

import json
import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bot.sources.contract import SourceError
from bot.text.i18n import N_


class Vault:
    def __init__(self, key_file: Path) -> None:
        self._key_file = key_file

    def seal(self, settings: Mapping[str, str]) -> str:
        from cryptography.fernet import Fernet

        if not self._key_file.exists():
            self._keep_key(Fernet.generate_key())
        fernet = Fernet(self._key_file.read_bytes())
        return fernet.encrypt(json.dumps(dict(settings)).encode()).decode()

    def open(self, sealed: str) -> dict[str, str]:
        from cryptography.fernet import Fernet, InvalidToken

        try:
            return dict(json.loads(Fernet(self._key_file.read_bytes()).decrypt(sealed)))
        except (OSError, ValueError, InvalidToken):
            raise SourceError(
                N_(
                    "Its settings cannot be decrypted: restore the key file, or add the source "
                    "again."
                )
            ) from None

    def _keep_key(self, key: bytes) -> None:
        """Linked into place whole, so that of two processes one wins and neither reads half."""
        self._key_file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._key_file.parent) as draft:  # Mode 600.
            draft.write(key)
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                self._key_file.hardlink_to(draft.name)
