"""Text that every database and API takes."""

import re

SURROGATE = re.compile("[\ud800-\udfff]")


def storable(text: str) -> str:
    """Without lone surrogates and NULs."""
    return SURROGATE.sub("\ufffd", text).replace("\0", "")
