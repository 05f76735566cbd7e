"""Algorithms of the user's own, on vectors and on Atari."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import ROOT, by_hand, checkpoint, toy, train

import async_rl
from async_rl import BadInput, load_config, plugins
from async_rl.cli import run_command
from async_rl.config.unused import UnusedKeyWarning
from async_rl.visualization.curves import Run, grouped

QR_DQN, RND = f"{ROOT}/examples/qr_dqn.py:QRDQN", f"{ROOT}/examples/rnd.py:RND"
SARSA = f"{ROOT}/tests/released/manual-1/examples/expected_sarsa.py:ExpectedSarsa"
SHORT_PONG = {"envs_per_learner": 2, "max_game_frames": 120}


def released(name):
    return f"{ROOT}/tests/released/manual-1/plugins.py:{name}"


def plugin(body, base="async_rl.Algorithm"):
    """A class with this body, and with a loss unless it has its own."""
    lines = "\n".join(f"    {line}" for line in body.strip().splitlines())
    Path("mine.py").write_text(f"""
import enum, numpy, torch, async_rl
from typing import Annotated
class Colour(enum.Enum):
    RED, BLUE = "red", "blue"
class Mine({base}):
    def losses(self, rollout):
        yield self.network.unroll(rollout.states[:-1], rollout.dones).values.square()
{lines}
""")
    return "mine.py:Mine"


@pytest.mark.parametrize("env", [toy("Matching"), "pong"], ids=["vectors", "atari"])
@pytest.mark.parametrize(
    ("algorithm", "keys", "fixed"),
    [(QR_DQN, {"quantiles": 5, "min_replay_size": 40}, "quantiles"), (RND, {"rnd_units": 5}, "rnd_units")],
    ids=["qr_dqn", "rnd"],
)
def test_the_examples_train_resume_evaluate_and_export(algorithm, keys, fixed, env, backend):
    train(env, algorithm=algorithm, backend=backend, total_steps=128, **keys, **(SHORT_PONG if env == "pong" else {}))
    before = checkpoint()
    with pytest.raises(BadInput, match=f"{fixed}: the checkpoint was trained with 5"):
        async_rl.resume("run", **{fixed: 6})
    async_rl.resume("run", total_steps=384, quiet=True)
    weights = checkpoint()["network"]["weights"]
    still = {name for name, each in before["network"]["weights"].items() if torch.equal(each, weights[name])}
    assert still == {name for name in weights if ".random." in name or name.endswith("background")}

    agent = async_rl.load("run")
    assert agent.evaluate(2, workers=2) == agent.evaluate(2, workers=1)
    agent.export("agent.pt2")
    spec = before["interface"]
    states = torch.from_numpy(np.ones((3, agent.config.phi_length, *spec["frame_shape"]), spec["frame_dtype"]))
    logits, _ = torch.export.load("agent.pt2").module()(states)
    assert torch.allclose(logits, agent._player.algorithm.network(states.numpy()).logits, atol=1e-4)


@pytest.mark.parametrize("algorithm", [QR_DQN, RND], ids=["qr_dqn", "rnd"])
def test_the_examples_learn(algorithm):
    assert train(toy("Chain"), algorithm=algorithm, target_score=0.99, total_steps=40_000)["status"] == "target_reached"


@pytest.mark.parametrize(
    ("algorithm", "words"), [(QR_DQN, "quantiles=2..99 --draws 2"), (RND, "intrinsic_weight=0.1,1")]
)
def test_a_plug_ins_key_is_swept_and_labelled(algorithm, words):
    command = ["sweep", "control/cartpole", f"algorithm={algorithm}", *words.split(), "total_steps=300", "run_dir=all"]
    assert run_command(command) == 0
    assert run_command(command) == 0  # it knows its own runs again
    key, results = words.partition("=")[0], list(csv.DictReader(Path("all/results.csv").read_text().splitlines()))
    labels = grouped([Run(f"all/{row['run']}") for row in results])
    assert {(label.split("=")[0], float(label.split("=")[1])) for label in labels} == {
        (key, float(row[key])) for row in results
    }
    assert len(labels) == 2


def test_the_quantile_loss_is_least_at_the_quantiles():
    quantiles = torch.tensor([[5.0, 25, 45, 65]], requires_grad=True)
    loss = plugins.load(f"{ROOT}/examples/qr_dqn.py:quantile_huber_loss")
    loss(quantiles, 10 * torch.arange(8.0)[None]).backward()
    assert quantiles.grad[0].tolist() == pytest.approx([0] * 4, abs=1e-6)
    quantiles = torch.tensor([[0.0, 0, 0, 0]], requires_grad=True)
    loss(quantiles, torch.full((1, 4), 9.0)).backward()
    assert quantiles.grad[0].tolist() == pytest.approx([-0.125, -0.375, -0.625, -0.875])


def test_an_algorithms_own_state_reaches_a_resumed_learner_and_evaluation(backend):
    algorithm = plugin("""
