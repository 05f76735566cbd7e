"""Refuses a run that this machine cannot hold, before anything starts."""

import math
import resource

import numpy as np
import psutil
import torch

from async_rl.config.schema import Config
from async_rl.errors import BadInput
from async_rl.machine import free_memory
from learners.environment import EnvSpec
from learners.replay import replay_bytes

_BYTES_A_PROCESS = 50_000_000  # beside what it shares with the others
_FILES_A_LEARNER, _FILES_A_RUN = 3, 12
_COPIES_OF_A_STATE = 4  # with the activations that learning keeps for it


def memory_needed(config: Config, spec: EnvSpec, learners: int) -> dict[str, tuple[int, str]]:
    """Bytes at the least, by the key that sets them, and what they are for."""
    state = config.phi_length * math.prod(spec.frame_shape) * np.dtype(spec.frame_dtype).itemsize * _COPIES_OF_A_STATE
    steps, batch = config.replay_steps * learners // config.num_learners, getattr(config, "batch_size", 0)
    rollout = (config.async_update_step + 1) * config.envs_per_learner
    longer = "async_update_step" if config.async_update_step > config.envs_per_learner else "envs_per_learner"
    return {
        "replay_size": (
            replay_bytes(steps, spec.frame_shape, spec.frame_dtype, spec.action_size or 0),
            f"{steps:,} steps",
        ),
        "batch_size": (learners * batch * state * bool(steps), f"batches of {batch:,} states of {[*spec.frame_shape]}"),
        longer: (learners * rollout * state, f"rollouts of {rollout:,} states of {[*spec.frame_shape]}"),
        "num_learners": (learners * _BYTES_A_PROCESS * (config.backend != "thread"), f"{learners:,} processes"),
    }


def check_resources(config: Config, spec: EnvSpec, learners_here: int) -> None:
    if config.device == "cuda" and not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise BadInput(f"device: is cuda, but torch {torch.__version__} {cause}; use device=cpu or device=auto")
    needs = memory_needed(config, spec, learners_here)
    if (total := sum(size for size, _ in needs.values())) > (free := free_memory()):
        key = max(needs, key=needs.__getitem__)
        size, what = needs[key]
        rest = f", and the rest {(total - size) / 1e9:,.1f} GB" if size <= free else ""
        raise BadInput(
            f"{key}: {what} need {size / 1e9:,.1f} GB of memory{rest}, but only {free / 1e9:,.1f} GB are free"
        )
    files = psutil.Process().num_fds() + _FILES_A_RUN + _FILES_A_LEARNER * learners_here
    if 0 < (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) < files:
        raise BadInput(f"num_learners: {learners_here} need about {files} open files, and ulimit -n allows {limit}")
