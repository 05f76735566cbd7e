"""The global dict, alike in threads and processes."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

import numpy as np

from async_rl.training.messages import Episode, Message, Report, Warned
from networks.shared_memory import SharedArray, SharedCounter


class RunState:
    """The step counter, the flag to stop and the flag to leave the compiled emulator, in shared memory."""

    def __init__(self, num_learners: int, steps: int, total_steps: int) -> None:
        self.counter, self._total_steps = SharedCounter(num_learners, start=steps), total_steps
        self._stop, self._emulators_differ = SharedArray(1, np.bool_), SharedArray(1, np.bool_)

    def stop(self) -> None:
        self._stop.array[0] = True

    def note_difference(self) -> None:
        self._emulators_differ.array[0] = True

    def emulators_differ(self) -> bool:
        return bool(self._emulators_differ.array[0])

    @property
    def done(self) -> bool:
        # Learners see the budget's end for themselves, so a run's length does not depend on the launcher's timing.
        return bool(self._stop.array[0]) or self.counter.total() >= self._total_steps


class GlobalDict(MutableMapping[str, Any]):
    """One learner's view of the run. `global_dict["counter"] += n` adds n to that learner's own slot."""

    def __init__(self, state: RunState, learner: int, send: Callable[[Message], None]) -> None:
        self._state, self._learner, self._send = state, learner, send
        self._counter_as_read = state.counter.total()
        self._others: dict[str, Any] = {
            "add_reward": self._add_reward,
            "add_report": self._add_report,
            "add_warning": lambda text: send(Warned(text)),
        }

    def __getitem__(self, key: str) -> Any:
        if key == "counter":
            self._counter_as_read = self._state.counter.total()
            return self._counter_as_read
        return self._state.done if key == "done" else self._others[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if key == "counter":
            self._state.counter.add(self._learner, value - self._counter_as_read)
            self._counter_as_read = value
        elif key != "done":
            self._others[key] = value
        elif value:
            self._state.stop()

    def __delitem__(self, key: str) -> None:
        del self._others[key]

    def __iter__(self) -> Iterator[str]:
        return iter(["counter", "done", *self._others])

    def __len__(self) -> int:
        return 2 + len(self._others)

    def _add_reward(self, score: float, **details: Any) -> None:
        self._send(Episode(self._learner, self._state.counter.total(), score, details))

    def _add_report(self, **report: Any) -> None:
        self._send(Report(self._learner, **report))
