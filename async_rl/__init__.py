"""Asynchronous deep reinforcement learning for Atari, on CPUs. What is listed here is the whole public API."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line can catch Ctrl-C and show its help before torch has loaded.
_HOMES = {
    "train": "async_rl.api",
    "resume": "async_rl.api",
    "load": "async_rl.playing.agent",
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
