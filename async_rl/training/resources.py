"""Refuses a run that this machine cannot hold, before anything starts."""

import psutil
import torch

from async_rl.config.schema import Config
from async_rl.errors import BadInput
from learners.environment import EnvSpec
from learners.replay import replay_bytes


def check_resources(config: Config, spec: EnvSpec, learners_here: int) -> None:
    if config.device == "cuda" and not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise BadInput(f"device: is cuda, but torch {torch.__version__} {cause}; use device=cpu or device=auto")
    if steps := config.replay_steps * learners_here // config.num_learners:
        needed = replay_bytes(steps, spec.frame_shape, spec.frame_dtype, spec.action_size or 0)
        if needed > (available := psutil.virtual_memory().available):
            raise BadInput(
                f"replay_size: {steps:,} steps need {needed / 1e9:,.1f} GB of memory,"
                f" but only {available / 1e9:,.1f} GB are free"
            )
