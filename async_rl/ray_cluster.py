"""The way in to Ray, which is an optional extra."""

import logging
import os
import signal
import socket
from importlib import import_module
from typing import Any, NamedTuple

from async_rl.errors import BadInput


class Node(NamedTuple):
    id: str
    address: str
    cores: int


def import_ray() -> Any:
    try:
        return import_module("ray")
    except ImportError:
        raise BadInput("Ray is not installed; it comes with the ray extra: pip install 'async-rl[ray]'") from None


def connect(address: str | None) -> list[Node]:
    """Joins a cluster, and lists the nodes that have cores, this machine first.

    Without an address, Ray joins the cluster that runs on this machine, or else starts one for as long as we run.
    """
    ray = import_ray()
    if not ray.is_initialized():
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        ours = signal.getsignal(signal.SIGTERM)
        try:
            if address not in (None, "auto", "local"):
                _knock(str(address))
            ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError) as error:
            raise BadInput(f"cannot join the Ray cluster at {address}: {' '.join(str(error).split())}") from error
        finally:
            if signal.getsignal(signal.SIGTERM) is not ours:  # Ray's handler would exit without saving
                signal.signal(signal.SIGTERM, ours)
    here = ray.get_runtime_context().get_node_id()
    living = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not living:
        raise BadInput("the Ray cluster has no node with a core")
    nodes = [Node(node["NodeID"], node["NodeManagerAddress"], int(node["Resources"]["CPU"])) for node in living]
    return sorted(nodes, key=lambda node: (node.id != here, node.address))


def _knock(address: str) -> None:
    """Ray would try a dead address for minutes, deaf to Ctrl-C."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdigit() and int(port) < 2**16) or "/" in host:
        raise ValueError("an address is auto, or the head's host and port, as in head:6379")
    socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()


def on_node(node_id: str) -> Any:
    """A `scheduling_strategy` that ties work to one node."""
    return import_ray().util.scheduling_strategies.NodeAffinitySchedulingStrategy(node_id, soft=False)
