"""Keeps a run's learners going: collects their messages, and notices those that die or hang."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

from async_rl.errors import RunFailed
from async_rl.training.hosts import HOSTS, Host
from async_rl.training.job import Job
from async_rl.training.messages import Event, Failure, Report

_TICK_SECONDS = 0.1
_STARTUP_SECONDS = 300  # on top of hang_seconds: many learners on few cores take long to load their games


class Diverged(RunFailed):
    """The numbers stopped being finite."""


@dataclass
class _Worker:
    host: Host
    steps: int
    idle_seconds: float = 0.0
    ready: bool = False


class WorkerPool:
    """`states` has the latest state of each learner, from which a replacement goes on."""

    def __init__(
        self, job: Job, learners: Iterable[int], states: dict[int, dict[str, Any]], warn: Callable[[str], None]
    ) -> None:
        self._job, self._states, self._warn = job, states, warn
        self._workers: dict[int, _Worker] = {}
        self._unstarted = list(learners)
        self._last_check = time.monotonic()
        self._threaded = job.config.backend == "thread"  # a thread can be neither killed nor replaced
        self.restarts = 0

    @property
    def all_ready(self) -> bool:
        return not self._unstarted and all(worker.ready for worker in self._workers.values())

    def poll(self, seconds: float = _TICK_SECONDS) -> Iterator[Event]:
        """Waits a moment for messages. Raises RunFailed when the run cannot go on."""
        if self._unstarted and not self._job.run_state.done:  # one at a time, so that Ctrl-C is never kept waiting
            self._start(self._unstarted.pop(0))
        indices = {worker.host.connection: index for index, worker in self._workers.items()}
        ready = wait(list(indices), 0 if self._unstarted else min(seconds, _TICK_SECONDS))
        for connection, index in indices.items():
            if connection in ready:
                yield from self._receive(index)
        self._check_for_hangs()

    def finish(self, seconds: float) -> Iterator[Event]:
        """Asks the learners to stop, and passes on their last messages. It waits for none that has not begun."""
        self._job.run_state.stop()
        self._unstarted.clear()
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and any(m.ready or self._threaded for m in self._workers.values()):
            yield from self.poll()

    def network_state(self) -> dict[str, Any]:
        return self._job.network.state_dict()

    def summary(self) -> dict[str, Any]:
        return {"restarts": self.restarts}

    def close(self) -> None:
        self._job.run_state.stop()
        while self._workers:
            self._workers.popitem()[1].host.end()

    def _start(self, index: int) -> None:
        try:
            host = HOSTS[self._job.config.backend](self._job.run, index, self._states.get(index))
        except (OSError, EOFError) as error:
            self._replace(index, f"could not be started ({error})")
        else:
            self._workers[index] = _Worker(host, self._job.run_state.counter.added_by(index))

    def _receive(self, index: int) -> Iterator[Event]:
        worker = self._workers[index]
        try:
            message = worker.host.connection.recv()
        except EOFError, OSError:
            self._replace(index, self._workers.pop(index).host.end())
            return
        if isinstance(message, Failure):
            where = f"\n{message.traceback}".rstrip()
            raise (Diverged if message.diverged else RunFailed)(f"learner {index} failed: {message.error}{where}")
        if isinstance(message, Report):
            worker.idle_seconds *= worker.ready  # start-up does not count towards a hang
            worker.ready, self._states[index] = True, message.state
        yield message

    def _check_for_hangs(self) -> None:
        now = time.monotonic()
        # A long gap means that the launcher itself stood still, as after Ctrl-Z, and is no learner's fault.
        elapsed, self._last_check = min(now - self._last_check, 1.0), now
        limit = self._job.config.hang_seconds
        for index, worker in list(self._workers.items()):
            steps = self._job.run_state.counter.added_by(index)
            worker.idle_seconds = worker.idle_seconds + elapsed if steps == worker.steps else 0.0
            worker.steps = steps
            if worker.idle_seconds > limit + (0 if worker.ready else _STARTUP_SECONDS):
                self._workers.pop(index).host.end()
                self._replace(index, f"hung: it took no step for {worker.idle_seconds:.0f} s (see hang_seconds)")

    def _replace(self, index: int, fate: str) -> None:
        config = self._job.config
        if self._job.run_state.done:
            return
        if self._threaded:
            raise RunFailed(f"learner {index} {fate}, and a thread cannot be replaced")
        if self.restarts >= config.max_restarts:
            raise RunFailed(f"learner {index} {fate}, and max_restarts ({config.max_restarts}) is used up")
        self.restarts += 1
        self._warn(f"learner {index} {fate}; replacing it ({self.restarts} of {config.max_restarts})")
        self._unstarted.append(index)
