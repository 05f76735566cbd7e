"""Algorithms that keep their steps in a replay buffer, and learn from samples of them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from torch import Tensor

from learners.algorithms.base import Algorithm, Loss, yielded
from learners.algorithms.target import TargetNetwork
from learners.env_runner import Step
from learners.replay import Batch, ReplayBuffer
from learners.returns import one_step_returns
from learners.rollout import Rollout
from networks.field_types import Count, Positive, Whole, at_most
from networks.settings import Bookkeeping, Unused

_WITHOUT_A_SHARED_DISK = Unused(lambda values, _: values["backend"] == "ray", "on the ray back end")


class OffPolicyAlgorithm(Algorithm):
    class Settings(TargetNetwork.Settings):
        """Replay"""

        replay_size: Count = 1_000_000
        """Steps kept for replay. Each learner keeps its share."""
        min_replay_size: Whole = 50_000
        """Steps to collect before learning, also after a resume."""
        batch_size: Annotated[Count, at_most(1_000_000)] = 32
        """Steps replayed in each update."""
        updates_per_step: Positive = 0.25
        """Updates for each step that a learner takes."""
        n_steps: Annotated[Count, at_most(10_000)] = 1
        """Rewards in a replayed return, before it bootstraps."""
        save_replay: Annotated[bool, Bookkeeping, _WITHOUT_A_SHARED_DISK] = False
        """Keep the replay buffers in the run folder, so that a resumed run need not fill them again."""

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
        if not hasattr(self, "replay"):
            self.replay = self._new_replay(rollout.states[t], actions)
        elif not self.has_recorded:  # it was loaded, and its episodes were left unfinished
            self.replay.start_episodes(np.ones(self.num_envs, bool), rollout.states[t, :, -1])
        reached = frames if step.final_states is None else step.final_states[:, -1]
        extras = {name: values[t].numpy() for name, values in rollout.extras.items()}
        self.replay.add(actions, rollout.rewards[t].numpy(), self.settings.discount * ~step.terminal, reached, extras)
        if step.finished:
            self.replay.start_episodes(step.done, frames)
        self._own_steps, self.has_recorded = self._own_steps + len(actions), True

    def load_replay(self, saved: Mapping[str, np.ndarray]) -> None:
        """From a `ReplayBuffer.state_dict()`, before the first rollout."""
        frames, actions = saved["frames"], saved["actions"]
        states = frames[:, :1].repeat(self.settings.phi_length, axis=1)
        replay = self._new_replay(states, actions[:, 0])
        replay.load_state_dict({**{name: saved[name] for name in saved if name != "frames"}, "frames": frames})
        self.replay, self._own_steps = replay, int(saved["added"])

    def _new_replay(self, states: np.ndarray, actions: np.ndarray) -> ReplayBuffer:
        size = self.settings.replay_steps // self.shared.num_learners
        return ReplayBuffer(size, states, actions, self.settings.n_steps, self.rng)

    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        if not self.has_recorded:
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
