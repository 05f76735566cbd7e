"""The config keys that every algorithm has. The defaults declared here are those of Mnih et al. 2016."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from learners.exploration import ExplorationSettings
from networks.field_types import ANY_CASE, Count, Fraction, Positive, Real, Whole, at_most
from networks.settings import Bookkeeping, Fixed, Needs, Unless, Unused
from networks.torsos import TORSOS

_NO_LAYERS_TO_NORMALISE = Unused(
    lambda values, kind: values["network"] not in TORSOS and "continuous" not in kind, "on a plug-in network"
)
_NO_LAYERS_FOR_A_GPU = Unused(
    lambda values, _: values["network"] == "flat" and values["device"] == "cuda",
    "on the flat network, since only a torso's layers run on a GPU",
)


class LearnerSettings(ExplorationSettings):
    """Learning"""

    total_steps: Count = 80_000_000
    """Stop after this many steps, counted over all learners. The learning rate anneals towards it."""
    phi_length: Annotated[Count, Fixed, at_most(1_024)] = 4
    """The frame stack: how many frames make a state."""
    async_update_step: Annotated[Count, at_most(1_000_000)] = 5
    """The rollout's length: steps that each environment takes between updates."""
    compress_rewards: bool = False
    """Learn from rewards' signed square roots, in units of their mean size so far, in place of clipping them."""
    reward_clip_vals: Annotated[tuple[Real, Real] | None, Unless("compress_rewards")] = (-1, 1)
    """Learn from rewards clipped to `[low, high]`, or `null` not to clip. Scores are never clipped."""
    reward_scale: Positive = 1
    """Learn from rewards times this, after any clipping or compression."""
    discount: Fraction = 0.99
    """γ, the weight of the next step's return."""
    learning_rate: Positive = 7e-4
    """The learning rate at step 0."""
    anneal_learning_rate: bool = True
    """Lower the learning rate linearly, to 0 at `total_steps`."""
    learning_rate_drop_steps: tuple[Count, ...] = Field((), examples=[(1_000_000, 2_000_000)])
    """A list of steps at each of which the learning rate drops, on top of any annealing."""
    learning_rate_drop_factor: Annotated[Fraction, Needs("learning_rate_drop_steps")] = 0.5
    """What each drop multiplies the learning rate by."""
    max_gradient_norm: Positive | None = 40
    """Clip the gradient to this norm, or `null` not to."""
    loss_reduction: Annotated[Literal["mean", "sum"], ANY_CASE] = "sum"
    """`sum` the losses of a rollout's steps, as the paper does, or take their `mean`."""
    layer_norm: Annotated[bool, Fixed, _NO_LAYERS_TO_NORMALISE] = False
    """Normalise the dense layers' outputs."""
    device: Annotated[Literal["cpu", "cuda", "auto"], ANY_CASE, _NO_LAYERS_FOR_A_GPU] = "cpu"
    """Where learners run the torso: `cpu`, `cuda`, or `auto` for a GPU if there is one and the torso is large."""
    seed: Annotated[Whole, Bookkeeping] = 0
    """Seeds the first weights, the environments and all sampling. With one learner, `latest.pt` repeats bit for bit."""

    @model_validator(mode="after")
    def _check_reward_clipping(self) -> Self:
        if self.reward_clip_vals and self.reward_clip_vals[0] >= self.reward_clip_vals[1]:
            raise ValueError("reward_clip_vals: should be [low, high], with low below high")
        return self

    def learning_rate_at(self, step: int) -> float:
        left = max(0, 1 - step / self.total_steps) if self.anneal_learning_rate else 1
        drops = sum(step >= drop for drop in self.learning_rate_drop_steps)
        return self.learning_rate * left * self.learning_rate_drop_factor**drops

    def steps_per_update(self, envs: int) -> int:
        """How many of a rollout's steps one gradient is from."""
        return envs * self.async_update_step

    @property
    def has_target_network(self) -> bool:
        return False

    @property
    def replay_steps(self) -> int:
        """How many steps all the learners together keep for replay."""
        return 0

    @property
    def steps_before_learning(self) -> int:
        return 0
