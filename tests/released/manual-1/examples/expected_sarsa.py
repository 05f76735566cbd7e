"""An algorithm of your own: Expected Sarsa, for a policy that moves at random one time in twenty.

python run.py examples/catch.yaml algorithm=examples/expected_sarsa.py:ExpectedSarsa
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from async_rl import Algorithm

EPSILON = 0.05


class ExpectedSarsa(Algorithm):
    head = "q"

    def losses(self, rollout: Any) -> Iterator[Tensor]:
        q = self.network.unroll(rollout.states[:-1], rollout.game_over).preferences  # [time, environments, actions]
        with torch.no_grad():
            next_q = torch.cat([q[1:], self.network(rollout.states[-1]).preferences[None]])
            expected = (1 - EPSILON) * next_q.amax(-1) + EPSILON * next_q.mean(-1)
            returns = rollout.rewards + rollout.discounts * expected
        q_taken = q.gather(-1, rollout.actions[..., None]).squeeze(-1)
        yield 0.5 * (returns - q_taken).square()
