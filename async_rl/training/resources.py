"""Refuses a run that this machine cannot hold, before anything starts."""

import psutil
import torch

from async_rl.building import EnvSpec
from async_rl.config.resolve import algorithm_class
from async_rl.config.schema import Config
from async_rl.errors import BadInput
from learners.replay import replay_bytes


def check_resources(config: Config, spec: EnvSpec, learners_here: int) -> None:
    if config.device == "cuda" and not torch.cuda.is_available():
        cause = "finds no GPU" if torch.version.cuda else "is a build without CUDA"
        raise BadInput(f"device: is cuda, but torch {torch.__version__} {cause}; use device=cpu or device=auto")
    if "replay_size" in algorithm_class(config.algorithm).keys:
        steps = config.replay_steps * learners_here // config.num_learners
        needed = replay_bytes(steps, spec.frame_shape, spec.frame_dtype, len(spec.action_bounds or ()))
        if needed > (available := psutil.virtual_memory().available):
            raise BadInput(
                f"replay_size: {steps:,} steps need {needed / 1e9:,.1f} GB of memory,"
                f" but only {available / 1e9:,.1f} GB are free"
            )
