from math import log

import pytest
import torch
from torch import tensor

import async_rl
from learners.losses import clipped_surrogate_loss, policy_gradient_loss, value_loss
from networks.policies import Categorical


def variable(values):
    return tensor(values, requires_grad=True)


def test_value_loss_moves_the_values_and_not_the_returns():
    values, returns = variable([1.0, 5]), variable([4.0, 4])
    loss = value_loss(values, returns)
    loss.sum().backward()
    assert loss.tolist() == [4.5, 0.5]
    assert values.grad.tolist() == [-3, 1]
    assert returns.grad is None


def test_policy_gradient_raises_the_action_taken_and_leaves_the_critic():
    logits, advantages = variable([[log(0.25), log(0.75)]]), variable([2.0])
    loss = policy_gradient_loss(Categorical(logits).log_prob(tensor([0])), advantages)
    loss.sum().backward()
    assert loss.item() == pytest.approx(2 * log(4))
    assert logits.grad[0].tolist() == pytest.approx([-1.5, 1.5])
    assert advantages.grad is None


def test_the_surrogate_is_clipped_only_where_the_policy_has_already_gained():
    log_ratios, advantages = variable([log(1.5), log(1.5), log(0.5), log(0.5), 0]), variable([1.0, -1, 1, -1, 2])
    loss = clipped_surrogate_loss(log_ratios, advantages, clip=0.2)
    loss.sum().backward()
    assert loss.tolist() == pytest.approx([-1.2, 1.5, -0.5, 0.8, -2])
    assert log_ratios.grad.tolist() == pytest.approx([0, 1.5, -0.5, 0, -2])
    assert advantages.grad is None


ROW, COLUMN, TABLE = torch.zeros(3), torch.zeros(3, 1), torch.zeros(3, 2)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("value_loss", (COLUMN, ROW)),
        ("huber_loss", (COLUMN, ROW)),
        ("cross_entropy_loss", (TABLE, COLUMN)),
        ("histogram_loss", (TABLE, COLUMN, ROW)),
        ("policy_gradient_loss", (ROW, COLUMN)),
        ("clipped_surrogate_loss", (ROW, COLUMN, 0.2)),
        ("one_step_returns", (ROW, ROW, COLUMN)),
        ("n_step_returns", (TABLE, TABLE, ROW[:1])),
        ("lambda_returns", (TABLE, TABLE, COLUMN, 0.5)),
        ("categorical_returns", (ROW, ROW, TABLE, ROW)),
        ("greedy_values", (TABLE, TABLE[:1])),
        ("taken", (TABLE, ROW[:2].long())),
        ("taken", (TABLE, ROW)),
    ],
)
def test_arguments_that_would_broadcast_are_refused(name, arguments):
    with pytest.raises(ValueError, match="should"):
        getattr(async_rl, name)(*arguments)
