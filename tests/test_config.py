import os
import re
import sys
from pathlib import Path

import pytest
from helpers import ROOT, program, toy, train

from async_rl import BadInput, load_config
from async_rl.cli import run_command
from async_rl.config.files import SHIPPED, read_overrides
from async_rl.config.resolve import amend
from async_rl.config.schema import Config
from async_rl.config.unused import UnusedKeyWarning
from learners.algorithms import ALGORITHMS

CLEAN = "env: breakout\nalgorithm: a3c\nlearning_rate: 0.0001\ntotal_steps: 80000000\n"


@pytest.fixture
def from_file(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "my.yaml").write_bytes(text.encode(encoding))
        return load_config("my.yaml")

    return load


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("a3c", "A3C"), "utf-8"),
        (CLEAN.replace("breakout", "'Breakout'  # é"), "utf-8"),
        (CLEAN.replace("0.0001", "1e-4").replace("80000000", "8e7"), "utf-8"),
        (CLEAN.replace("80000000", "80_000_000"), "utf-8"),
    ],
)
def test_a_file_as_people_save_it_equals_a_clean_one(from_file, text, encoding):
    assert from_file(text, encoding) == from_file(CLEAN)


def test_overrides_are_typed_by_the_schema():
    words = ["layer_norm=False", "reward_clip_vals=null", "frame_size=[50, 40]", "total_steps=1e6", "run_dir=007"]
    config = load_config("breakout", **read_overrides(words))
    assert (config.layer_norm, config.reward_clip_vals, config.frame_size) == (False, None, (50, 40))
    assert (config.total_steps, config.run_dir) == (1_000_000, "007")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("env: breakout\nlearning_rat: 1", "learning_rat: .*did you mean learning_rate"),
        ("env: brekout", "env: .*did you mean breakout"),
        ("env: CartPol-v1", "env: .*CartPole"),
        ("env: breakout\nalgorithm: a4c", "algorithm: .*did you mean a3c"),
        ("env: breakout\nseed: 1\nseed: 2", "seed: is given twice"),
        ("", "is empty.*env"),
        ("algorithm: a3c", "env: is missing"),
        ("env:breakout", "space after the colon"),
        ("env: breakout\n\tseed: 1", "line 2"),
        ("# pasted\nenv:\u00a0breakout\nseed: 1", "line 2 has a no-break space"),
        ("env: breakout\nnum_learners: 0", "num_learners: "),
        ("env: breakout\nnum_learners: 2.5", "num_learners: "),
        ("env: breakout\nnum_learners: true", "num_learners: "),
        ("env: breakout\nlearning_rate: .nan", "learning_rate: "),
        ("env: breakout\nbackend: fibre", "backend: "),
        ("env: breakout\nreward_clip_vals: [1, -1]", "reward_clip_vals: "),
        ("env: pong\nalgorithm: n_step_q\nepsilon_annealing_probabilities: [.5, .3, .3]", "probabilities: .*sum to 1"),
        ("env: pong\nalgorithm: n_step_q\nepsilon_annealing_choices: [.5]", "epsilon_annealing_choices"),
        ("env: breakout\nframe_size: 4", "network: .*frame_size"),
        ("env: CartPole-v1\nnetwork: paper", "network: .*needs images"),
        (f"env: {toy('Unbounded')}", "env: .*Discrete, or a Box of floats with finite bounds"),
        ("env: missing.py:Game", "env: .*missing.py"),
    ],
)
def test_a_wrong_config_is_named_before_anything_starts(text, message, tmp_path, capsys):
    (tmp_path / "my.yaml").write_text(text)
    assert run_command(["my.yaml"]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert [path.name for path in tmp_path.iterdir()] == ["my.yaml"]


def test_the_program_exits_with_status_2_and_no_traceback():
    with program("breakout", "discount=2", "seed=x") as process:
        _, errors = process.communicate()
    assert process.returncode == 2
    assert [line.removeprefix("error: ").partition(":")[0] for line in errors.splitlines()] == ["discount", "seed"]


@pytest.mark.parametrize(
    ("env", "sticky_actions"),
    [("pong", 0), ("Pong", 0), ("PongNoFrameskip-v4", 0), ("ALE/Pong-v5", 0.25), ("PongNoFrameskip-v0", 0.25)],
)
def test_an_id_implies_sticky_actions_unless_they_are_set(env, sticky_actions):
    config = load_config(env=env)
    assert (config.env, config.sticky_actions, config.full_action_space) == ("pong", sticky_actions, False)
    assert load_config(env=env, sticky_actions=0.1).sticky_actions == 0.1


@pytest.mark.parametrize(("algorithm", "key"), [("a3c", "double_q"), ("n_step_q", "lstm")])
def test_a_key_that_the_algorithm_does_not_use_gets_a_warning(algorithm, key):
    with pytest.warns(UnusedKeyWarning, match=f"{key}: has no effect on {algorithm}"):
        assert not getattr(load_config("breakout", algorithm=algorithm, **{key: True}), key)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("path", sorted(SHIPPED.rglob("*.yaml")), ids=lambda path: str(path.relative_to(SHIPPED)))
def test_each_shipped_config_loads_by_name_without_a_warning(path):
    if "half_cheetah" in str(path):
        pytest.importorskip("mujoco", reason="it is an optional extra")
    assert load_config(path.relative_to(SHIPPED).with_suffix("")) == load_config(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("algorithm", [name for name, each in ALGORITHMS.items() if "discrete" in each.action_spaces])
def test_breakout_yaml_holds_nothing_particular_to_its_game_or_algorithm(algorithm):
    changed = load_config("breakout", env="seaquest", algorithm=algorithm)
    assert changed == load_config(env="seaquest", algorithm=algorithm, total_steps=changed.total_steps)


@pytest.mark.filterwarnings("error")
def test_a_runs_config_has_every_key_and_starts_a_run_like_it():
    train(toy("Matching"), algorithm="n_step_q", total_steps=100, run_dir="null")
    alike = load_config(env=toy("Matching"), algorithm="n_step_q", total_steps=100, backend="thread", num_learners=1)
    assert load_config("null/config.yaml") == alike
    assert set(re.findall(r"^(\w+):", Path("null/config.yaml").read_text(), re.M)) == set(Config.model_fields)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinity")
def test_auto_counts_only_the_allowed_cores():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert load_config("breakout").num_learners == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_an_unknown_config_name_gets_its_nearest_match():
    with pytest.raises(BadInput, match="did you mean paper/a3c"):
        load_config("paper/a2c")


def test_the_reference_has_every_key_as_the_schema_describes_it():
    reference = (ROOT / "docs/config.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", reference, re.M))
    assert documented == {key: field.description for key, field in Config.model_fields.items()}


@pytest.mark.parametrize(("learners", "envs", "rate"), [(1, 16, 2e-3), (2, 16, 2e-3), (8, 8, 1e-3), (200, 1, 2e-4)])
def test_more_learners_make_smaller_pushes(learners, envs, rate):
    config = load_config("breakout", num_learners=learners)
    assert (config.envs_per_learner, config.learning_rate) == (envs, rate)


@pytest.mark.parametrize(
    ("source", "envs", "rate"), [("breakout", 8, 1e-3), ("paper/a3c", 1, 7e-4)], ids=["left to the defaults", "chosen"]
)
def test_a_new_learner_count_brings_its_defaults_but_overrules_no_choice(source, envs, rate):
    config = amend(load_config(source, num_learners=64), {"num_learners": 8}, fixed=())
    assert (config.envs_per_learner, config.learning_rate) == (envs, rate)


@pytest.mark.parametrize(
    ("arguments", "message"), [(["evl", "run"], "did you mean eval?"), (["eval", "~nobodyx"], "No such file")]
)
def test_a_slip_of_the_fingers_gets_a_message(arguments, message, capsys):
    assert run_command(arguments) == 2
    assert message in capsys.readouterr().err


def test_without_mujoco_its_config_names_what_to_install(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.mujoco")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(BadInput, match=r"pip install .*\[mujoco\]"):
        load_config("control/half_cheetah")
