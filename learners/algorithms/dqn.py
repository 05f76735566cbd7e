"""Deep Q-learning from replay (Mnih et al. 2015), with prioritised replay (Schaul et al. 2016) as an option."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from learners.algorithms.base import Loss
from learners.algorithms.off_policy import OffPolicyAlgorithm
from learners.augmentation import shifted_rows
from learners.losses import histogram_loss, huber_loss, value_loss
from learners.replay import Batch
from learners.returns import taken
from networks.heads import HistogramHead

_LEAST_ERROR = 1e-4  # so that every step can still be drawn


class DQN(OffPolicyAlgorithm):
    head = "q"
    keys = OffPolicyAlgorithm.keys | {"double_q", "dueling", "noisy", "q_loss", "q_bins", "q_range", "max_row_shift"}
    keys |= {"prioritised_replay", "priority_exponent", "importance_exponent"}

    def update(self, batch: Batch) -> Iterator[Loss]:
        self.target.update(self.step)
        returns = self.returns(batch)
        if most := self.settings.max_row_shift:
            shifts = self.rng.integers(-most, most, len(returns), endpoint=True)
            batch = batch._replace(states=shifted_rows(batch.states, shifts))
        q, loss = self._q_and_loss(batch, returns)
        if self.settings.prioritised_replay:
            errors = (returns - q).detach().abs().numpy()
            self.replay.prioritise(batch.slots, (errors + _LEAST_ERROR) ** self.settings.priority_exponent)
            # w = (N P)^−β, over the largest in the batch
            loss = loss * (batch.priorities.min() / batch.priorities) ** self.settings.importance_exponent_at(self.step)
        self.meter.note(q_value=q)
        yield Loss(loss)

    def bootstrap(self, states: np.ndarray) -> Tensor:
        return self.target.best_q(states)

    def _q_and_loss(self, batch: Batch, returns: Tensor) -> tuple[Tensor, Tensor]:
        if isinstance(head := self.network.module.head, HistogramHead):
            logits = head.logits(self.network.features(batch.states))[np.arange(len(returns)), batch.actions]
            return head.means(logits.detach()), histogram_loss(logits, returns, head.edges)
        q = taken(self.network(batch.states).preferences, batch.actions)
        return q, huber_loss(q, returns) if self.settings.q_loss == "huber" else value_loss(q, returns)
