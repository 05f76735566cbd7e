"""Hosts start, watch and stop one learner each. That is all that differs between back ends."""

import os
import signal
import threading
from abc import ABC, abstractmethod
from contextlib import closing, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, ClassVar

from async_rl.running import processes
from async_rl.running.job import Job

State = dict[str, Any] | None


class Host(ABC):
    replaceable: ClassVar[bool]

    def __init__(self, job: Job, index: int, state: State) -> None:
        # A pipe each, so a learner that dies in the middle of a message blocks nobody.
        self.connection, learners_end = Pipe()
        self._start(job, index, state, learners_end)

    @abstractmethod
    def _start(self, job: Job, index: int, state: State, launcher: Connection) -> None: ...

    @abstractmethod
    def end(self) -> str:
        """Stops the learner where that is possible, and says how it ended."""


class ThreadHost(Host):
    replaceable = False

    def _start(self, job: Job, index: int, state: State, launcher: Connection) -> None:
        def run() -> None:
            with closing(launcher):
                job.run(index, state, launcher)

        self._thread = threading.Thread(target=run, name=f"learner-{index}", daemon=True)
        self._thread.start()

    def end(self) -> str:
        self.connection.close()
        self._thread.join(timeout=0.01)
        return "ended"


class ProcessHost(Host):
    replaceable = True

    def _start(self, job: Job, index: int, state: State, launcher: Connection) -> None:
        with closing(launcher):
            self._process = processes.start(_run_in_process, job, index, state, launcher)

    def end(self) -> str:
        self._process.kill()
        self._process.join()
        self.connection.close()
        code = self._process.exitcode or 0
        return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"


def _run_in_process(job: Job, index: int, state: State, launcher: Connection) -> None:
    threading.Thread(target=_die_with, args=(launcher,), daemon=True).start()
    job.run(index, state, launcher)
    os._exit(0)


def _die_with(launcher: Connection) -> None:
    """The launcher never writes, so this read returns only when it has gone."""
    with suppress(EOFError, OSError):
        launcher.recv()
    os._exit(1)


HOSTS: dict[str, type[Host]] = {"thread": ThreadHost, "process": ProcessHost}
