"""What is worth telling about a text that changed."""

from collections import Counter

from bot.text import noise


def added_lines(before: str, after: str) -> str:
    """The lines of `after` that say something that `before` did not, wherever they stand."""
    said = Counter(map(noise.gist, before.splitlines()))
    added = []
    for line in after.splitlines():
        gist = noise.gist(line)
        if said[gist] > 0:
            said[gist] -= 1
        elif gist:
            added.append(line.strip())
    return "\n".join(added)
