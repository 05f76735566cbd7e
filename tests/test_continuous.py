from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import by_hand, checkpoint, toy, train

import async_rl
from async_rl.cli import run_command
from async_rl.visualization.curves import Run
from learners.algorithms.ddpg import ActionNoise
from networks.normaliser import observe
from networks.policies import SquashedGaussian

SMALL = {"head_units": 32, "batch_size": 32, "min_replay_size": 100}


def keys_for(algorithm):
    return {"algorithm": algorithm} | ({} if algorithm in ("a3c", "appo") else SMALL)


@pytest.mark.parametrize("algorithm", ["a3c", "appo", "ddpg", "td3", "sac"])
def test_each_method_learns_to_aim_and_every_command_works_on_its_run(algorithm, capsys):
    """Aiming at the middle scores -8."""
    keys = keys_for(algorithm) | {"discount": 0.5, "learning_rate": 3e-3, "record_best_games": 1}
    assert train(toy("Aiming"), target_score=-4, total_steps=200_000, **keys)["status"] == "target_reached"
    steps = checkpoint()["progress"]["steps"]
    assert async_rl.resume("run", total_steps=steps + 200, target_score=None, backend="process")["steps"] > steps

    agent = async_rl.load("run")
    assert agent.evaluate(5, greedy=True)["mean"] > -6  # the weights move on a little before they are saved
    action = agent.act(1, greedy=True)
    assert gymnasium.spaces.Box(2, 10, (1, 1)).contains(action)
    agent.export("agent.pt2")
    exported, _ = torch.export.load("agent.pt2").module()(torch.tensor([[[0.0, 1]]] * 3))
    assert exported.ravel().tolist() == pytest.approx([action.item()] * 3, abs=1e-4)
    (game,) = Path("run/games").iterdir()
    for command in ["watch run --video a.gif", f"watch {game} --video b.gif", "plot run --metric loss"]:
        assert run_command(command.split()) == 0
    assert ("entropy" in Run("run").metrics()) == (algorithm not in ("ddpg", "td3"))


def test_actions_are_clipped_and_scaled_to_the_bounds():
    environment = async_rl.make_environment(async_rl.load_config(env=toy("Echo"), envs_per_learner=4))
    for index in range(4):
        environment.reset(index)
    assert environment.step(np.array([[-1], [0.5], [1], [7]])).rewards.tolist() == [2, 8, 10, 10]


@pytest.mark.parametrize(
    ("env", "algorithm", "suited"),
    [
        ("Pendulum-v1", "dqn", "continuous actions of Pendulum-v1; a3c, appo, ddpg, td3, sac, option_sac do"),
        (
            "pong",
            "sac",
            "discrete actions of pong; a3c, appo, one_step_q, one_step_sarsa, n_step_q, dqn, c51 do",
        ),
    ],
)
def test_a_method_that_does_not_suit_the_actions_is_told_which_do(env, algorithm, suited):
    with pytest.raises(async_rl.BadInput, match=suited):
        async_rl.load_config(env=env, algorithm=algorithm)


@pytest.mark.parametrize(("kind", "correlation"), [("gaussian", 0), ("ornstein_uhlenbeck", 0.85)])
def test_action_noise(kind, correlation):
    noise = ActionNoise(kind, 0.2, (5000, 1), np.random.default_rng(0))
    *_, earlier, later = (noise.draw().ravel().copy() for _ in range(40))
    assert np.corrcoef(earlier, later)[0, 1] == pytest.approx(correlation, abs=0.04)
    assert later.std() == pytest.approx(0.2 / np.sqrt(1 - correlation**2), rel=0.04)
    noise.reset(slice(None))
    assert noise.draw().std() == pytest.approx(0.2, rel=0.04)