head = "policy"
def setup(self):
    self.rollouts = torch.zeros(())
def prepare(self, step):
    self.rollouts += self.training
def state_dict(self):
    return {"rollouts": self.rollouts}
def load_state_dict(self, state):
    self.rollouts = state["rollouts"]
""")
    train(toy("Matching"), algorithm=algorithm, backend=backend, total_steps=3 * 128)
    async_rl.resume("run", total_steps=5 * 128, quiet=True)
    assert async_rl.load("run/checkpoints/latest.pt")._player.algorithm.rollouts == 5


def test_a_state_that_could_not_be_loaded_again_is_refused_at_once():
    algorithm = plugin('head = "q"\nstate_dict = lambda self: {"x": numpy.zeros(2)}\nload_state_dict = print')
    with pytest.raises(async_rl.RunFailed, match="only tensors and plain Python values"):
        train(toy("Matching"), algorithm=algorithm)


def test_unroll_uses_its_argument_on_atari():
    assert train("pong", algorithm=released("UnrollsOtherStates"), total_steps=48, **SHORT_PONG)["status"] == "finished"


def test_every_command_acts_through_the_plug_ins_choose(capsys):
    keys = {"epsilon_annealing_steps": 2000, "total_steps": 6000}
    train(toy("Matching"), algorithm=released("ChoosesTheLowest"), **keys)
    agent = async_rl.load("run")
    assert agent.evaluate(3, greedy=True, workers=2)["mean"] == 10
    assert [agent.act(cue, greedy=True) for cue in (0, 1)] == [0, 1]
    assert run_command(["watch", "run", "--video", "a.gif", "--greedy"]) == 0
    assert "Score: 10" in capsys.readouterr().out
    with pytest.warns(UserWarning, match="ChoosesTheLowest.choose is Python, and is not in the file"):
        agent.export("agent.pt2")


def test_evaluation_on_atari_acts_through_the_plug_in_too():
    train(
        "pong",
        algorithm=plugin('head = "policy"\nchoose = lambda self, _: numpy.full(self.num_envs, 3)'),
        total_steps=1,
    )
    async_rl.load("run", max_game_frames=40).evaluate(1, record="games")
    assert np.load("games/game_001.npz")["actions"].tolist() == [3] * 10


def test_a_module_that_is_not_declared_gets_one_warning_that_names_it(backend, capsys):
    train(toy("Matching"), algorithm=released("HasAModule"), backend=backend, num_learners=2, total_steps=5000)
    (line,) = capsys.readouterr().err.splitlines()
    assert "self.reward_model.bias, self.reward_model.weight" in line
    assert "make_auxiliary" in line


@pytest.mark.filterwarnings("error")
def test_a_declared_module_learns_from_any_loss_that_reaches_it():
    algorithm = plugin("""
head = "policy"
@classmethod
def make_auxiliary(cls, settings, features, spec):
    return {"reward": torch.nn.Linear(features, 1)}
def losses(self, rollout):
    yield (self.network.auxiliary["reward"](self.network.features(rollout.states[0])) - 3).square()
""")
    learner, _ = by_hand("pong", 1600, algorithm=algorithm, envs_per_learner=2)
    network = learner.algorithm.network
    assert network.auxiliary["reward"](network.features(learner.rollout.states[0])).mean().item() == pytest.approx(
        3, abs=0.2
    )


def test_without_compiled_layers_second_derivatives_work_on_atari():
    algorithm = plugin("""
head, compiled = "policy", False
def losses(self, rollout):
    weights = list(self.network.module.torso.parameters())
    gradients = torch.autograd.grad(self.network(rollout.states[0]).values.sum(), weights, create_graph=True)
    yield torch.nn.utils.parameters_to_vector(weights).sum() + sum(each.square().sum() for each in gradients)
""")
    assert train("pong", algorithm=algorithm, total_steps=16, **SHORT_PONG)["status"] == "finished"


def test_a_plug_ins_keys_are_checked_and_saved_like_ours(backend):
    algorithm = plugin(
        """
class Settings(async_rl.A3C.Settings):
    colour: Colour = Colour.RED
    boost: bool = False
    gain: Annotated[async_rl.Positive, async_rl.Needs("boost")] = 1
def setup(self):
    assert self.settings.colour is Colour.BLUE
