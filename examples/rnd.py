"""An algorithm with modules and a reward of its own: A3C with random network distillation (Burda et al. 2019).

A predictor learns to imitate a fixed random network. Its error is high in new states, and is added to the reward.
Unlike the paper's agent, this one has a single value head for both kinds of reward.

python run.py configs/breakout.yaml env=venture algorithm=examples/rnd.py:RND intrinsic_weight=0.01
"""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import torch
from torch import Tensor, nn

import async_rl


def mlp(inputs: int, units: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, units), nn.ReLU(), nn.Linear(units, units))


class RND(async_rl.A3C):
    class Settings(async_rl.A3C.Settings):
        intrinsic_weight: async_rl.NonNegative = 0.01
        """The intrinsic reward of a state that is as novel as recent ones were on average."""
        rnd_units: Annotated[async_rl.Count, async_rl.Fixed] = 64
        """The width of the random network and its predictor."""

    groups = {"auxiliary.predictor": "predictor"}  # noqa: RUF012

    @classmethod
    def make_auxiliary(cls, settings: Any, features: int, spec: async_rl.EnvSpec) -> dict[str, nn.Module]:
        sizes = math.prod(spec.frame_shape), settings.rnd_units
        return {"random": mlp(*sizes).requires_grad_(False), "predictor": mlp(*sizes)}

    def setup(self) -> None:
        self.averages: dict[str, Tensor] = {}

    def state_dict(self) -> dict[str, Any]:
        return self.averages

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.averages = state

    def running_mean(self, name: str, values: Tensor) -> Tensor:
        mean = values.mean((0, 1))  # over time and environments
        self.averages[name] = self.averages.get(name, mean).lerp(mean, 0.01)
        return self.averages[name]

    def errors(self, frames: Tensor) -> Tensor:
        difference: Tensor = self.network.auxiliary["predictor"](frames) - self.network.auxiliary["random"](frames)
        return difference.square().mean(-1)

    def losses(self, rollout: async_rl.Rollout) -> Iterator[Tensor | async_rl.Loss]:
        frames = torch.from_numpy(rollout.states[1:, :, -1]).flatten(2).float()  # where each step led
        frames = frames - self.running_mean("frame", frames)
        frames = (frames / (self.running_mean("variance", frames.square()) + 1e-8).sqrt()).clamp(-5, 5)
        with torch.no_grad():
            errors = self.errors(frames)
        novelty = errors / (self.running_mean("error", errors) + 1e-8)
        intrinsic_rewards = self.settings.intrinsic_weight * novelty * ~rollout.dones  # after those comes a reset
        self.meter.note(intrinsic_reward=intrinsic_rewards)
        rollout.rewards += intrinsic_rewards
        yield from super().losses(rollout)
        yield async_rl.Loss(self.errors(frames), "predictor")  # afresh, since each yield brings new weights
