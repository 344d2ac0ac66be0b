"""Functions for a child process, which finds them by name."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from bot.sources.isolation.parts import limited
from bot.sources.unreadable import TooHeavy


def surroundings():
    return dict(os.environ), os.nice(0)


def spin(pid_file):
    Path(pid_file).write_text(str(os.getpid()))
    while True:
        pass


def hide_lack_of_memory():
    held = []
    with suppress(MemoryError):
        while True:
            held.append(b"x" * 2**20)
    held.clear()
    return "half the text"


def die_once(mark):
    if not Path(mark).exists():
        Path(mark).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "read"


def _part(word):
    try:
        with limited():
            return str(len(bytes(2**40))) if word == "huge" else word
    except TooHeavy as error:
        return "refused" if "memory" in str(error) and "needs" in str(error) else "not tried"


def in_parts(lines):
    for line in lines:
        yield " ".join(map(_part, line.split()))
