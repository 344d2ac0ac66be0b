"""Bytes as text. The libraries are imported late, since most commands decode nothing."""

import json
import re

from bot.text.i18n import N_

LEAST_CONFIDENCE = 0.04
"""Below this, chardet cannot tell the Latin code pages apart, and often reads a £ as an Ł."""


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
    encoding = _guess_encoding(data) if legacy else json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise NotText(
            N_("it is not valid {encoding} text: save it as UTF-8", encoding=error.encoding.upper())
        ) from None
    if "\0" in text:
        raise NotText(N_("it holds NUL bytes, so it is not text"))
    return re.sub(r"\r\n?", "\n", text)


def _guess_encoding(data: bytes) -> str:
    import chardet  # It takes 35 MiB.

    guess = chardet.detect(
        data, max_bytes=len(data) + 1, encoding_era=chardet.EncodingEra.MODERN_WEB
    )
    return "cp1252" if guess["confidence"] < LEAST_CONFIDENCE else guess["encoding"] or "utf-8"
