import pytest
import torch
from torch import tensor

from learners.returns import greedy_values, lambda_returns, n_step_returns, one_step_returns, taken

REWARDS, DISCOUNTS, NEXT_VALUES = tensor([1.0, 2, 3, 4]), tensor([0.5, 0, 0.5, 0.5]), tensor([10.0, 999, 20, 40])


def test_taken_picks_each_action():
    assert taken(tensor([[1, 2], [3, 4]]), tensor([1, 0])).tolist() == [2, 3]


def test_greedy_values_are_chosen_by_one_network_and_valued_by_another():
    q = tensor([[5.0, 9]])
    assert greedy_values(q, q).tolist() == [9]
    assert greedy_values(q, chooser=tensor([[100.0, 0]])).tolist() == [5]


def test_one_step_returns():
    assert one_step_returns(REWARDS, DISCOUNTS, NEXT_VALUES).tolist() == [6, 2, 13, 24]


def test_n_step_returns_stop_at_a_zero_discount():
    assert n_step_returns(REWARDS, DISCOUNTS, tensor(40.0)).tolist() == [2, 2, 15, 24]


def test_lambda_returns_lie_between_the_two():
    assert lambda_returns(REWARDS, DISCOUNTS, NEXT_VALUES, 0).tolist() == [6, 2, 13, 24]
    assert lambda_returns(REWARDS, DISCOUNTS, NEXT_VALUES, 0.5).tolist() == [4, 2, 14, 24]
    assert lambda_returns(REWARDS, DISCOUNTS, NEXT_VALUES, 1).tolist() == [2, 2, 15, 24]


def test_lambda_returns_less_the_values_are_generalised_advantages():
    rewards, values = torch.randn(2, 7, generator=torch.Generator().manual_seed(0))
    errors = rewards[:-1] + 0.9 * values[1:] - values[:-1]
    advantage = sum((0.9 * 0.7) ** k * error for k, error in enumerate(errors))
    returns = lambda_returns(rewards[:-1], torch.full((6,), 0.9), values[1:], 0.7)
    assert (returns[0] - values[0]).item() == pytest.approx(advantage.item(), abs=1e-5)


def test_no_gradient_flows_through_a_return():
    values = NEXT_VALUES.clone().requires_grad_()
    assert not one_step_returns(REWARDS, DISCOUNTS, values).requires_grad
    assert not n_step_returns(REWARDS, DISCOUNTS, values[-1]).requires_grad
    assert not lambda_returns(REWARDS, DISCOUNTS, values, 0.5).requires_grad
