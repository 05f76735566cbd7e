"""One-step Q (Algorithm 1), one-step Sarsa and n-step Q (Algorithm S2) of Mnih et al. 2016.

They differ only in the returns that Q(s, a) is trained towards.
"""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.base import Algorithm, Loss
from learners.algorithms.target import TargetNetwork
from learners.environment import EnvSpec
from learners.losses import value_loss
from learners.returns import greedy_values, lambda_returns, n_step_returns, one_step_returns, taken
from learners.rollout import Rollout
from networks.field_types import Fraction
from networks.heads import Head, QHead
from networks.local import LocalNetwork
from networks.settings import Defaults, Fixed


class QSettings(TargetNetwork.Settings):
    """Q-learning"""

    random_policy: bool = True
    double_q: bool = False
    """Let the online network choose the next action, and the target network value it."""
    dueling: Annotated[bool, Fixed] = False
    """Split Q values into a value and advantages."""


class AsyncQLearning(Algorithm):
    Settings = QSettings
    defaults = Defaults(learning_rate=1e-3, target_update_steps=1000, epsilon_annealing_steps=50_000).on(
        "images", dueling=True, epsilon_annealing_steps=100_000, epsilon_annealing_probabilities=(0.35, 0.6, 0.05)
    )

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        return QHead(features, spec.num_actions, settings.dueling)

    @cached_property
    def target(self) -> TargetNetwork:
        return TargetNetwork(self)

    def begin_rollout(self, step: int) -> None:
        self.target.update(step)
        super().begin_rollout(step)

    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        q = self.network.unroll(rollout.states[:-1], rollout.dones).q_values
        with torch.no_grad():
            returns = self.returns(rollout, q)
        q_taken = taken(q, rollout.actions)
        self.meter.note(q_value=q_taken)
        self.meter.note_explained_variance(q_taken, returns)
        yield value_loss(q_taken, returns)

    @abstractmethod
    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        """The return for each step, given the online Q values in the states that the learner acted in."""

    def bootstrap(self, states: np.ndarray) -> Tensor:
        return self.target.best_q(states, self.settings.double_q)

    def next_q(self, network: LocalNetwork, rollout: Rollout, q: Tensor) -> Tensor:
        """A network's Q values in the state after each step. The online ones are known but for the last."""
        known = q[1:].unbind() if network is self.network else ()
        return torch.stack([*known, *(network(states).q_values for states in rollout.states[1 + len(known) :])])

    def next_values(self, rollout: Rollout, q: Tensor) -> Tensor:
        next_q = self.next_q(self.target.network, rollout, q)
        return greedy_values(next_q, self.next_q(self.network, rollout, q) if self.settings.double_q else next_q)


class OneStepQ(AsyncQLearning):
    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        return one_step_returns(rollout.rewards, rollout.discounts, self.next_values(rollout, q))


class NStepQ(AsyncQLearning):
    class Settings(QSettings):
        """n-step Q"""

        q_lambda: Fraction = 1
        """λ of Peng's Q(λ); 1 gives the paper's n-step returns."""

    defaults = Defaults().on("images", envs_per_learner=8)

    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        if self.settings.q_lambda == 1:  # only the last state's value counts, which saves evaluating the others
            return n_step_returns(rollout.rewards, rollout.discounts, self.bootstrap(rollout.states[-1]))
        return lambda_returns(rollout.rewards, rollout.discounts, self.next_values(rollout, q), self.settings.q_lambda)


class OneStepSarsa(AsyncQLearning):
    ignores = ("double_q",)
    _next_actions: np.ndarray | None = None

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        actions = super().act(rollout, t)
        return self._next_actions if t == 0 and self._next_actions is not None else actions

    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        # The last step's return needs the action after it, so that is chosen now and opens the next rollout.
        self._next_actions = self.choose(self.network(rollout.states[-1]).q_values)
        next_actions = torch.cat([rollout.actions[1:], torch.from_numpy(self._next_actions)[None]])
        next_values = taken(self.next_q(self.target.network, rollout, q), next_actions)
        return one_step_returns(rollout.rewards, rollout.discounts, next_values)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        actions = self.choose(self.network(states).q_values)
        return taken(self.target.network(states).q_values, torch.from_numpy(actions))