""",
        base="async_rl.A3C",
    )
    with pytest.raises(BadInput, match=r"gain: should be greater than 0.*\n.*did you mean colour"):
        load_config(env="pong", algorithm=algorithm, gain=-1, color="red")
    with pytest.warns(UnusedKeyWarning, match="gain: has no effect without boost"):
        train(toy("Matching"), algorithm=algorithm, backend=backend, total_steps=1, colour="blue", gain="2e0")
    assert "colour: blue" in Path("run/config.yaml").read_text().partition("#")[0]
    assert async_rl.load("run").config.colour == "blue"


def test_a_key_that_is_declared_anew_loses_its_tuned_default():
    body = "class Settings(async_rl.DQN.Settings):\n    n_steps: int = 2\n    phi_length: int = 3\n"
    body += 'defaults = async_rl.Defaults(batch_size=7).on("images", batch_size=9)'
    config = load_config(env="CartPole-v1", algorithm=plugin(body, "async_rl.DQN"))
    assert (config.n_steps, config.phi_length, config.batch_size, config.replay_size) == (2, 3, 7, 100_000)


@pytest.mark.parametrize("keys", ['["entropy_weight"]', '{"entropy_weight"}', '"entropy_weight"'])
def test_a_plug_in_borrows_the_keys_that_it_lists(keys):
    algorithm = plugin(f'head, keys = "q", {keys}')
    with pytest.warns(UnusedKeyWarning, match="value_weight: has no effect") as caught:
        settings = by_hand("pong", 0, algorithm=algorithm, entropy_weight=0.5, value_weight=9)[0].settings
    assert (len(caught), settings.entropy_weight, settings.value_weight, settings.random_policy) == (1, 0.5, 1, True)


@pytest.mark.parametrize("dueling", [False, True])
def test_a_borrowed_q_head_is_dueling_if_the_user_says_so(dueling):
    assert (by_hand("pong", 0, algorithm=SARSA, dueling=dueling)[0].algorithm.network.head.value is not None) == dueling


@pytest.mark.parametrize(
    ("body", "env", "message"),
    [
        ('head = "quantile"', "pong", "needs a make_head method, or else .* not 'quantile'"),
        ("pass", "pong", "needs a make_head method"),
        ('head = "q"', "Pendulum-v1", "does not suit the continuous actions"),
        ('head, action_spaces = "q", ("continuous",)', "Pendulum-v1", "only for discrete actions"),
        ('head = "q"\nclass Settings:\n    n: int = 1', "pong", "should derive from Algorithm.Settings"),
        ('head = "q"\nclass Settings(async_rl.Algorithm.Settings):\n    mode: int = 1', "pong", "key mode is one of"),
        ('head, defaults = "q", {"discount": 0.5}', "pong", "should be an async_rl.Defaults"),
        ('head, groups = "q", {"head.actr": "actor"}', "pong", "head.actr, which is no module"),
        ('head, ignores = "q", "discount"', "pong", r'ignores should be a tuple, as in \("discount",\)'),
        ('head = "q"\nclass Settings(async_rl.Algorithm.Settings):\n    index: int = 1', "pong", "key index is one of"),
        (
            'head = "q"\nclass Settings(async_rl.Algorithm.Settings):\n    envs_per_learner: int = 1',
            "pong",
            "is one of",
        ),
        (
            'head = "q"\nclass Settings(async_rl.Algorithm.Settings):\n    a: Annotated[int, async_rl.Needs("b")] = 1',
            "pong",
            "Needs b",
        ),
        ("make_head = classmethod(lambda *_: torch.nn.Linear(1, 1))", "pong", "should return an async_rl.Head"),
    ],
)
def test_a_plug_in_that_cannot_work_is_refused_before_the_start(body, env, message):
    with pytest.raises(BadInput, match=f"algorithm: .*{message}"):
        train(env, algorithm=plugin(body))
    assert not Path("run").exists()


OWN_Q_HEAD = "make_head = classmethod(lambda _, __, features, spec: async_rl.QHead(features, 2, False))\n"
UPDATE = """
losses = async_rl.OffPolicyAlgorithm.losses
defaults = async_rl.Defaults(min_replay_size=0, updates_per_step=0.25, batch_size=2, random_policy=True)
def update(self, batch):
    """


@pytest.mark.parametrize(
    ("body", "base", "message"),
    [
        (OWN_Q_HEAD, "Algorithm", "never explores"),
        ('head = "policy"\nrecord = lambda *_: None', "Algorithm", "truncated episodes count as terminated"),
        ('head, groups = "policy", {"head.value": "critic"}', "Algorithm", "a Loss for the group critic"),
        (
            OWN_Q_HEAD + UPDATE + "yield self.network(batch.states).values - self.target.best_q(batch.states)",
            "OffPolicyAlgorithm",
            "target network is never",
        ),
    ],
)
def test_a_mistake_that_would_only_spoil_the_learning_gets_a_warning(body, base, message):
    with pytest.warns(UserWarning, match=f"Mine: .*{message}"):
        by_hand(
            toy("Matching"), 1100, algorithm=plugin(body, f"async_rl.{base}"), envs_per_learner=1, async_update_step=5
        )


@pytest.mark.parametrize(
    ("body", "message"),
    [("return torch.zeros(3)", "should yield their losses"), ("yield\nrecord = lambda *_: None", "must call super")],
)
def test_a_mistake_that_would_stop_the_learning_is_an_error(body, message):
    with pytest.raises(TypeError, match=message):
        by_hand(toy("Matching"), 100, algorithm=plugin(OWN_Q_HEAD + UPDATE + body, "async_rl.OffPolicyAlgorithm"))


@pytest.mark.parametrize("base", ["DQN", "NStepQ"])
def test_a_prepare_of_ones_own_does_not_stop_the_target_network(base):
    algorithm = plugin(f"losses, prepare = async_rl.{base}.losses, lambda *_: None", f"async_rl.{base}")
    learner, _ = by_hand(toy("Matching"), 1200, algorithm=algorithm, target_update_steps=100)
    assert learner.network.state_dict()["last_target_sync"] > 1000


def test_evaluation_shows_act_the_last_step():
    algorithm = plugin('head = "policy"\nact = lambda self, rollout, t: 1 - rollout.actions[t - 1].numpy()')
    train(toy("Matching"), algorithm=algorithm, total_steps=1)
    async_rl.load("run").evaluate(1, record="games")
    assert np.load("games/game_001.npz")["actions"].tolist() == [1, 0] * 5


def test_unusual_values_survive_being_stored_and_a_key_declared_anew_stays_fixed():
    body = """
