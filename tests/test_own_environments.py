"""Naming, making, seeding and logging an environment of the user's own."""

import csv
import random
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import gymnasium
import numpy as np
import pytest
import torch
from helpers import ROOT, checkpoint, program, rows, same_tensors, train, users
from user_envs import Doors

import async_rl
from async_rl import BadInput, load_config, plugins
from async_rl.cli import run_command
from async_rl.config.files import read_overrides
from async_rl.config.other_libraries import TRANSLATIONS
from async_rl.visualization.curves import Run, grouped

if TYPE_CHECKING:
    from numbers import Integral


def test_doors_are_learned():
    assert train(users("Doors"), target_score=1, total_steps=20_000)["score"] == 1


def test_annotations_may_name_what_only_a_type_checker_imports():
    class Typed(Doors):
        size: Integral

        def __init__(self, size: Integral = 2):
            super().__init__()

        def reset(self, *, seed: Integral | None = None, options=None):
            return super().reset(seed=seed, options=options)

    assert train(Typed, env_kwargs={"max_episode_steps": 5}, total_steps=1)["status"] == "finished"


@pytest.mark.parametrize("name", ["ResetWithoutInfo", "OldGym"])
def test_the_old_gym_api_is_named_before_the_start(name):
    with pytest.raises(BadInput, match=r"env: its reset .* the old Gym API"):
        train(users(name))
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda *_: (np.zeros(4, "f"), 0.0, True, {}), "step returns four values, which is the old Gym API"),
        (lambda *_: (np.zeros(4, "f"), [1, 2], True, False, {}), r"reward should be one number, and is \[1, 2\]"),
        (lambda *_: (np.zeros(4, "f"), 0.0, True, False, None), "info.* must be a python dictionary"),
        (lambda *_: None, "step result to be a tuple"),
    ],
)
@pytest.mark.parametrize("kwargs", [{}, {"max_episode_steps": 5}], ids=["bare", "wrapped"])
def test_a_wrong_step_is_named_before_the_start(step, message, kwargs):
    with pytest.raises(BadInput, match=message if step() or not kwargs else "env: "):
        load_config(env=type("Wrong", (Doors,), {"step": step}), env_kwargs=kwargs)


def test_arguments_and_wrappers_come_from_a_file_and_the_command_line(backend):
    Path("folder").mkdir()
    shutil.copy(ROOT / "tests/user_envs.py", "folder/mine.py")
    Path("folder/my.yaml").write_text("""
env: mine.py:Pays
env_kwargs:
  amount: 1e1
wrappers:
  - mine.py:Times
  - mine.py:Times: {factor: 1, offset: 3}
  - gymnasium.wrappers.RecordEpisodeStatistics
""")
    assert async_rl.train("folder/my.yaml", backend=backend, total_steps=1, run_dir="run", quiet=True)["score"] == 23
    assert async_rl.load("run", **read_overrides(["env_kwargs.amount=2"])).evaluate(2, workers=2)["mean"] == 7
    assert async_rl.load("run", **read_overrides(["wrappers=[]"])).evaluate(1)["mean"] == 10
    assert load_config("run/config.yaml").wrappers == async_rl.load("run").config.wrappers


@pytest.mark.parametrize(
    "value", [(1, 2), [1, 2], "1e3", "no", "None", 1e-7, 8, False, {"a": [(1,)]}, "2020-01-01", "é: #"], ids=repr
)
def test_an_argument_keeps_its_type_through_the_checkpoint_and_config_yaml(value):
    train(users("Pays"), env_kwargs={"amount": value, "expected": value}, total_steps=1)
    for config in (async_rl.load("run").config, load_config("run/config.yaml")):
        assert repr(config.env_kwargs["amount"]) == repr(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [("5", 5), ("1e-4", 1e-4), ("false", False), ("None", None), ("'5'", "5"), ("4x4", "4x4"), ("[1, a]", [1, "a"])],
)
def test_an_argument_on_the_command_line_is_typed_as_yaml(text, value):
    config = load_config(env=users("Pays"), **read_overrides(["env_kwargs={expected: 0}", f"env_kwargs.amount={text}"]))
    assert repr(config.env_kwargs) == repr({"expected": 0, "amount": value})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"env_kwargs": {"amout": 1}}, "env: .*unexpected keyword argument 'amout'"),
        ({"env_kwargs": [1]}, "env_kwargs: should be a mapping"),
        ({"env_kwargs": {"amount": np.zeros(2)}}, "cannot store a ndarray; give env as a function"),
        ({"wrappers": ["Times"]}, "wrappers: should be a list of module:name"),
        ({"wrappers": [{users("Times"): {"facter": 2}}]}, "wrappers: Times: .*facter"),
        ({"wrappers": ["gymnasium.wrappers:Nothing"]}, "wrappers: .*no class or function Nothing"),
    ],
)
def test_wrong_arguments_and_wrappers_are_named(keys, message):
    with pytest.raises(BadInput, match=message):
        load_config(env=users("Pays"), **keys)


