import numpy as np
import pytest
from helpers import rows, toy, train

import async_rl


@pytest.mark.parametrize(
    ("algorithm", "keys"),
    [
        ("a3c", {}),
        ("appo", {}),
        ("one_step_q", {}),
        ("one_step_sarsa", {}),
        ("n_step_q", {}),
        ("dqn", {}),
        ("c51", {"q_range": [0, 1], "atoms": 11}),
        ("n_step_q", {"double_q": True, "dueling": True, "optimizer": "rmsprop", "rmsprop_epsilon": 1e-6}),
    ],
)
def test_each_method_learns_to_wait_for_the_larger_reward(algorithm, keys, backend):
    keys = keys | ({"epsilon_annealing_steps": 5000} if "step" in algorithm else {})
    result = train(toy("Chain"), algorithm=algorithm, backend=backend, num_learners=2, target_score=0.99, **keys)
    assert result["status"] == "target_reached"


def test_it_learns_from_rendered_pixels_of_a_chosen_size():
    result = train(toy("Matching"), pixels=True, frame_size=[30, 36], target_score=9.5, total_steps=40_000)
    assert result["status"] == "target_reached"
    assert async_rl.load("run")._checkpoint.spec.frame_shape == (30, 36)


def test_the_score_goes_by_the_games_at_the_lowest_floor():
    result = train(toy("Matching"), algorithm="one_step_q", epsilon_annealing_steps=1000, total_steps=8000)
    late = {floor: [float(row["score"]) for row in rows() if row["floor"] == floor][-20:] for floor in ("0.01", "0.5")}
    assert result["score"] == pytest.approx(np.mean(late["0.01"]))
    assert np.mean(late["0.5"]) < 8.5 < result["score"]
