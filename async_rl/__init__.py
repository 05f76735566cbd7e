"""Asynchronous deep reinforcement learning for Atari, on CPUs. What is listed here is the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers, which cannot follow `__getattr__`
    from async_rl.api import resume as resume
    from async_rl.api import train as train
    from async_rl.building import make_environment as make_environment
    from async_rl.building import make_network as make_network
    from async_rl.config.resolve import load_config as load_config
    from async_rl.errors import BadInput as BadInput
    from async_rl.errors import RunFailed as RunFailed
    from async_rl.evaluation.agent import load as load
    from learners.action_handler import ActionHandler as ActionHandler
    from learners.action_handler import ActionPolicy as ActionPolicy
    from learners.algorithms.base import Algorithm as Algorithm
    from learners.frame_buffer import FrameBuffer as FrameBuffer
    from learners.learner import Learner as Learner
    from learners.transitions import transitions as transitions

# Imported on first use, so that the command line can catch Ctrl-C and show its help before torch has loaded.
_HOMES = {
    "train": "async_rl.api",
    "resume": "async_rl.api",
    "load": "async_rl.evaluation.agent",
    "transitions": "learners.transitions",
    "ActionHandler": "learners.action_handler",
    "ActionPolicy": "learners.action_handler",
    "FrameBuffer": "learners.frame_buffer",
    "Learner": "learners.learner",
    "Algorithm": "learners.algorithms.base",
    "BadInput": "async_rl.errors",
    "RunFailed": "async_rl.errors",
    "load_config": "async_rl.config.resolve",
    "make_environment": "async_rl.building",
    "make_network": "async_rl.building",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'async_rl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
