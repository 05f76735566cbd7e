import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

from async_rl import ActionHandler, ActionPolicy

FRACTIONS = st.floats(0, 1, allow_subnormal=False)  # learners flush those to zero
NEVER, ALWAYS, IDS = (0, 0, 2), (1, 1, 2), [0, 2, 4, 6]


def test_it_is_made_from_a_schedule_or_from_a_count_and_a_schedule():
    by_schedule, by_count = ActionHandler((1, 0.1, 5), ActionPolicy.randVals, IDS), ActionHandler(3, (0.5, 0.2, 5))
    assert (by_schedule.curr_rand_val, by_schedule.lowest_rand_val, by_schedule.num_actions) == (1, 0.1, 4)
    assert (by_count.curr_rand_val, by_count.lowest_rand_val, by_count.num_actions) == (0.5, 0.2, 3)


def test_both_forms_take_keywords():
    assert ActionHandler(schedule=NEVER, policy=ActionPolicy.eGreedy, actions=IDS).num_actions == 4
    assert ActionHandler(num_actions=3, schedule=NEVER).num_actions == 3
    assert ActionHandler(3, schedule=NEVER).num_actions == 3


@pytest.mark.parametrize("arguments", [(), (4,), (NEVER, IDS)])
def test_other_arguments_are_refused(arguments):
    with pytest.raises(TypeError, match="ActionHandler takes"):
        ActionHandler(*arguments)


def test_anneal_goes_one_value_further_and_stays_at_the_floor():
    handler, values = ActionHandler((1, 0, 3)), []
    for _ in range(5):
        values.append(handler.curr_rand_val)
        handler.anneal()
    assert values == [1, 0.5, 0, 0, 0]


def test_anneal_goes_on_from_anneal_to():
    handler = ActionHandler((1, 0, 5))
    handler.anneal_to(4)
    handler.anneal_to(1)
    handler.anneal()
    assert handler.curr_rand_val == 0.5


@given(FRACTIONS, FRACTIONS, st.integers(2, 50), st.integers(0, 100))
def test_the_schedule_is_evenly_spaced_and_ends_exactly_on_the_floor(start, floor, n, k):
    handler = ActionHandler((start, floor, n))
    handler.anneal_to(k)
    assert handler.curr_rand_val == (floor if k >= n - 1 else pytest.approx(np.linspace(start, floor, n)[k]))


def test_callers_may_set_epsilon():
    handler = ActionHandler(4, NEVER)
    assert handler.get_random() == (False, None)
    handler.curr_rand_val = 1
    assert handler.get_random()[0] is True


def test_get_random_gives_a_real_bool_and_legal_ids_at_the_rate_of_epsilon():
    handler = ActionHandler((0.3, 0.3, 2), actions=IDS, rng=0)
    draws = [handler.get_random() for _ in range(4000)]
    assert {type(explores) for explores, _ in draws} == {bool}
    assert {action for explores, action in draws if explores} == set(IDS)
    assert {action for explores, action in draws if not explores} == {None}
    assert np.mean([explores for explores, _ in draws]) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("name", ["num_actions", "numActions"])
def test_the_count_may_be_set_later_and_then_the_ids_count_from_zero(name):
    handler = ActionHandler(ALWAYS, rng=0)
    assert getattr(handler, name) == 0
    with pytest.raises(ValueError, match="no actions yet"):
        handler.get_random()
    setattr(handler, name, 3)
    assert handler.num_actions == handler.numActions == 3
    assert {handler.get_random()[1] for _ in range(100)} == {0, 1, 2}


@pytest.mark.parametrize("nested", [[[0, 2], [4, 6]], [0, [2]], np.zeros((2, 2))])
def test_nested_ids_are_refused(nested):
    with pytest.raises(AssertionError):
        ActionHandler(NEVER).set_legal_actions(nested)


def test_nested_ids_are_refused_when_python_drops_assertions():
    code = "from async_rl import ActionHandler; ActionHandler((0, 0, 2)).set_legal_actions([[0, 1]])"
    result = subprocess.run([sys.executable, "-O", "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "AssertionError" in result.stderr


@pytest.mark.parametrize("policy", ActionPolicy)
def test_get_action_gives_an_index_needs_no_ids_and_leaves_the_values(policy):
    handler, values = ActionHandler(ALWAYS, policy, rng=0), np.array([0.0, 0.0, 0.5, 0.0])
    choices = [handler.get_action(values) for _ in range(200)]
    assert set(choices) == {0, 1, 2, 3}
    assert all(isinstance(choice, np.integer) for choice in choices)
    assert {handler.get_action(values, random=False) for _ in range(50)} == {2}
    assert values.tolist() == [0, 0, 0.5, 0]


@pytest.mark.parametrize("policy", ActionPolicy)
def test_an_epsilon_of_zero_never_explores(policy):
    handler = ActionHandler(NEVER, policy)
    assert {handler.get_action([0, 1e-9, 0]) for _ in range(200)} == {1}


def test_rand_vals_adds_normal_noise_scaled_by_epsilon():
    handler = ActionHandler((0.5, 0.5, 2), ActionPolicy.randVals, rng=0)
    gap = 0.5 * np.sqrt(2)  # one standard deviation of the difference of two noises
    assert np.mean([handler.get_action([0, gap]) for _ in range(4000)]) == pytest.approx(0.841, abs=0.02)


def test_indices_and_ids_convert_both_ways():
    handler = ActionHandler(NEVER)
    handler.set_legal_actions(IDS)
    action, index = handler.action_vect_to_game_action([0, 0, 1, 0]), handler.game_action_to_action_ind(2)
    assert (action, index) == (4, 1)
    assert isinstance(action, np.integer)
    assert isinstance(index, np.integer)
    with pytest.raises(ValueError, match="not among the legal actions"):
        handler.game_action_to_action_ind(3)


def test_exploring_gives_ids_too():
    handler = ActionHandler(ALWAYS, actions=IDS, rng=0)
    assert {handler.action_vect_to_game_action([0, 0, 1, 0]) for _ in range(100)} == set(IDS)
    assert handler.action_vect_to_game_action([0, 0, 1, 0], random=False) == 4


def test_the_generator_decides_the_choices():
    def choices(seed):
        handler = ActionHandler(4, ALWAYS, rng=np.random.default_rng(seed))
        return [handler.get_action([0] * 4) for _ in range(30)]

    assert choices(1) == choices(1) != choices(2)
