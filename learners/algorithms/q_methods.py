"""One-step Q (Algorithm 1), one-step Sarsa and n-step Q (Algorithm S2) of Mnih et al. 2016.

They differ only in the returns that Q(s, a) is trained towards.
"""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from learners.algorithms.base import Algorithm
from learners.algorithms.target import Target
from learners.losses import value_loss
from learners.returns import greedy_values, lambda_returns, n_step_returns, one_step_returns, taken
from learners.rollout import Rollout
from networks.local import LocalNetwork


class AsyncQLearning(Algorithm):
    head = "q"
    keys = Target.keys | {"double_q", "dueling"}

    def setup(self) -> None:
        self.target = Target(self)

    def prepare(self, step: int) -> None:
        self.target.update(step)

    def losses(self, rollout: Rollout) -> Iterator[Tensor]:
        q = self.network.unroll(rollout.states[:-1], rollout.dones).preferences
        with torch.no_grad():
            returns = self.returns(rollout, q)
        q_taken = taken(q, rollout.actions)
        self.meter.note(q_value=q_taken)
        yield value_loss(q_taken, returns)

    @abstractmethod
    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        """The return for each step, given the learner's Q values in the states that it acted in."""

    def bootstrap(self, states: np.ndarray) -> Tensor:
        return self.target.best_q(states)

    def next_q(self, network: LocalNetwork, rollout: Rollout, q: Tensor) -> Tensor:
        """A network's Q values in the state after each step. The learner's own are known but for the last."""
        known = q[1:].unbind() if network is self.network else ()
        return torch.stack([*known, *(network(states).preferences for states in rollout.states[1 + len(known) :])])

    def next_values(self, rollout: Rollout, q: Tensor) -> Tensor:
        next_q = self.next_q(self.target.network, rollout, q)
        return greedy_values(next_q, self.next_q(self.network, rollout, q) if self.settings.double_q else next_q)


class OneStepQ(AsyncQLearning):
    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        return one_step_returns(rollout.rewards, rollout.discounts, self.next_values(rollout, q))


class NStepQ(AsyncQLearning):
    keys = AsyncQLearning.keys | {"q_lambda"}

    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        if self.settings.q_lambda == 1:  # only the last state's value counts, which saves evaluating the others
            return n_step_returns(rollout.rewards, rollout.discounts, self.bootstrap(rollout.states[-1]))
        return lambda_returns(rollout.rewards, rollout.discounts, self.next_values(rollout, q), self.settings.q_lambda)


class OneStepSarsa(AsyncQLearning):
    keys = AsyncQLearning.keys - {"double_q"}

    def setup(self) -> None:
        super().setup()
        self._next_actions: np.ndarray | None = None

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        actions = super().act(rollout, t)
        return self._next_actions if t == 0 and self._next_actions is not None else actions

    def returns(self, rollout: Rollout, q: Tensor) -> Tensor:
        # The last step's return needs the action after it, so that is chosen now and opens the next rollout.
        self._next_actions = self.choose(self.network(rollout.states[-1]).preferences)
        next_actions = torch.cat([rollout.actions[1:], torch.from_numpy(self._next_actions)[None]])
        next_values = taken(self.next_q(self.target.network, rollout, q), next_actions)
        return one_step_returns(rollout.rewards, rollout.discounts, next_values)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        actions = self.choose(self.network(states).preferences)
        return taken(self.target.network(states).preferences, torch.from_numpy(actions))
