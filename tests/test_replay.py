import numpy as np
import pytest
from helpers import by_hand, checkpoint, toy, train
from hypothesis import given
from hypothesis import strategies as st

import async_rl
from learners.replay import ReplayBuffer, replay_bytes
from learners.sum_tree import SumTree


@given(size=st.integers(1, 40), seed=st.integers(0, 999))
def test_the_sum_tree_agrees_with_a_running_sum(size, seed):
    rng, tree, plain = np.random.default_rng(seed), SumTree(size), np.zeros(size)
    for _ in range(10):
        indices, priorities = rng.integers(size, size=5), rng.integers(4, size=5).astype(float)
        tree.set(indices, priorities)
        plain[indices] = priorities
        masses = np.arange(0, plain.sum(), 0.5)
        assert tree.total == plain.sum()
        assert tree.find(masses).tolist() == np.searchsorted(plain.cumsum(), masses, side="right").tolist()


def test_a_mass_rounded_up_to_the_total_finds_no_empty_leaf():
    tree = SumTree(8)
    tree.set(np.array([1, 2]), np.array([0.1, 0.2]))
    assert tree.find(np.array([tree.total, 1.0])).tolist() == [2, 2]


@given(
    size=st.integers(1, 60),
    environments=st.integers(1, 3),
    phi_length=st.integers(1, 4),
    n_steps=st.integers(1, 4),
    steps=st.integers(1, 70),
    seed=st.integers(0, 999),
)
def test_samples_are_those_of_a_list_of_whole_games(size, environments, phi_length, n_steps, steps, seed):
    """Every frame is a number of its own, so any frame from another game, ring or lap would show."""
    rng, numbers = np.random.default_rng(seed), iter(range(10**6))
    games = [[{"frame": next(numbers)}] for _ in range(environments)]
    homes = {game[0]["frame"]: (game, 0) for game in games}
    first = np.array([[game[0]["frame"]] * phi_length for game in games])
    replay = ReplayBuffer(size, first, np.zeros(environments, int), n_steps, rng)
    for _ in range(steps):
        actions, rewards = rng.integers(9, size=environments), rng.integers(9, size=environments)
        discounts, over = rng.choice([0, 0.5, 0.5, 0.5], environments), rng.random(environments) < 0.2
        for game, *step in zip(games, actions, rewards, discounts, strict=True):
            game[-1]["step"] = step
            game.append({"frame": next(numbers)})
            homes[game[-1]["frame"]] = game, len(game) - 1
        replay.add(actions, rewards, discounts, np.array([game[-1]["frame"] for game in games]))
        newest_steps = {game[-2]["frame"] for game in games}
        games = [[{"frame": next(numbers)}] if ended else game for game, ended in zip(games, over, strict=True)]
        homes |= {game[0]["frame"]: (game, 0) for game in games}
        replay.start_episodes(over, np.array([game[-1]["frame"] for game in games]))

    def state(game, t):
        return [game[max(0, each)]["frame"] for each in range(t + 1 - phi_length, t + 1)]

    batch = replay.sample(200)
    assert newest_steps <= set(batch.states[:, -1])
    for states, action, reward, discount, next_states in zip(*batch[:5], strict=True):
        game, t = homes[states[-1]]
        later = [each["step"] for each in game[t : t + n_steps] if "step" in each]
        weights = np.cumprod([1] + [step[2] for step in later])
        assert (states.tolist(), next_states.tolist()) == (state(game, t), state(game, t + len(later)))
        assert (action, discount) == (later[0][0], weights[-1])
        assert reward == sum(weight * step[1] for weight, step in zip(weights, later, strict=False))


def test_a_full_buffer_offers_its_newest_steps_equally():
    replay = ReplayBuffer(10, np.zeros((1, 2), int), np.zeros(1, int), 1, np.random.default_rng(0))
    for frame in range(1, 26):
        replay.add(np.zeros(1), np.zeros(1), np.ones(1), np.array([frame]))
    assert replay.sample(80).states[:, -1].tolist().count(17) == 10
    assert set(replay.sample(80).states[:, -1]) == set(range(17, 25))


def test_a_million_steps_take_under_seven_and_a_half_gigabytes():
    replay = ReplayBuffer(1025, np.zeros((1, 4, 84, 84), np.uint8), np.zeros(1, np.int64), 3, np.random.default_rng(0))
    arrays = [each for part in (replay, replay._tree) for each in vars(part).values() if isinstance(each, np.ndarray)]
    held = sum(array.nbytes for array in arrays if array is not replay._tree.priorities)
    assert held == pytest.approx(replay_bytes(1025, (84, 84), np.uint8, 0), rel=1e-5)
    assert replay_bytes(10**6, (84, 84), np.uint8, 0) < 7.5e9


def test_a_buffer_that_cannot_fit_is_refused_with_its_size(tmp_path):
    with pytest.raises(async_rl.BadInput, match=r"replay_size: 10,000,000,000 steps need 71,080\.0 GB"):
        train("pong", algorithm="dqn", frame_size=84, replay_size=10**10, total_steps=10**11)
    assert not (tmp_path / "run").exists()


def test_a_cut_games_own_last_state_is_kept_to_be_valued_later():
    keys = {"algorithm": "dqn", "envs_per_learner": 1, "n_steps": 1, "discount": 0.5}
    for env, last_discount in [("CountingToALimit", 0.5), ("Counting", 0)]:
        batch = by_hand(toy(env), 12, **keys)[0].algorithm.replay.sample(50)
        seen = zip(
            batch.states.ravel(), batch.rewards.numpy(), batch.discounts.numpy(), batch.next_states.ravel(), strict=True
        )
        assert set(seen) == {(0, 1, 0.5, 1), (1, 2, 0.5, 2), (2, 3, last_discount, 3)}


def test_a_resume_refills_the_buffer_before_it_learns_again():
    keys = {"min_replay_size": 200, "updates_per_step": 0.5, "envs_per_learner": 1, "async_update_step": 2}
    train(toy("Matching"), algorithm="dqn", total_steps=300, **keys)
    assert checkpoint()["network"]["pushes"] == 51
    async_rl.resume("run", total_steps=520, quiet=True)
    assert checkpoint()["network"]["pushes"] == 51 + 11


def test_extras_come_from_the_first_step_and_next_extras_from_the_last():
    replay = ReplayBuffer(20, np.zeros((1, 1), int), np.zeros(1, int), 2, np.random.default_rng(0))
    for t in range(3):
        replay.add(0, 0, 1, t + 1, {"tag": np.array([10 * t]), "next_tag": np.array([10 * t + 10])})
    batch = replay.sample(30)
    assert batch.extras["tag"].tolist() == (10 * batch.states[:, 0]).tolist()
    assert batch.next_extras["tag"].tolist() == (10 * batch.next_states[:, 0]).tolist()
    with pytest.raises(ValueError, match="same extras"):
        replay.add(0, 0, 1, 4, {"tag": np.array([0])})
