"""What DQN, DDPG, TD3 and SAC share: they keep their steps, and learn from samples of them."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.base import Algorithm, Loss
from learners.algorithms.target import Target
from learners.env_runner import Step
from learners.losses import value_loss
from learners.replay import Batch, ReplayBuffer
from learners.returns import one_step_returns
from learners.rollout import Rollout
from networks.continuous_heads import ActorCriticHead


class OffPolicyAlgorithm(Algorithm):
    keys = Target.keys | {"replay_size", "min_replay_size", "batch_size", "updates_per_step", "n_steps"}
    replay: ReplayBuffer

    def setup(self) -> None:
        self.target = Target(self)
        self.step = 0  # the global counter
        self._own_steps, self._updates_due = 0, 0.0

    def prepare(self, step: int) -> None:
        self.step = step

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        return self.choose(self.network.act(rollout.states[t]).preferences)

    def record(self, rollout: Rollout, t: int, step: Step) -> None:
        # A cut episode's last state is kept, to be valued when it is replayed: its value now would go stale.
        actions, frames = rollout.actions[t].numpy(), rollout.states[t + 1, :, -1]
        if not self._own_steps:
            size = self.settings.replay_steps // self.shared.num_learners
            self.replay = ReplayBuffer(size, rollout.states[t], actions, self.settings.n_steps, self.rng)
        reached = frames if step.final_states is None else step.final_states[:, -1]
        self.replay.add(actions, rollout.rewards[t].numpy(), self.settings.discount * ~step.terminal, reached)
        if step.finished:
            self.replay.start_episodes(step.done, frames)
        self._own_steps += len(actions)

    def losses(self, rollout: Rollout) -> Iterator[Loss]:
        if self._own_steps * self.shared.num_learners >= self.settings.min_replay_size:
            self._updates_due += self.settings.updates_per_step * rollout.rewards.numel()
        while self._updates_due >= 1:
            self._updates_due -= 1
            yield from self.update(self.replay.sample(self.settings.batch_size))

    @abstractmethod
    def update(self, batch: Batch) -> Iterator[Loss]:
        """The losses of one update."""

    @torch.no_grad()
    def returns(self, batch: Batch) -> Tensor:
        return one_step_returns(batch.rewards, batch.discounts, self.bootstrap(batch.next_states))


class OffPolicyActorCritic(OffPolicyAlgorithm):
    """For continuous actions. Only the critics' loss trains the torso, which the actor reads too."""

    action_spaces = ("continuous",)
    keys = OffPolicyAlgorithm.keys | {"twin_critics"}

    @cached_property
    def online(self) -> ActorCriticHead:
        assert isinstance(self.network.module.head, ActorCriticHead)
        return self.network.module.head

    @cached_property
    def target_head(self) -> ActorCriticHead:
        assert isinstance(self.target.network.module.head, ActorCriticHead)
        return self.target.network.module.head

    @torch.no_grad()
    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        if self.step < self.settings.min_replay_size:  # an untrained actor would hardly move
            return self.rng.uniform(-1, 1, rollout.actions.shape[1:]).astype(np.float32)
        return self.choose(self.online.actor(self.network.features(rollout.states[t])))

    def critic_loss(self, batch: Batch, features: Tensor) -> Loss:
        q = self.online.q(features, batch.actions)
        self.meter.note(q_value=q)
        return Loss(value_loss(q, self.returns(batch)).sum(0))