def test_an_argument_is_swept_and_labelled():
    assert (
        run_command(
            ["sweep", "breakout", f"env={users('Pays')}", "env_kwargs.amount=5,8", "total_steps=1", "run_dir=all"]
        )
        == 0
    )
    results = list(csv.DictReader(Path("all/results.csv").read_text().splitlines()))
    assert [(row["env_kwargs.amount"], row["score"]) for row in results] == [("8", "8.0"), ("5", "5.0")]
    assert list(grouped([Run(f"all/{row['run']}") for row in results])) == [
        "env_kwargs.amount=8",
        "env_kwargs.amount=5",
    ]


def test_a_class_from_a_notebook_trains_and_the_run_says_what_it_needs(backend, capsys, monkeypatch):
    class Mine(Doors):
        pass

    async_rl.train(env=Mine, backend=backend, total_steps=1, run_dir="run")
    assert "give it again, as that object or as file.py:name" in capsys.readouterr().out
    assert len(async_rl.load("run").evaluate(2, workers=2)["scores"]) == 2
    monkeypatch.setattr(plugins, "_objects", {})  # as in another session
    with pytest.raises(BadInput, match="Mine was an object in a Python session"):
        async_rl.load("run")
    assert async_rl.resume("run", env=Mine, total_steps=1000, quiet=True)["status"] == "finished"
    assert run_command(["eval", "run", f"env={users('Doors')}"]) == 0


def test_a_class_from_a_file_is_found_again_by_itself():
    train(Doors, algorithm=async_rl.APPO, total_steps=1)
    with program("eval", "run", "--episodes", 1) as process:
        assert process.wait() == 0


def test_an_id_that_a_script_registered_can_be_named_with_its_file():
    Path("mine.py").write_text(
        "import gymnasium\nfrom async_rl import plugins\n"
        f"gymnasium.register('Mine14-v0', plugins.load({users('Doors')!r}))"
    )
    plugins.import_source("mine.py:Mine14-v0")
    train("Mine14-v0", total_steps=1)
    with program("eval", "run") as process:
        assert "write module:Mine14-v0 or file.py:Mine14-v0" in process.communicate()[1]
    assert run_command(["eval", "run", "env=mine.py:Mine14-v0"]) == 0


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("Blackjack-v0", "did you mean Blackjack-v1. The Atari game is blackjack"),
        ("CartPole", "CartPole-v1"),
        ("taxi", "Taxi-v4"),
    ],
)
def test_an_id_without_its_version_is_told_the_newest(name, hint):
    with pytest.raises(BadInput, match=hint):
        load_config(env=name)


def test_an_atari_id_that_means_another_frame_skip_says_so():
    with pytest.warns(UserWarning, match="Breakout-v4 repeats an action for 2 to 4 frames"):
        assert load_config(env="Breakout-v4").env == "breakout"


def test_skiing_has_only_nine_legal_actions():
    assert (
        len(
            async_rl.make_environment(
                load_config(env="skiing", full_action_space=True, emulator="ale", envs_per_learner=1)
            ).action_names
        )
        == 9
    )


