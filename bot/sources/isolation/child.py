"""The parent's end of one child process."""

import atexit
import os
import pickle
import re
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread

from bot.sources.isolation.protocol import (
    OUT_OF_MEMORY,
    Job,
    Limits,
    NeedsReplacing,
    Position,
    Progress,
    Result,
)
from bot.sources.unreadable import TooHeavy
from bot.text.i18n import N_, N_ngettext

HARMLESS = re.compile(r"LANG|LC_\w+|TZ|PYTHON(HOME|TZPATH|UTF8)|LD_LIBRARY_PATH")
FOR_THE_NETWORK = re.compile(
    r"HOME|XDG_CACHE_HOME|HF_(?!\w*TOKEN)\w+|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE"
    r"|(?i:(https?|all|no)_proxy)|OMP_NUM_THREADS"
)

_idle: list["Child"] = []


class ChildLost(Exception):
    """The child did not start, or was ended from outside. That says nothing about its input."""


class Child:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._is_reusable = bool(limits.megabytes)
        self.position: Position | None = None
        arguments = str(os.getpid()), str(limits.megabytes)
        self._process = Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker", *arguments],
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            env=_environment(limits),
            # Out of Ctrl-C's way. In a session of its own, Linux would ignore its low priority.
            process_group=0,
        )
        Thread(target=self._process.wait, name="reaper", daemon=True).start()

    @classmethod
    def take(cls, limits: Limits) -> "Child":
        """Call it on the event loop: a child dies with the thread that started it."""
        for child in _idle[::-1]:
            if child._process.returncode is not None:
                _idle.remove(child)
                child.kill()
            elif replace(child._limits, seconds=limits.seconds) == limits:
                _idle.remove(child)
                return child
        return cls(limits)

    def release(self) -> None:
        self.position = None
        if self._is_reusable:
            _idle.append(self)
        else:
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        Thread(target=self._close, name="reaper", daemon=True).start()

    def exchange(self, request: Job | Progress) -> tuple[list[object], Progress | Exception | None]:
        """Blocks. Gives the results of one turn, and how it ended: None if the child died."""
        assert self._process.stdin and self._process.stdout
        results: list[object] = []
        with suppress(EOFError, OSError, ValueError, pickle.UnpicklingError):
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            while True:
                match pickle.load(self._process.stdout):
                    case Position() as position:
                        self.position = position
                    case NeedsReplacing():
                        self._is_reusable = False
                    case Result(value):
                        results.append(value)
                    case ending:
                        return results, ending
        self._close()
        return results, None

    def cause_of_death(self) -> TooHeavy | ChildLost:
        status = self._process.returncode
        if status == OUT_OF_MEMORY:
            return TooHeavy(
                N_(
                    "reading it needs more than {megabytes} MB of memory",
                    megabytes=self._limits.megabytes,
                )
            )
        if self.position is None or status == -signal.SIGKILL:
            return ChildLost(f"status {status}")
        if status == -signal.SIGPROF:
            return TooHeavy(
                N_ngettext(
                    "reading it takes more than {count} second",
                    "reading it takes more than {count} seconds",
                    self.position.seconds,
                )
            )
        return TooHeavy(N_("it is damaged, or too heavy: its reader crashed"))

    def _close(self) -> None:
        with suppress(OSError), self._process:
            pass  # Leaving closes the pipes, and waits.


@atexit.register
def _end_the_idle() -> None:
    while _idle:
        child = _idle.pop()
        child._process.kill()
        child._close()


def _environment(limits: Limits) -> dict[str, str]:
    """No token or key of ours is in it."""
    wanted = (HARMLESS, FOR_THE_NETWORK) if limits.network else (HARMLESS,)
    kept = {name: it for name, it in os.environ.items() if any(w.fullmatch(name) for w in wanted)}
    # OpenBLAS reserves memory for each core, which would count against the limit.
    return kept | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
