"""The parameter actor: it merges what the nodes have learned, and holds their events for the launcher."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from async_rl.training.messages import Differed, Event


class Update(NamedTuple):
    """What has happened on a node since its last exchange."""

    node: str
    change: np.ndarray  # of the flat weights
    steps: int
    events: list[Event | str]  # text says that a learner was replaced
    state: bytes | None  # now and then, the node's optimizer statistics and target network, for checkpoints
    ready: bool
    last_exchange_seconds: float


class Reply(NamedTuple):
    weights: np.ndarray
    steps_elsewhere: int  # since the node's last exchange
    staleness: float
    stop: bool
    emulators_differ: bool


@dataclass
class ExchangeStats:
    exchanges: int = 0
    dropped: int = 0
    staleness: float = 0.0  # the sum over the merged updates
    highest_staleness: float = 0.0
    seconds: float = 0.0


class Status(NamedTuple):
    steps: int  # since the last status
    events: list[Event | str]
    ready: set[str]
    stats: ExchangeStats


class Parameters:
    """Adds each node's change to the weights as it comes. No node waits for another.

    A change's *staleness* is how many changes each other node has merged, on average, since the weights that it
    began from were handed out. Nodes in step have 1. A change that is staler than `max_staleness` is dropped.
    """

    def __init__(self, weights: np.ndarray, nodes: Iterable[str], max_staleness: float) -> None:
        self._weights, self._max_staleness = weights.copy(), max_staleness
        self._version = self._steps = self._steps_told = 0
        self._last_seen = dict.fromkeys(nodes, (0, 0))  # the version and the steps
        self._events: list[Event | str] = []
        self._ready: set[str] = set()
        self._state: bytes | None = None
        self._stats, self._stop = ExchangeStats(), False
        self._emulators_differ = False

    def exchange(self, update: Update) -> Reply:
        version, steps = self._last_seen[update.node]
        staleness = (self._version - version) / max(1, len(self._last_seen) - 1)
        if update.steps or update.change.any():  # a node that is still starting has nothing to merge
            self._merge(update, staleness)
        elsewhere, self._steps = self._steps - steps, self._steps + update.steps
        self._last_seen[update.node] = self._version, self._steps
        self._events += update.events
        self._emulators_differ |= any(isinstance(message, Differed) for message in update.events)
        self._state = update.state or self._state
        if update.ready:
            self._ready.add(update.node)
        return Reply(self._weights, elsewhere, staleness, self._stop, self._emulators_differ)

    def status(self, stop: bool) -> Status:
        """What the launcher has not heard yet. `stop` goes out to the nodes with their next replies."""
        steps, self._steps_told = self._steps - self._steps_told, self._steps
        events, self._events, self._stop = self._events, [], stop
        return Status(steps, events, self._ready, replace(self._stats))

    def snapshot(self) -> tuple[np.ndarray, bytes | None]:
        return self._weights, self._state

    def forget(self, node: str) -> None:
        """A lost node no longer counts among the others."""
        del self._last_seen[node]

    def _merge(self, update: Update, staleness: float) -> None:
        stats = self._stats
        stats.exchanges += 1
        stats.seconds += update.last_exchange_seconds
        if staleness > self._max_staleness:
            stats.dropped += 1
            return
        self._weights = self._weights + update.change
        self._version += 1
        stats.staleness += staleness
        stats.highest_staleness = max(stats.highest_staleness, staleness)
