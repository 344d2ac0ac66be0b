"""Settings of the Python interpreter that suit a process which answers many people at once."""

import gc
import resource
import sys
from contextlib import suppress

MOST_FILES = 16_384
"""Each running turn holds a lock file and a connection, and the usual limit is 1,024."""

OBJECTS_BETWEEN_COLLECTIONS = 20_000
"""At Python's usual 700 or 2,000, the collector keeps finding turns that are still under way."""

SWITCH_SECONDS = 0.0002
"""How long a busy thread keeps the interpreter from a reply, at each of its hundreds of waits.

Python's usual 5 ms would let one person's parsing or search add half a second to every reply.
"""


def tune() -> None:
    gc.freeze()  # Or each full collection walks every module, and stalls a reply.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    sys.setswitchinterval(SWITCH_SECONDS)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_FILES)), hard))
