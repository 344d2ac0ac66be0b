"""Text files as people really save them."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # Before UTF-16, whose mark it starts with.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


class NotText(ValueError):
    """The message names the cause, and reads well after a file's name."""


def decode(data: bytes) -> str:
    """Decode a file, with every kind of line ending turned into a newline."""
    return "".join(_pieces(data, lambda file: [file.read()]))


def decode_lines(data: bytes) -> Iterator[str]:
    """The same, a line at a time."""
    return _pieces(data, iter)


def _pieces(data: bytes, split: Callable[[TextIO], Iterable[str]]) -> Iterator[str]:
    encoding = _encoding_of(data)
    try:
        for piece in split(io.TextIOWrapper(io.BytesIO(data), encoding)):
            if "\0" in piece:
                raise NotText("it holds NUL bytes, so it is not text")
            yield piece
    except UnicodeDecodeError:
        raise NotText(f"it is not valid {encoding.upper()} text: save it as UTF-8") from None


def _encoding_of(data: bytes) -> str:
    for mark, encoding in BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    even, odd = data[0::2].count(0), data[1::2].count(0)
    if len(data) % 2 == 0 and abs(even - odd) > len(data) / 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"
