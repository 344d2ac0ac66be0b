"""Estimating text in tokens, and cutting it to fit."""

import math
from collections.abc import Sequence

BYTES_PER_TOKEN = 3.5
"""Errs high for English prose, and is about right for Chinese and for code."""

CUT_MARK = "\n[cut to fit: {} chars not shown]\n"
CUT_MARK_TOKENS = 12


def tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def cut(text: str, most_tokens: int) -> str:
    """Drop the middle, visibly. The end stays because it often holds the question."""
    if tokens(text) <= most_tokens:
        return text
    room = max(0, int((most_tokens - CUT_MARK_TOKENS) * BYTES_PER_TOKEN))
    data = text.encode(errors="replace")
    head = data[: room - room // 4].decode(errors="ignore")
    tail = data[len(data) - room // 4 :].decode(errors="ignore")
    return head + CUT_MARK.format(len(text) - len(head) - len(tail)) + tail


def fair_share(sizes: Sequence[int], total: int) -> int:
    """The highest cap under which the sizes add up to `total`, so that only the largest are cut."""
    for done, size in enumerate(sorted(sizes)):
        share = total // (len(sizes) - done)
        if size > share:
            return max(share, 0)
        total -= size
    return max(sizes, default=0)


def pieces(text: str, most_tokens: int) -> list[str]:
    """Split a text, losing nothing, at spaces where there are any."""
    data, room, found = text.encode(errors="replace"), int(most_tokens * BYTES_PER_TOKEN), []
    start = 0
    while start < len(data):
        piece = data[start : start + room].decode(errors="ignore")
        if start + room < len(data):
            piece = piece[: piece.rfind(" ", len(piece) // 2) + 1] or piece
        found.append(piece)
        start += len(piece.encode())
    return found
