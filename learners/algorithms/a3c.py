"""Asynchronous advantage actor-critic: Algorithm S3 of Mnih et al. 2016."""

from collections.abc import Iterator

import torch
from torch import Tensor

from learners.algorithms.base import Algorithm
from learners.losses import policy_gradient_loss, value_loss
from learners.returns import lambda_returns
from learners.rollout import Rollout
from networks.policies import Stochastic


class A3C(Algorithm):
    head = "policy"
    action_spaces = ("discrete", "continuous")
    keys = frozenset({"entropy_weight", "value_weight", "gae_lambda", "lstm"})

    def losses(self, rollout: Rollout) -> Iterator[Tensor]:
        preferences, values = self.network.unroll(rollout.states[:-1], rollout.dones)
        policy = self.policy(preferences)
        returns = self.returns(rollout, values)
        actor_loss = policy_gradient_loss(policy.log_prob(rollout.actions), advantages=returns - values)
        yield self.combine(actor_loss, value_loss(values, returns), policy.entropy())

    def policy(self, preferences: Tensor) -> Stochastic:
        policy = self.network.module.head.policy(preferences)
        assert isinstance(policy, Stochastic)
        return policy

    @torch.no_grad()
    def returns(self, rollout: Rollout, values: Tensor) -> Tensor:
        next_values = torch.cat([values[1:], self.bootstrap(rollout.states[-1])[None]])
        return lambda_returns(rollout.rewards, rollout.discounts, next_values, self.settings.gae_lambda)

    def combine(self, actor_loss: Tensor, critic_loss: Tensor, policy_entropy: Tensor) -> Tensor:
        self.meter.note(value_loss=critic_loss, entropy=policy_entropy)
        return actor_loss + self.settings.value_weight * critic_loss - self.settings.entropy_weight * policy_entropy
