"""Bytes as text. The libraries are imported late, since most commands decode nothing."""

import re

UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


class NotText(ValueError):
    """The message names the cause, and reads well after a file's name."""


def decode_content(data: bytes, content_type: str | None = None) -> str:
    """A page or a part of a mail, read as a browser would, with the charset that it declares."""
    from w3lib.encoding import html_to_unicode

    return html_to_unicode(content_type, data)[1]


def decode(data: bytes, *, legacy: bool = False) -> str:
    """A text file, with every kind of line ending turned into a newline.

    `legacy` also allows Windows' code pages. Those are a guess, which is too risky for a file that
    we write back.
    """
    import chardet

    encoding = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        include_encodings=None if legacy else UNICODE,
        no_match_encoding="utf-8",
    )["encoding"]
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        raise NotText(f"it is not valid {error.encoding.upper()} text: save it as UTF-8") from None
    if "\0" in text:
        raise NotText("it holds NUL bytes, so it is not text")
    return re.sub(r"\r\n?", "\n", text)