class Settings(async_rl.A3C.Settings):
    limit: float = float("inf")
    shape: str = "none"
    weights: dict[str, float] = {}
    lstm: bool = True
"""
    train(toy("Matching"), algorithm=plugin(body, "async_rl.A3C"), weights={"a": 2}, total_steps=1)
    for config in (async_rl.load("run").config, load_config("run/config.yaml")):
        assert (config.limit, config.shape, config.weights) == (np.inf, "none", {"a": 2})
    with pytest.raises(BadInput, match="lstm: the checkpoint was trained with"):
        async_rl.load("run", lstm=False)
    assert not hasattr(load_config("run/config.yaml", algorithm="appo"), "limit")


def test_a_plug_in_is_swept_beside_its_base_and_a_resumed_seed_stays_on_its_line():
    words = [f"algorithm=dqn,{QR_DQN}", "quantiles=3", "total_steps=100", "run_dir=all"]
    assert run_command(["sweep", "control/cartpole", *words]) == 0
    (run,) = Path("all").glob("*qr_dqn*")
    train("CartPole-v1", algorithm=QR_DQN, quantiles=3, total_steps=100, seed=1, backend="process")
    async_rl.resume("run", quiet=True)
    assert list(grouped([Run(run), Run("run")])) == ["qr_dqn.py:QRDQN"]


def test_a_run_opens_when_its_plug_in_has_moved():
    Path("old").mkdir()
    Path("old/qr.py").write_text(Path(QR_DQN.rpartition(":")[0]).read_text())
    train(toy("Matching"), algorithm="old/qr.py:QRDQN", quantiles=3, total_steps=200)
    Path("old").rename("new")
    assert run_command(["plot", "run"]) == 0
    assert async_rl.resume("run", algorithm="new/qr.py:QRDQN", total_steps=400, quiet=True)["steps"] >= 400
    contents = checkpoint()
    contents["config"]["wings"] = 2
    torch.save(contents, "odd.pt")
    with pytest.raises(BadInput, match="key wings, which neither this program nor"):
        async_rl.load("odd.pt")


def test_a_plug_in_that_edits_a_rollouts_states_in_place_gets_the_values_of_the_new_ones():
    body = """
def losses(self, rollout):
    rollout.states[0] ^= 255
    values = self.network.unroll(rollout.states[:-1], rollout.dones).values
    torch.testing.assert_close(values[0], self.network(rollout.states[0]).values, atol=1e-4, rtol=1e-4)
    yield values.square()
"""
    assert train("pong", algorithm=plugin(body, "async_rl.A3C"), total_steps=48, **SHORT_PONG)["status"] == "finished"