def test_seeds_reach_the_global_generators_and_leave_the_callers_alone(backend):
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    for run, seed in [("a", 1), ("b", 1), ("c", 2)]:
        train(users("GlobalRandom"), backend=backend, run_dir=run, seed=seed, total_steps=1)
    a, b, c = ([row["score"] for row in rows(run)] for run in "abc")
    assert a == b != c
    scores = async_rl.load("a").evaluate(6, workers=2)["scores"]
    assert len(set(scores)) == 6
    assert async_rl.load("a").evaluate(6, workers=1)["scores"] == scores
    assert (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()) == before


def test_a_network_with_dropout_repeats(backend):
    def network(shape):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 16), torch.nn.Dropout())

    for run in "ab":
        torch.rand(1)
        train(users("Doors"), network=network, backend=backend, run_dir=run, total_steps=300)
    assert same_tensors(*(checkpoint(run)["network"]["weights"] for run in "ab"))


def test_info_values_are_logged_and_may_change_on_resume(backend, capsys):
    train(users("Reporting"), backend=backend, info_keys=["is_success", "score", "sucess"], total_steps=200)
    assert all((float(row["is_success"]), row["info_score"]) == (float(row["score"]), "7.0") for row in rows())
    assert Run("run").curve("info_score", by_time=False).y.tolist() == [7]
    assert "last info has no sucess, only is_success, score, note" in capsys.readouterr().err
    async_rl.resume("run", info_keys="note", total_steps=400, quiet=True)
    assert [(row["info_score"], row["note"]) for row in (rows()[0], rows()[-1])] == [("7.0", ""), ("", "'=1+1")]


ZOO = "policy: MlpPolicy\nn_timesteps: !!float 5e4\nn_envs: 4\nn_steps: 64\ngamma: 0.97\n"


def test_other_libraries_keys_get_our_names_before_any_likeness_of_spelling(capsys):
    Path("flat.yaml").write_text(
        f"env: CartPole-v1\nalgorithm: appo\n{ZOO}learning_rate: lin_5e-4\ntau: 0.1\nnormalize: true"
    )
    Path("nested.yaml").write_text("CartPole-v1:\n  " + ZOO.replace("\n", "\n  "))
    for name, more in [
        ("flat", {"tau": "target_tau", "normalize": "normalise_observations"}),
        ("nested", {"n_steps": "async_update_step"}),
    ]:
        assert run_command([f"{name}.yaml"]) == 2
        errors = capsys.readouterr().err
        expected = {
            "policy": "network",
            "n_timesteps": "total_steps",
            "n_envs": "envs_per_learner",
            "gamma": "discount",
        }
        assert dict(re.findall(r"libraries' (\w+) is (\w+)", errors)) == expected | more
        assert ("anneal_learning_rate" if name == "flat" else "top level, beside 'env: CartPole-v1'") in errors


def test_a_key_of_ours_that_means_something_else_elsewhere_says_so():
    with pytest.warns(
        UserWarning, match="n_steps: has no effect on appo; other libraries' n_steps is async_update_step"
    ):
        config = load_config(env="CartPole-v1", algorithm="appo", n_steps=64)
    assert {row.ours for row in TRANSLATIONS} <= dict(config).keys()


def test_what_would_go_wrong_later_is_refused_now():
    one = Doors()
    for keys, message in [
        ({"env": lambda: one}, "the same object each time"),
        ({"env": Doors, "wrappers": ["gymnasium.wrappers:NormalizeObservation"]}, "normalise_observations=true"),
        ({"env": lambda: Doors(), "pixels": True}, "needs it to take the argument render_mode"),
        ({"env": users("Locked"), "skip_frame": 2}, "may no longer be legal"),
    ]:
        with pytest.raises(BadInput, match=message):
            load_config(**keys)


def test_a_space_that_the_environment_samples_is_seeded():
    class Opponent(Doors):
        def __init__(self, max_episode_steps=0):
            self.action_space, self.bonus = gymnasium.spaces.Discrete(1000), max_episode_steps

        def step(self, action):
            return np.zeros(4, "f"), float(self.action_space.sample() + self.bonus), True, False, {}

    train(Opponent, env_kwargs={"max_episode_steps": 5000}, total_steps=1)
    first, second = (async_rl.load("run").evaluate(3)["scores"] for _ in range(2))
    assert first == second
    assert min(first) >= 5000