def with_critics_that_say(algorithm, values, **keys):
    """Target critic i says `values[i]` plus the action, and the actors' preferences are zeros."""
    method = by_hand(toy("Aiming"), 8, algorithm=algorithm, **SMALL, **keys)[0].algorithm
    for head in (method.network.head, method.target.network.head):
        head.actor[-1].weight.data.zero_()
    method.target.network.head.q = lambda _, actions: torch.tensor(values)[:, None] + actions[:, 0]
    return method


def test_td3_goes_by_the_lower_critic_at_a_smoothed_action():
    td3 = with_critics_that_say("td3", [9.0, 5], target_noise_std=0.2, target_noise_clip=0.3)
    states = np.zeros((4000, 1, 2), np.float32)
    values = td3.bootstrap(states).detach()
    assert (values.min().item(), values.max().item()) == pytest.approx((4.7, 5.3))
    assert (values - 5).abs().median().item() == pytest.approx(0.2 * 0.6745, rel=0.06)
    assert with_critics_that_say("ddpg", [9.0]).bootstrap(states).unique().tolist() == [9]


def test_sac_adds_the_entropy_to_the_lower_critic():
    sac = with_critics_that_say("sac", [9.0, 5])
    sac.network.head.log_temperature.data.fill_(np.log(0.5))
    batch = sac.replay.sample(3)._replace(rewards=torch.ones(3), discounts=torch.full((3,), 0.25))
    sac.rng = np.random.default_rng(1)
    actions, log_probs = SquashedGaussian(torch.zeros(3, 2)).sample_with_log_prob(np.random.default_rng(1))
    assert torch.allclose(sac.td_targets(batch), 1 + 0.25 * (5 + actions[:, 0] - 0.5 * log_probs))


def actor_loss(algorithm, **keys):
    """The actor says 0.3 and a log std of -1; the first critic says 9 plus twice the action, the second 5 less it."""
    method = by_hand(toy("Aiming"), 8, algorithm=algorithm, **SMALL, **keys)[0].algorithm
    head, batch = method.network.head, method.replay.sample(4)
    head.actor[-1].weight.data.zero_()
    head.actor[-1].bias.data.copy_(torch.tensor([0.3, -1])[: len(head.actor[-1].bias)])
    head.q = lambda _, actions, critics=None: torch.stack([9 + 2 * actions[:, 0], 5 - actions[:, 0]])[:critics]
    if algorithm == "sac":
        head.log_temperature.data.fill_(np.log(0.5))
    losses = method.update(batch)
    next(losses)
    method.rng = np.random.default_rng(1)
    loss, group = next(losses)
    assert group == "actor"
    return loss, torch.autograd.grad(loss.mean(), head.actor[-1].bias)[0]


@pytest.mark.parametrize("keys", [{"algorithm": "ddpg"}, {"algorithm": "td3", "policy_delay": 1}], ids=str)
def test_a_deterministic_actor_climbs_the_first_critic(keys):
    loss, gradient = actor_loss(**keys)
    assert loss.tolist() == pytest.approx([-9 - 2 * np.tanh(0.3)] * 4)
    assert gradient.item() == pytest.approx(-2 * (1 - np.tanh(0.3) ** 2))


def test_sacs_actor_climbs_the_lower_critic_and_the_entropy():
    loss, gradient = actor_loss("sac")
    parameters = torch.tensor([0.3, -1], requires_grad=True)
    gaussian = torch.distributions.Normal(parameters[0], parameters[1].exp())
    raw = gaussian.mean + gaussian.stddev * torch.from_numpy(np.random.default_rng(1).standard_normal(4, np.float32))
    expected = 0.5 * (gaussian.log_prob(raw) - (1 - raw.tanh() ** 2).log()) - (5 - raw.tanh())
    assert torch.allclose(loss, expected, atol=1e-5)
    assert torch.allclose(gradient, torch.autograd.grad(expected.mean(), parameters)[0], atol=1e-5)


