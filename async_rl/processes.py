"""Starts clean Python processes quickly, and lets none outlive this one. Importing this does not import torch."""

import gc
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

from async_rl.training.interrupts import STOP_SIGNALS

# A fork server imports torch once for all learners, and has never used the threads that make a plain fork hang.
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
_SERVER = forkserver.ForkServer()  # our own: multiprocessing's belongs to the user's script
_LONGEST_TMPDIR = 70  # for the server's socket, whose whole path may have 107 bytes
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _start_method() -> str:
    return START_METHOD if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR else "spawn"


@contextmanager
def importing() -> Iterator[None]:
    """For a process of our own. Modules make no garbage, and searching them for it takes a fifth of the start-up."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def warm_up() -> None:
    """Lets the fork server do its imports while the launcher does its own."""
    if _start_method() == "forkserver":
        _SERVER.set_forkserver_preload(["async_rl.training.preload"])
        with _inheritance():
            _SERVER.ensure_running()


class Child:
    """A process that runs `target(*args, connection)`. What it sends there arrives at this one's `connection`."""

    def __init__(self, target: Callable[..., object], *args: Any) -> None:
        warm_up()
        context: Any = multiprocessing.get_context(_start_method())
        self.connection, childs_end = multiprocessing.Pipe()
        self._process: BaseProcess = context.Process(target=_enter, args=(target, args, dict(os.environ), childs_end))
        with closing(childs_end), _inheritance():
            self._process.start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def end(self) -> str:
        """Kills the process if it still runs, and says how it ended."""
        self._process.kill()
        self._process.join()
        self.connection.close()
        code = self._process.exitcode or 0
        return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"

    close = end


def _enter(
    target: Callable[..., object], args: tuple[Any, ...], environment: dict[str, str], parent: Connection
) -> None:
    for each in STOP_SIGNALS:  # they go to the whole process group, and only the launcher should answer them
        signal.signal(each, lambda *_: None)  # not SIG_IGN, which an environment's own processes would inherit
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    os.environ.clear()  # the fork server's may be long out of date
    os.environ.update(environment | _ONE_THREAD)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    target(*args, parent)


def _die_with(parent: Connection) -> None:
    """The parent never writes, so this read returns only when it has gone."""
    with suppress(EOFError, OSError):
        parent.recv()
    os._exit(1)


@contextmanager
def _inheritance() -> Iterator[None]:
    """Sets up, for a moment, what a new process takes over from this one."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # again, because starting that unblocks two
    path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONSAFEPATH": "1",  # or a networks.py in the working folder would hide our package
        **_ONE_THREAD,
    }
    # Otherwise the new process would run the user's script again.
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        with (
            patch.dict(os.environ, environment),
            patch.object(forkserver, "connect_to_new_process", _SERVER.connect_to_new_process),
        ):
            yield
    finally:
        sys.modules["__main__"] = main
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
