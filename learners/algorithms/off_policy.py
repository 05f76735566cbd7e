"""Algorithms that keep their steps in a replay buffer, and learn from samples of them."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from learners.algorithms.base import Algorithm, Loss, yielded
from learners.algorithms.target import TargetNetwork
from learners.env_runner import Step
from learners.replay import Batch, ReplayBuffer
from learners.returns import one_step_returns
from learners.rollout import Rollout
from networks.field_types import Count, Positive, Whole


class OffPolicyAlgorithm(Algorithm):
    class Settings(TargetNetwork.Settings):
        """Replay"""

        replay_size: Count = 1_000_000
        """Steps kept for replay. Each learner keeps its share."""
        min_replay_size: Whole = 50_000
        """Steps to collect before learning, also after a resume."""
        batch_size: Count = 32
        """Steps replayed in each update."""
        updates_per_step: Positive = 0.25
        """Updates for each step that a learner takes."""
        n_steps: Count = 1
        """Rewards in a replayed return, before it bootstraps."""

        def check(self, config: Any) -> None:
            super().check(config)
            if self.min_replay_size > self.replay_size:
                raise ValueError(f"min_replay_size: is more than replay_size ({self.replay_size})")

        @property
        def replay_steps(self) -> int:
            return min(self.replay_size, self.total_steps)

        @property
        def steps_before_learning(self) -> int:
            return self.min_replay_size

    replay: ReplayBuffer
    _own_steps, _updates_due = 0, 0.0

    @cached_property
    def target(self) -> TargetNetwork:
        return TargetNetwork(self)

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        return self.choose(self.network.act(rollout.states[t]).logits)

    def record(self, rollout: Rollout, t: int, step: Step) -> None:
        # A truncated episode's last state is kept, to be valued when it is replayed: its value now would go stale.
        actions, frames = rollout.actions[t].numpy(), rollout.states[t + 1, :, -1]
        if not self._own_steps:
            size = self.settings.replay_steps // self.shared.num_learners
            self.replay = ReplayBuffer(size, rollout.states[t], actions, self.settings.n_steps, self.rng)
        reached = frames if step.final_states is None else step.final_states[:, -1]
        extras = {name: values[t].numpy() for name, values in rollout.extras.items()}
        self.replay.add(actions, rollout.rewards[t].numpy(), self.settings.discount * ~step.terminal, reached, extras)
        if step.finished:
            self.replay.start_episodes(step.done, frames)
        self._own_steps, self.has_recorded = self._own_steps + len(actions), True

    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        if not self._own_steps:
            raise TypeError("nothing is in replay: an override of record must call super().record")
        if self._own_steps * self.shared.num_learners >= self.settings.min_replay_size:
            self._updates_due += self.settings.updates_per_step * rollout.rewards.numel()
        while self._updates_due >= 1:
            self._updates_due -= 1
            yield from yielded(self.update(self.replay.sample(self.settings.batch_size)))

    @abstractmethod
    def update(self, batch: Batch) -> Iterator[Tensor | Loss]:
        """The losses of one update. It calls `self.target.update(self.global_step)` once."""

    def td_targets(self, batch: Batch) -> Tensor:
        return one_step_returns(batch.rewards, batch.discounts, self.bootstrap(batch.next_states))