@pytest.mark.parametrize(("target_entropy", "sign"), [(-5, -1), (5, 1)])
def test_the_temperature_steers_the_entropy_towards_its_target(target_entropy, sign):
    learner, _ = by_hand(toy("Aiming"), 120, algorithm="sac", target_entropy=target_entropy, **SMALL)
    assert learner.algorithm.network.head.log_temperature.sign() == sign


@pytest.mark.parametrize(
    ("keys", "critics", "counts"),
    [
        ({"algorithm": "ddpg"}, 1, {"pushes": 24, "actor_pushes": 24}),
        ({"algorithm": "td3", "policy_delay": 3}, 2, {"pushes": 24, "actor_pushes": 8}),
        ({"algorithm": "sac"}, 2, {"pushes": 24, "actor_pushes": 24, "temperature_pushes": 24}),
    ],
)
def test_each_group_of_parameters_keeps_its_own_count_of_steps(keys, critics, counts):
    learner, _ = by_hand(toy("Aiming"), 120, **keys, **SMALL)
    learner.network.load_state_dict(learner.network.state_dict())
    assert {key: count for key, count in learner.network.state_dict().items() if "pushes" in key} == counts
    assert len(learner.algorithm.network.head.critics) == critics


def test_each_loss_moves_only_its_own_group():
    learner, _ = by_hand(toy("Aiming"), 8, algorithm="sac", network="mlp", **SMALL)
    moved = []
    for loss in learner.algorithm.update(learner.algorithm.replay.sample(8)):
        before = learner.network.state_dict()["weights"]
        elementwise, group = loss if isinstance(loss, async_rl.Loss) else async_rl.Loss(loss)
        learner._push(learner.algorithm.network.gradient(elementwise.sum(), group), group, elementwise.sum())
        after = learner.network.state_dict()["weights"]
        moved.append({name.split(".")[1] for name in before if not torch.equal(before[name], after[name])})
    assert moved == [{"dense", "critics"}, {"actor"}, {"log_temperature"}]


@pytest.mark.parametrize("algorithm", ["ddpg", "td3"])
def test_a_time_limit_is_not_learned_as_death(algorithm):
    keys = SMALL | {"discount": 0.8, "target_tau": 0.2, "learning_rate": 1e-2, "total_steps": 600}
    learner, _ = by_hand(toy("ContinuousTimeLimited"), 600, algorithm=algorithm, **keys)
    assert learner.algorithm.network(np.ones((1, 1, 1), np.float32)).values.item() == pytest.approx(5, abs=0.3)


def test_merged_statistics_equal_those_of_all_the_states():
    states = torch.randn(100, 3, generator=torch.Generator().manual_seed(0)) * 3 + torch.arange(100.0)[:, None]
    count, mean, variance = torch.zeros(()), torch.zeros(3), torch.ones(3)
    for batch in states.split([1, 9, 60, 30]):
        observe(batch, count, mean, variance)
    assert torch.allclose(torch.stack([mean, variance]), torch.stack([states.mean(0), states.var(0, correction=0)]))


def test_learners_share_the_observation_statistics_and_the_checkpoint_keeps_them(backend):
    train(toy("Counting"), normalise_observations=True, backend=backend, num_learners=2, total_steps=20_000)
    async_rl.resume("run", total_steps=21_000, quiet=True)
    torso = async_rl.load("run/checkpoints/latest.pt")._player.module.torso
    assert torso.count > 19_000  # two updates at one moment can count as one
    torso.inner = torch.nn.Flatten(0)
    assert torso(torch.arange(3.0).reshape(3, 1, 1)).tolist() == pytest.approx([-(1.5**0.5), 0, 1.5**0.5], abs=0.02)


def test_a_warm_start_that_would_take_nothing_is_refused():
    train(toy("Aiming"), total_steps=8, **keys_for("sac"))
    with pytest.raises(async_rl.BadInput, match=r"warm_start: .* flat has no other weights"):
        train(toy("Aiming"), total_steps=8, warm_start="run", run_dir="other", **keys_for("td3"))
