"""A program that imports Tidings once, and forks one `tidings run` for each line of its input.

Importing would be most of the cost of a short life, and a kill in the middle of it shows nothing.
It answers with the child's process id, and later with its exit status.
"""

import gc
import json
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

PACKAGES = "bot", "channels", "storage"
LEFT_OUT = "storage.migrations.", "bot.memory."
"""The local models' libraries start threads, which a fork would not have."""


def import_everything():
    for package in map(import_module, PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.startswith(LEFT_OUT):
                import_module(module.name)
    gc.freeze()


def become_tidings(log, env):
    os.environ.clear()
    os.environ.update(env)
    with Path(os.devnull).open("r+") as nothing, Path(log).open("a") as errors:
        for number, stream in enumerate([nothing, nothing, errors]):
            os.dup2(stream.fileno(), number)
    sys.argv = ["tidings", "run"]
    sys.exit(import_module("bot.cli.main").main())


def serve():
    child = None
    for line in sys.stdin:
        if child:  # Only now, so that a late signal cannot reach another process with its id.
            os.waitpid(child, 0)
        if not (child := os.fork()):
            become_tidings(**json.loads(line))
        print(child, flush=True)
        end = os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        print(end.si_status if end.si_code == os.CLD_EXITED else -end.si_status, flush=True)
    if child:
        os.waitpid(child, 0)


if __name__ == "__main__":
    import_everything()
    serve()
