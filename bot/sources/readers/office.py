"""What Word, Excel and PowerPoint files share: each is a zip archive, unless old or locked."""

import io
import zipfile

from bot.sources.readers.base import MAX_UNPACKED_BYTES, MB, PASSWORD
from bot.sources.unreadable import Unreadable
from bot.text.i18n import N_

OLD_SUFFIXES = (".doc", ".xls", ".ppt")
COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
"""Starts the formats of Office 97 to 2003, and also wraps a newer file that has a password."""


def old_format(suffix: str) -> Unreadable:
    return Unreadable(N_("it is in the old {suffix} format: save it as {suffix}x", suffix=suffix))


def office_archive(data: bytes, what: str, old_suffix: str) -> io.BytesIO:
    if data.startswith(COMPOUND_FILE):
        is_locked = "EncryptedPackage".encode("utf-16-le") in data
        raise Unreadable(PASSWORD) if is_locked else old_format(old_suffix)
    if not zipfile.is_zipfile(io.BytesIO(data)):
        raise Unreadable(N_("it is not {what}, or it is cut short", what=what))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        # zipfile never unpacks more than a member declares, so the declared sizes can be trusted.
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(N_("it unpacks to more than {most} MB", most=MAX_UNPACKED_BYTES // MB))
    return io.BytesIO(data)
