import numpy as np
import pytest
import torch
from helpers import by_hand, checkpoint, rows, same_tensors, toy, train

import async_rl
from async_rl.training.global_dict import GlobalDict, RunState
from learners.env_runner import EnvRunner


@pytest.mark.parametrize("algorithm", ["a3c", "appo", "one_step_q", "one_step_sarsa", "n_step_q", "dqn"])
@pytest.mark.parametrize(("env", "low", "high"), [("TimeLimited", 9.5, 10.5), ("Mortal", 2, 4.5)])
def test_a_time_limit_is_not_learned_as_death(algorithm, env, low, high):
    """The true values are 10; and, with death every five steps, from 2.6 for whole returns to 3.6 for one step."""
    keys = {"target_update_steps": 20} if algorithm not in ("a3c", "appo") else {}
    keys |= {"min_replay_size": 100, "updates_per_step": 0.25} if algorithm == "dqn" else {}
    keys |= {"discount": 0.9, "envs_per_learner": 2, "async_update_step": 3, "learning_rate": 3e-3}
    keys |= {"max_gradient_norm": None}  # clipping would mute the few rollouts that hold a death
    steps = 600 if algorithm == "appo" else 2400
    learner, _ = by_hand(toy(env), steps, algorithm=algorithm, total_steps=steps, **keys)
    assert low < learner.algorithm.network(np.ones((2, 1, 1), np.float32)).values[0] < high


def test_nothing_links_a_games_last_state_to_the_next_ones_first():
    learner, games = by_hand(toy("Counting"), 7, envs_per_learner=1, async_update_step=7, phi_length=2, discount=0.5)
    assert learner.rollout.states[:, 0, :, 0].tolist() == ([[0, 0], [0, 1], [1, 2]] * 3)[:8]
    assert learner.rollout.rewards[:, 0].tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert learner.rollout.discounts[:, 0].tolist() == [0.5, 0.5, 0, 0.5, 0.5, 0, 0.5]
    assert games == [{"score": 6, "length": 3}] * 2


def test_a_cut_game_takes_the_value_of_its_own_last_state():
    learner, _ = by_hand(toy("CountingToALimit"), 3, envs_per_learner=1, async_update_step=3, discount=0.5)
    first_weights = learner.network.new_module()
    value = first_weights(torch.tensor([[[3.0]]]))[0].values.item()
    assert learner.rollout.rewards[2, 0] == pytest.approx(3 + 0.5 * value)
    assert learner.rollout.discounts[2, 0] == 0


def test_rewards_are_clipped_for_learning_and_not_for_the_score():
    learner, games = by_hand(toy("Counting"), 3, envs_per_learner=1, async_update_step=3, reward_clip_vals=[-1, 1.5])
    assert learner.rollout.rewards[:, 0].tolist() == [1, 1.5, 1.5]
    assert games[0]["score"] == 6


@pytest.mark.parametrize("algorithm", ["a3c", "appo"])
@pytest.mark.parametrize(("lstm", "low", "high"), [(True, 0.95, 1), (False, 0.4, 0.6)])
def test_only_an_lstm_recalls_a_cue(algorithm, lstm, low, high):
    _, games = by_hand(toy("Recall"), 20_000, algorithm=algorithm, lstm=lstm, learning_rate=2e-3)
    assert low <= np.mean([game["score"] for game in games[-500:]]) <= high


def test_an_lstm_forgets_at_a_games_end_in_acting_and_in_learning():
    learner, _ = by_hand(toy("Counting"), 0, lstm=True, envs_per_learner=1, async_update_step=4)
    network, acted = learner.algorithm.network, []
    act = network.act
    network.act = lambda *arguments: acted.append(act(*arguments)) or acted[-1]
    for _ in range(2):
        learner._collect_rollout()
    values = [outputs.values.item() for outputs in acted]
    assert values[3:] == pytest.approx(values[:5])
    assert len(set(values[:3])) == 3
    unrolled = network.unroll(learner.rollout.states[:-1], learner.rollout.dones)
    assert unrolled.values[:, 0].tolist() == pytest.approx(values[4:], abs=1e-6)


def test_appos_minibatches_start_from_the_lstms_state_at_the_rollouts_start():
    learner, _ = by_hand(toy("Matching"), 12, algorithm="appo", lstm=True, envs_per_learner=4, async_update_step=3)
    learner._collect_rollout()
    for batch, outputs in learner.algorithm.minibatches(learner.rollout):
        assert torch.allclose(outputs.values, learner.rollout.extras["values"][batch], atol=1e-6)


