"""Starts clean Python processes quickly. Importing this does not import torch."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import forkserver, resource_tracker
from multiprocessing.process import BaseProcess
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

# A fork server imports torch once for all learners, and has never used the threads that make a plain fork hang.
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def warm_up() -> None:
    """Lets the fork server do its imports while the launcher does its own."""
    if START_METHOD == "forkserver":
        forkserver.set_forkserver_preload(["async_rl.running.hosts"])
        with _inheritance():
            forkserver.ensure_running()


def start(target: Callable[..., None], *args: Any) -> BaseProcess:
    warm_up()
    context: Any = multiprocessing.get_context(START_METHOD)
    process: BaseProcess = context.Process(target=_enter, args=(target, *args))
    with _inheritance():
        process.start()
    return process


def _enter(target: Callable[..., None], *args: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    target(*args)


@contextmanager
def _inheritance() -> Iterator[None]:
    """Sets up, for a moment, what a new process takes over from this one."""
    resource_tracker.ensure_running()  # first, because starting it unblocks the signals
    path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {
        "PYTHONPATH": os.pathsep.join(path),
        "PYTHONSAFEPATH": "1",  # or a networks.py in the working folder would hide our package
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    # Ctrl-C goes to the whole process group, and only the launcher should answer it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    # Otherwise the new process would run the user's script again.
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        with patch.dict(os.environ, environment):
            yield
    finally:
        sys.modules["__main__"] = main
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
