"""What runs on each node: a pool of process learners, and the exchanges that keep its weights near the others'."""

import math
import pickle
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from async_rl import plugins
from async_rl.building import share
from async_rl.config.schema import Config
from async_rl.errors import BadInput, RunFailed
from async_rl.training.cluster import wire
from async_rl.training.cluster.parameters import Reply, Update
from async_rl.training.global_dict import RunState
from async_rl.training.job import Job
from async_rl.training.messages import Event, Report
from async_rl.training.resources import check_resources
from async_rl.training.worker_pool import WorkerPool
from learners.environment import EnvSpec
from networks.network import FROZEN
from networks.shared import SharedNetwork

_SECONDS_BETWEEN_STATES = 5
_SECONDS_TO_STOP = 2


class NodeSpec(NamedTuple):
    config: Config
    spec: EnvSpec
    network: bytes  # the module and the shared state; they can be unpickled only after the plug-ins are imported
    parts: bytes
    steps: int
    nodes: int
    learner_states: dict[int, dict[str, Any]]


def run_node(name: str, learners: list[int], node: NodeSpec, parameters: Any) -> Exception | None:
    """Returns any error, which Ray would otherwise wrap in one of its own."""
    config = node.config
    try:
        check_resources(config, node.spec, len(learners))
        plugins.import_sources(*config.plugin_names())
        module, state = pickle.loads(node.network)
        network, run_state = share(config, module), RunState(config.num_learners, node.steps, config.total_steps)
        network.load_state_dict(state)
        link = Link(name, node.nodes, network, run_state, partial(wire.send, parameters))
        job = Job(config, network, run_state, node.parts)
        with closing(WorkerPool(job, learners, node.learner_states, link.warn)) as workers:
            while not run_state.done:
                due = time.monotonic() + config.exchange_every_seconds
                while (left := due - time.monotonic()) > 0 and not run_state.done:
                    link.add_events(workers.poll(left))
                link.exchange(
                    workers.all_ready, state_age=min(_SECONDS_BETWEEN_STATES, config.checkpoint_every_seconds)
                )
            link.add_events(workers.finish(_SECONDS_TO_STOP))
            link.exchange(ready=True, state_age=0)
    except (BadInput, RunFailed) as error:
        return error
    return None


class Link:
    """A node's end of the exchanges. Its learners go on pushing meanwhile, and none of that is lost."""

    def __init__(
        self, name: str, nodes: int, network: SharedNetwork, run_state: RunState, send: Callable[[Update], Reply]
    ) -> None:
        self._name, self._network, self._run_state, self._send = name, network, run_state, send
        self._nodes = nodes
        self._weights = network.arrays["weights"]
        self._base, self._steps = self._weights.copy(), run_state.counter.total()
        self._events: list[Event | str] = []
        self._seconds = self._staleness = 0.0
        self._last_state, self._pushes_at_start = -math.inf, network.pushes.total()

    def warn(self, line: str) -> None:
        self._events.append(line)

    def add_events(self, events: Iterable[Event]) -> None:
        for message in events:
            if isinstance(message, Report):
                message.means.update(staleness=self._staleness, exchange_seconds=self._seconds)
            self._events.append(message)

    def exchange(self, ready: bool, state_age: float) -> None:
        """The optimizer's state goes along if it was last sent `state_age` seconds ago, or more."""
        started, state = time.monotonic(), None
        sent, steps = self._weights.copy(), self._run_state.counter.total()
        # The state of a node that has yet to push would put blank statistics in the place of another node's.
        if self._network.pushes.total() > self._pushes_at_start and started - self._last_state >= state_age:
            state, self._last_state = pickle.dumps(self._network.state_dict()), started
        events, self._events = self._events, []
        change = sent - self._base
        if FROZEN in self._network.spans:  # observation statistics: their sum over the nodes would overshoot
            change[self._network.spans[FROZEN]] /= self._nodes
        reply = self._send(Update(self._name, change, steps - self._steps, events, state, ready, self._seconds))
        self._weights += reply.weights - sent
        self._run_state.counter.add_from_outside(reply.steps_elsewhere)
        self._base, self._steps = reply.weights.copy(), steps + reply.steps_elsewhere
        self._seconds, self._staleness = time.monotonic() - started, reply.staleness
        if reply.emulators_differ:
            self._run_state.note_difference()
        if reply.stop:
            self._run_state.stop()
