"""Hosts start, watch and stop one learner each. That is all that differs between back ends."""

import threading
from collections.abc import Callable
from contextlib import closing
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, Protocol

from async_rl.processes import Child


class Host(Protocol):
    """Runs `target(*args, connection)`. Each has a pipe of its own, so one that dies mid-message blocks nobody."""

    @property
    def connection(self) -> Connection: ...

    def end(self) -> str:
        """Stops the learner where that is possible, and says how it ended."""


class ThreadHost:
    def __init__(self, target: Callable[..., object], *args: Any) -> None:
        self.connection, learners_end = Pipe()

        def run() -> None:
            with closing(learners_end):
                target(*args, learners_end)

        self._thread = threading.Thread(target=run, name="async-rl learner", daemon=True)
        self._thread.start()

    def end(self) -> str:
        self.connection.close()
        self._thread.join(timeout=0.01)
        return "ended"


HOSTS: dict[str, Callable[..., Host]] = {"thread": ThreadHost, "process": Child, "ray": Child}
