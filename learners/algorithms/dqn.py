"""Deep Q-learning from replay (Mnih et al. 2015), with prioritised replay (Schaul et al. 2016) as an option."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import AfterValidator, Field
from torch import Tensor, nn

from learners.algorithms.base import Loss
from learners.algorithms.off_policy import OffPolicyAlgorithm
from learners.algorithms.q_methods import QSettings
from learners.augmentation import shifted_rows
from learners.environment import EnvSpec
from learners.losses import histogram_loss, huber_loss, value_loss
from learners.replay import Batch
from learners.returns import taken
from networks.field_types import ANY_CASE, Fraction, Real, Whole, at_most
from networks.heads import CategoricalHead, Head, QHead
from networks.network import Network
from networks.noisy import make_noisy
from networks.settings import Defaults, Fixed, Needs, OnlyFor, Unless, Unused

_PRIORITY_EPSILON = 1e-4  # so that every step can still be drawn


def _rising(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] >= bounds[1]:
        raise ValueError("should be [low, high], with low below high")
    return bounds


Range = Annotated[tuple[Real, Real], AfterValidator(_rising)]


class DQN(OffPolicyAlgorithm):
    class Settings(QSettings, OffPolicyAlgorithm.Settings):
        """DQN"""

        q_loss: Annotated[Literal["huber", "squared"], ANY_CASE, Unless("q_bins")] = "huber"
        """`huber`, which clips the TD error to 1, or `squared`."""
        q_bins: Annotated[Annotated[Whole, Field(ge=2)] | None, Fixed, at_most(10_000)] = None
        """HL-Gauss: learn each Q value as a histogram of this many bins; or `null` for one number."""
        q_range: Annotated[Range, Fixed, Needs("q_bins")] = (-10, 10)
        """The returns `[low, high]` that the bins or C51's atoms cover. Q values cannot leave it."""
        noisy: Annotated[bool, Fixed] = False
        """Explore by learned noise in the dense layers. This makes the default of `random_policy` false."""
        max_row_shift: Annotated[
            Whole, OnlyFor("images"), Unused(lambda _, kind: "parts" in kind, "on an image among other parts")
        ] = 0
        """Move each replayed state up or down by up to this many rows. It suits images with a plain background."""
        prioritised_replay: bool = False
        """Replay steps with large TD errors more often."""
        priority_exponent: Annotated[Fraction, Needs("prioritised_replay")] = 0.6
        """α: a step's priority is its last error to this power."""
        importance_exponent: Annotated[Fraction, Needs("prioritised_replay")] = 0.4
        """β at step 0: how far importance weights undo the priorities. It rises to 1 at `total_steps`."""

        def check(self, config: Any) -> None:
            super().check(config)
            if self.max_row_shift >= config.frame_size[0]:
                raise ValueError(f"max_row_shift: should be less than a frame's {config.frame_size[0]} rows")

        def implied_defaults(self) -> dict[str, Any]:
            return super().implied_defaults() | ({"random_policy": False} if self.noisy else {})

        def importance_exponent_at(self, step: int) -> float:
            return self.importance_exponent + (1 - self.importance_exponent) * min(1, step / self.total_steps)

    defaults = (
        Defaults(envs_per_learner=4, async_update_step=4, learning_rate=1e-3, max_gradient_norm=10, batch_size=64)
        .on(double_q=True, dueling=True, n_steps=5)
        .on(epsilon_annealing_choices=(0.01,), epsilon_annealing_probabilities=(1,))
        .on("images", replay_size=200_000, min_replay_size=10_000, updates_per_step=1 / 16)
        .on("images", target_update_steps=1000, epsilon_annealing_steps=50_000)
        .on("vectors", replay_size=100_000, min_replay_size=1000, updates_per_step=1 / 8)
        .on("vectors", target_update_steps=500, epsilon_annealing_steps=10_000)
    )

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        if settings.q_bins:
            edges = _bin_edges(settings)
            return CategoricalHead(features, spec.num_actions, (edges[:-1] + edges[1:]) / 2, settings.dueling)
        return QHead(features, spec.num_actions, settings.dueling)

    @classmethod
    def make_network(cls, settings: Any, torso: nn.Module, features: int, spec: EnvSpec) -> Network:
        network = super().make_network(settings, torso, features, spec)
        if settings.noisy:
            make_noisy(network.torso, network.head)
        return network

    def update(self, batch: Batch) -> Iterator[Tensor | Loss]:
        self.target.update(self.global_step)
        with torch.no_grad():
            targets = self.td_targets(batch)
        if most := self.settings.max_row_shift:
            shifts = self.rng.integers(-most, most, len(targets), endpoint=True)
            batch = batch._replace(states=shifted_rows(batch.states, shifts))
        loss, errors = self.td_loss(batch, targets)
        if self.settings.prioritised_replay:
            priorities = (errors.detach().abs().numpy() + _PRIORITY_EPSILON) ** self.settings.priority_exponent
            self.replay.prioritise(batch.slots, priorities)
            # w = (N P)^−β, over the largest in the batch
            loss = loss * (batch.priorities.min() / batch.priorities) ** self.settings.importance_exponent_at(
                self.global_step
            )
        yield loss

    def bootstrap(self, states: np.ndarray) -> Tensor:
        return self.target.best_q(states, self.settings.double_q)

    def td_loss(self, batch: Batch, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's loss, and the error that sets its priority."""
        if self.settings.q_bins:
            logits = self.distributions_taken(batch)
            q = self.network.head.q_values(logits.detach())
            loss = histogram_loss(logits, targets, _bin_edges(self.settings))
        else:
            q = taken(self.network(batch.states).q_values, batch.actions)
            loss = huber_loss(q, targets) if self.settings.q_loss == "huber" else value_loss(q, targets)
        self.meter.note(q_value=q)
        return loss, targets - q

    def distributions_taken(self, batch: Batch) -> Tensor:
        """What a DistributionalHead says of the actions that were taken: [batch, size]."""
        distributions: Tensor = self.network.head.distributions(self.network.features(batch.states))
        return distributions[torch.arange(len(batch.actions)), batch.actions]


def _bin_edges(settings: Any) -> Tensor:
    low, high = settings.q_range
    return torch.linspace(low, high, settings.q_bins + 1)
