"""A small algorithm of your own: Expected Sarsa, for a policy that moves at random one time in twenty.

python run.py examples/catch.yaml algorithm=examples/expected_sarsa.py:ExpectedSarsa
"""

from collections.abc import Iterator

import torch
from torch import Tensor

import async_rl

EPSILON = 0.05


class ExpectedSarsa(async_rl.Algorithm):
    head = "q"

    def losses(self, rollout: async_rl.Rollout) -> Iterator[Tensor]:
        q = self.network.unroll(rollout.states[:-1], rollout.dones).q_values  # [time, environments, actions]
        with torch.no_grad():
            next_q = torch.cat([q[1:], self.network(rollout.states[-1]).q_values[None]])
            expected = (1 - EPSILON) * next_q.amax(-1) + EPSILON * next_q.mean(-1)
        returns = async_rl.one_step_returns(rollout.rewards, rollout.discounts, expected)
        yield async_rl.value_loss(async_rl.taken(q, rollout.actions), returns)
