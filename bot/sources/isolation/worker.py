"""The child process: `python -m bot.sources.isolation.worker PARENT_PID MEGABYTES`."""

import ctypes
import os
import pickle
import re
import resource
import signal
import sys
import time
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from bot.sources.isolation.parts import Budget, budget
from bot.sources.isolation.protocol import (
    MB,
    OUT_OF_MEMORY,
    Job,
    NeedsReplacing,
    Progress,
    Result,
    once,
)
from bot.sources.unreadable import Unreadable, cause_of

IDLE_SECONDS = 10
TURN_SECONDS = 0.1
"""After this much work a job pauses, so that the same person's other files get a turn."""

LARGEST_RESULT = 100 * MB
NICENESS = 10
PR_SET_PDEATHSIG = 1
BLOATED, NEARLY_FULL = 0.4, 0.9


class Worker:
    def __init__(self, requests: BufferedReader, answers: BinaryIO, megabytes: int) -> None:
        self._requests = requests
        self._answers = answers
        self._megabytes = megabytes

    def serve(self) -> None:
        """Until no job has come for a while, so that an idle service has no child."""
        while True:
            signal.alarm(IDLE_SECONDS)
            self._requests.peek()
            signal.alarm(0)
            outcome = self._outcome(pickle.load(self._requests))
            if _has_used(self._megabytes * BLOATED):
                self._send(NeedsReplacing())
            self._send(outcome)

    def _outcome(self, job: Job) -> Progress | Exception:
        try:
            self._work(job)
        except Exception as error:
            # A library's exception may quote the input, and need not survive pickling.
            is_ours = type(error).__module__.startswith("bot.")
            return error if is_ours else Unreadable(cause_of(error))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        return Progress.FINISHED

    def _work(self, job: Job) -> None:
        budget.set(Budget(job, 0, self._send))
        pause_at = time.process_time() + TURN_SECONDS
        for index, value in enumerate(job.function(*job.args)):
            if index >= job.delivered:
                self._send(Result(value))
            if job.function is not once and time.process_time() > pause_at:
                self._send(Progress.PAUSED)
                pickle.load(self._requests)
                pause_at = time.process_time() + TURN_SECONDS
            budget.set(Budget(job, index + 1, self._send))

    def _send(self, message: object) -> None:
        # Out of memory, lxml gives half a page and pypdf skips a drawing, and neither says so.
        if self._megabytes and _has_used(self._megabytes * NEARLY_FULL):
            os._exit(OUT_OF_MEMORY)
        data = pickle.dumps(message)
        if len(data) > LARGEST_RESULT:
            os._exit(OUT_OF_MEMORY)
        self._answers.write(data)
        self._answers.flush()


def _has_used(megabytes: float) -> bool:
    """`getrusage` is quick, but its figure starts at the parent's, so it can only say no."""
    if resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > megabytes * 1024:
        with suppress(OSError):
            peak = re.findall(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
            return any(int(kilobytes) > megabytes * 1024 for kilobytes in peak)
    return False


def _confine(megabytes: int) -> None:
    os.nice(NICENESS)
    # The parent decides when a job ends, also when a signal is sent to all of Tidings.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if megabytes:
        with suppress(ValueError):  # A lower limit is in force.
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MB, megabytes * MB))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def main(parent: int, megabytes: int) -> None:
    _confine(megabytes)
    if os.getppid() != parent:
        return  # It died before we could ask to die with it.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not get among the answers.
    try:
        Worker(os.fdopen(0, "rb"), answers, megabytes).serve()
    except MemoryError:
        os._exit(OUT_OF_MEMORY)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
