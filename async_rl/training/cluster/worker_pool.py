"""The launcher's side of a run on a cluster: it starts the nodes, and notices those that are lost."""

import math
import pickle
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from async_rl.errors import RunFailed
from async_rl.ray_cluster import Node, connect, import_ray, on_node
from async_rl.training.cluster.node import NodeSpec, run_node
from async_rl.training.cluster.parameters import ExchangeStats
from async_rl.training.cluster.wire import ParameterActor
from async_rl.training.job import Job
from async_rl.training.messages import Event, Report
from learners.environment import EnvSpec
from networks.pickling import pickled

_TICK_SECONDS = 0.25
_SECONDS_TO_START = 60


def spread(learners: int, nodes: Sequence[Node]) -> dict[Node, list[int]]:
    """Each learner goes to the node that is then the least busy for its size."""
    shares: dict[Node, list[int]] = {node: [] for node in nodes}
    for index in range(learners):
        shares[min(nodes, key=lambda node: (len(shares[node]) + 1) / node.cores)].append(index)
    return {node: indices for node, indices in shares.items() if indices}


class RayWorkerPool:
    """Stands in for a WorkerPool. The job's network and counter only mirror the parameter actor here."""

    def __init__(self, job: Job, spec: EnvSpec, states: dict[int, dict[str, Any]], warn: Callable[[str], None]) -> None:
        self._job, self._spec, self._states, self._warn = job, spec, states, warn
        self._shares = spread(job.config.num_learners, connect(job.config.ray_address))
        self._ray = import_ray()
        self._parameters: Any = None
        self._tasks: dict[Any, Node] = {}
        self._ready: set[str] = set()
        self._ready_by = math.inf
        self._stats, self._lost_nodes, self._restarts = ExchangeStats(), 0, 0

    @property
    def all_ready(self) -> bool:
        return bool(self._ready) and all(node.id in self._ready for node in self._tasks.values())

    def poll(self) -> Iterator[Event]:
        if self._parameters is None:
            self._start()
        for task in self._ray.wait(list(self._tasks), num_returns=len(self._tasks), timeout=_TICK_SECONDS)[0]:
            self._account_for(task)
        status = self._ask(self._parameters.status.remote(self._job.run_state.done))
        self._job.run_state.counter.add_from_outside(status.steps)
        self._ready, self._stats = status.ready, status.stats
        for message in status.events:
            if isinstance(message, str):
                self._restarts += 1
                self._warn(message)
                continue
            if isinstance(message, Report):
                self._states[message.learner] = message.state
            yield message
        if time.monotonic() > self._ready_by:
            self._ready_by = math.inf
            for node in self._tasks.values():
                if node.id not in self._ready:
                    self._warn(f"node {node.address} has not started yet; it waits if other Ray work has its cores")
        if not self._tasks and not self._job.run_state.done:
            raise RunFailed("every node is lost")

    def finish(self, seconds: float) -> Iterator[Event]:
        self._job.run_state.stop()
        deadline = time.monotonic() + seconds
        while self._tasks and time.monotonic() < deadline:
            yield from self.poll()

    def network_state(self) -> dict[str, Any]:
        """The merged weights, with the optimizer statistics and target network of the node that last sent its own."""
        network = self._job.network
        if self._parameters is not None:
            weights, state = self._ask(self._parameters.snapshot.remote())
            if state:
                network.load_state_dict(pickle.loads(state))
            network.arrays["weights"][:] = weights
        return network.state_dict()

    def summary(self) -> dict[str, Any]:
        stats = self._stats
        cluster = {
            "nodes": len(self._shares),
            "lost_nodes": self._lost_nodes,
            "exchanges": stats.exchanges,
            "exchange_bytes": 2 * self._job.network.arrays["weights"].nbytes,
            "exchange_seconds": stats.seconds / max(1, stats.exchanges),
            "staleness": stats.staleness / max(1, stats.exchanges - stats.dropped),
            "highest_staleness": stats.highest_staleness,
            "dropped": stats.dropped,
        }
        return {"restarts": self._restarts, "cluster": cluster}

    def close(self) -> None:
        """Ends the nodes' work. The parameter actor lasts as long as this object, for the last checkpoint."""
        self._job.run_state.stop()
        while self._tasks:
            with suppress(self._ray.exceptions.RayError):
                self._ray.cancel(self._tasks.popitem()[0], force=True)

    def _start(self) -> None:
        ray, job = self._ray, self._job
        here = on_node(ray.get_runtime_context().get_node_id())
        actor = ray.remote(ParameterActor).options(num_cpus=0, scheduling_strategy=here)
        network = pickled((job.network.new_module(), job.network.state_dict()))
        names, steps = [node.id for node in self._shares], job.run_state.counter.total()
        spec = NodeSpec(job.config, self._spec, network, job.parts, steps, len(names), self._states)
        self._ready_by = time.monotonic() + _SECONDS_TO_START
        self._parameters = actor.remote(job.network.arrays["weights"], names, job.config.max_staleness)
        for node, learners in self._shares.items():
            needs = {"num_cpus": min(len(learners), node.cores), "scheduling_strategy": on_node(node.id)}
            task = ray.remote(max_retries=0, max_calls=1, **needs)(run_node)
            self._tasks[task.remote(node.id, learners, spec, self._parameters)] = node

    def _account_for(self, task: Any) -> None:
        node = self._tasks.pop(task)
        try:
            error = self._ray.get(task)
        except self._ray.exceptions.RayTaskError as crash:
            raise RunFailed(f"node {node.address} failed: {type(crash.cause).__name__}: {crash.cause}") from crash
        except self._ray.exceptions.RayError:
            self._lost_nodes += 1
            self._ask(self._parameters.forget.remote(node.id))
            learners = ", ".join(map(str, self._shares[node]))
            self._warn(f"node {node.address} is lost, with learners {learners}; nodes left: {len(self._tasks)}")
            return
        if error:
            raise (type(error) if isinstance(error, RunFailed) else RunFailed)(f"node {node.address}: {error}")

    def _ask(self, call: Any) -> Any:
        try:
            return self._ray.get(call)
        except self._ray.exceptions.RayError as error:
            raise RunFailed("the parameter actor is lost; resume goes on from the last checkpoint") from error