def test_three_updates_equal_a_serial_reference(backend):
    keys = {"algorithm": "n_step_q", "random_policy": False, "target_update_steps": None, "q_lambda": 1}
    keys |= {"envs_per_learner": 1, "async_update_step": 5, "total_steps": 15, "discount": 0.9}
    keys |= {"optimizer": "rmsprop", "learning_rate": 0.01, "loss_reduction": "sum", "max_gradient_norm": None}
    keys |= {"layer_norm": False}  # on an input of zero, it would magnify rounding errors
    train(toy("Counting"), backend=backend, **keys)

    config = async_rl.load_config(env=toy("Counting"), **keys)
    module, runner = async_rl.make_network(config).new_module(), EnvRunner(async_rl.make_environment(config), 1)
    squares = [torch.zeros_like(parameter) for parameter in module.parameters()]

    def q_now():
        return module(torch.from_numpy(runner.frame_buffer.get_buffer()))[0].logits[0]

    for update in (1, 2, 3):
        played = [(q[q.argmax()], runner.step(q.argmax().numpy()[None])) for q in (q_now() for _ in range(5))]
        target, loss = q_now().max().item(), 0
        for q, step in reversed(played):
            target = step.rewards[0] + (0 if step.terminal[0] else 0.9 * target)
            loss = loss + 0.5 * (target - q) ** 2
        gradients = torch.autograd.grad(loss, list(module.parameters()))
        for parameter, gradient, square in zip(module.parameters(), gradients, squares, strict=True):
            square[:] = 0.99 * square + 0.01 * gradient**2
            parameter.data -= 0.01 * (1 - update / 3) * gradient / (square + 0.1).sqrt()

    trained = checkpoint()["network"]
    assert trained["pushes"] == 3
    for (name, parameter), square in zip(module.named_parameters(), squares, strict=True):
        assert torch.allclose(trained["weights"][name], parameter, atol=1e-5)
        assert torch.allclose(trained["squares"][name], square, rtol=1e-3, atol=1e-6)


def test_one_learner_with_one_seed_repeats_bit_for_bit_on_either_back_end():
    for run, backend, seed in [("a", "thread", 1), ("b", "process", 1), ("c", "thread", 2)]:
        train(toy("Lottery"), algorithm="n_step_q", run_dir=run, backend=backend, seed=seed, total_steps=800)
    a, b, c = (checkpoint(run)["network"]["weights"] for run in "abc")
    assert same_tensors(a, b)
    assert not same_tensors(a, c)


def test_no_two_environments_share_a_random_stream(backend):
    async_rl.train(env=toy("Lottery"), backend=backend, num_learners=3, total_steps=20_000, run_dir="run", quiet=True)
    scores = [row["score"] for row in rows()]
    assert len(set(scores)) == len(scores)


@pytest.mark.parametrize(("by_all", "epsilon"), [(True, 0.1), (False, 0.9)])
def test_epsilon_anneals_by_the_global_counter_or_by_the_learners_own_steps(by_all, epsilon):
    keys = {"epsilon_annealing_choices": [0], "epsilon_annealing_probabilities": [1], "epsilon_annealing_steps": 101}
    keys |= {"envs_per_learner": 2, "async_update_step": 5, "global_epsilon_annealing": by_all}
    learner, _ = by_hand(toy("Matching"), 10, algorithm="n_step_q", **keys)
    learner.global_dict["counter"] = 90
    learner._anneal()
    assert [handler.curr_rand_val for handler in learner.exploration.handlers] == pytest.approx([epsilon] * 2)


def test_a_learner_runs_by_hand_on_a_plain_dict():
    config = async_rl.load_config(env=toy("Matching"), algorithm="n_step_q", envs_per_learner=1)
    global_dict = {"counter": 0, "done": False, "add_reward": lambda score, **_: global_dict.update(done=True)}
    parts = async_rl.make_environment(config), async_rl.make_network(config), global_dict
    async_rl.Learner(*parts, algorithm="n_step_q", phi_length=1, async_update_step=4).run()
    assert global_dict["counter"] == 12


@pytest.mark.parametrize(("keywords", "expected"), [({}, async_rl.APPO), ({"algorithm": "a3c"}, async_rl.A3C)])
def test_a_learner_runs_the_configs_algorithm_unless_it_is_given_another(keywords, expected):
    config = async_rl.load_config(env=toy("Matching"), algorithm="appo")
    parts = async_rl.make_environment(config), async_rl.make_network(config), {}
    assert type(async_rl.Learner(*parts, **keywords, **config.learner_keywords()).algorithm) is expected


def test_a_learner_knows_how_its_network_was_built_and_refuses_a_wrong_key():
    config = async_rl.load_config(env=toy("Matching"), algorithm="dqn", q_bins=5)
    parts = async_rl.make_environment(config), async_rl.make_network(config), {}
    assert async_rl.Learner(*parts, algorithm="dqn", epochs=3).settings.q_bins == 5
    with pytest.raises(ValueError, match="epoch is not a key"):
        async_rl.Learner(*parts, algorithm="dqn", epoch=3)


def test_the_global_dict_adds_up_learners_that_write_in_turns():
    state = RunState(2, steps=100, total_steps=1000)
    first, second = (GlobalDict(state, index, send=None) for index in range(2))
    stale = first["counter"]
    second["counter"] += 5
    first["counter"] = stale + 1
    assert first["counter"] == second["counter"] == 106
    assert not second["done"]
    first["done"] = True
    assert second["done"]
