"""Saying who wrote a message in a group.

The name is the first line of the stored text, so that summaries, search, exports and /forget all
have it. That line is never part of what the member typed.
"""

import re
import unicodedata

LONGEST_NAME = 32
MOST_NAME_WORDS = 3
POSING = re.compile(r"\[(?=[^\[\]]{0,200}writes:\s*\])", re.IGNORECASE)


def plain_name(display_name: str) -> str:
    """Anyone chooses their own, so it keeps nothing that could be markup, a link or a sentence."""
    kept = (char if unicodedata.category(char)[0] in "LMN" else " " for char in display_name[:200])
    return " ".join("".join(kept).split()[:MOST_NAME_WORDS])[:LONGEST_NAME].strip() or "someone"


def signed(text: str, member: str, name: str | None) -> str:
    """The id tells apart two members of one name, and the text cannot pose as a second line."""
    return f'[Group member "{name or "someone"}" (id {member}) writes:]\n{POSING.sub("(", text)}'


def unsigned(text: str) -> str:
    return text.partition("\n")[2]
