import os
import re
import sys
from pathlib import Path

import pytest
from helpers import ROOT, program, toy, train

from async_rl import A3C, DQN, BadInput, Defaults, load, load_config
from async_rl.cli import run_command
from async_rl.config.comparing import changed_keys
from async_rl.config.files import SHIPPED, read_overrides
from async_rl.config.reference import as_yaml, reference
from async_rl.config.resolve import amend
from async_rl.config.unused import UnusedKeyWarning
from async_rl.storage.checkpoint import Checkpoint
from learners.algorithms import ALGORITHMS

CLEAN = "env: breakout\nalgorithm: a3c\nlearning_rate: 0.0001\ntotal_steps: 80000000\n"
RELEASED_AGENT = ROOT / "tests/released/agents-1/pong.pt"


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
        ("env: breakout\nalgorithm:", "algorithm: has no value"),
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
    needs = {
        "half_cheetah": "mujoco",
        "lunar_lander": "Box2D",
        "minatar_breakout": "minatar",
        "minigrid_doorkey": "minigrid",
    }
    if path.stem in needs:
        pytest.importorskip(needs[path.stem], reason="it is an optional extra")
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
    used, unused = (set(re.findall(r"^(\w+):", part, re.M)) for part in Path("null/config.yaml").read_text().split("#"))
    assert used | unused == dict(alike).keys()
    assert used >= {"q_lambda", "adam_betas", "pixels", "epsilon_annealing_steps"}
    assert unused >= {"entropy_weight", "rmsprop_decay", "sticky_actions", "frame_size"}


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


def test_the_reference_is_what_the_declarations_generate():
    assert (ROOT / "docs/config.md").read_text(encoding="utf-8") == reference()
    assert (
        set(re.findall(r"^\| `(\w+)`", reference().partition("## Coming")[0], re.M))
        == dict(load_config("breakout")).keys()
    )


def documented_defaults(algorithm, columns):
    for table in re.findall(r"^\| Key .*?\n\n", reference() + "\n", re.M | re.S):
        headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.strip().splitlines())
        for row in rows:
            cells = [cell for heading, cell in zip(headings, row, strict=True) if heading in columns and cell]
            usual, *exceptions = cells[-1].split("; ")
            pairs = (each.split(": ") for each in exceptions)
            yield row[0].strip("`† "), next((text for names, text in pairs if algorithm in names.split(", ")), usual)


@pytest.mark.parametrize(
    ("algorithm", "env", "columns"),
    [
        ("a3c", "pong", ["Default"]),
        ("n_step_q", "pong", ["Default"]),
        ("dqn", "CartPole-v1", ["Default", "Vectors"]),
        ("appo", "Pendulum-v1", ["Default", "Vectors", "Continuous"]),
        ("ddpg", "Pendulum-v1", ["Default", "Vectors", "Continuous"]),
    ],
)
def test_the_reference_gives_the_defaults_that_a_run_gets(algorithm, env, columns):
    config = load_config(env=env, algorithm=algorithm, num_learners=2)
    unused = config.unused_keys
    used = {key: as_yaml(value) for key, value in config if key not in (*unused, "env", "algorithm", "num_learners")}
    assert used == {key: text for key, text in documented_defaults(algorithm, columns) if key in used}


def test_stored_values_are_never_reset_so_new_defaults_break_no_run(monkeypatch):
    monkeypatch.setattr(ALGORITHMS["a3c"], "defaults", Defaults(head_units=99, gae_lambda=0.1))
    stored = Checkpoint.load(RELEASED_AGENT).config
    assert dict(load(RELEASED_AGENT).config) == dict(stored)
    assert stored.head_units == 256


def test_an_unused_key_is_not_checked_against_others():
    with pytest.warns(UnusedKeyWarning, match="replay_size: has no effect on a3c"):
        load_config("breakout", replay_size=1000)


@pytest.mark.parametrize("key", ["layer_norm", "orthogonal_init"])
@pytest.mark.parametrize("value", [False, True])
def test_a_key_of_our_networks_gets_a_warning_with_a_plug_in_network(key, value):
    with pytest.warns(UnusedKeyWarning, match=f"{key}: has no effect on a plug-in network"):
        load_config("breakout", network=f"{ROOT}/examples/networks.py:Shallow", **{key: value})


@pytest.mark.parametrize(
    ("optimizer", "learners", "envs", "rate"),
    [
        *[("adam", 1, 16, 2e-3), ("adam", 2, 16, 2e-3), ("adam", 8, 8, 1e-3), ("adam", 200, 1, 2e-4)],
        *[("soap", 1, 32, 3e-3), ("soap", 2, 32, 3e-3), ("soap", 8, 16, 1.5e-3), ("soap", 200, 16, 3e-4)],
    ],
)
def test_more_learners_make_smaller_pushes(optimizer, learners, envs, rate):
    config = load_config("breakout", optimizer=optimizer, num_learners=learners)
    assert (config.envs_per_learner, config.learning_rate) == (envs, rate)


@pytest.mark.parametrize(
    ("source", "keys", "envs", "rate"),
    [("breakout", {}, 16, 1.5e-3), ("breakout", {"optimizer": "adam"}, 8, 1e-3), ("paper/a3c", {}, 1, 7e-4)],
    ids=["left to the defaults", "left to adam's", "chosen"],
)
def test_a_new_learner_count_brings_its_defaults_but_overrules_no_choice(source, keys, envs, rate):
    config = amend(load_config(source, num_learners=64, **keys), {"num_learners": 8})
    assert (config.envs_per_learner, config.learning_rate) == (envs, rate)


def test_with_adam_a3c_has_the_defaults_of_the_first_release():
    released = Checkpoint.load(RELEASED_AGENT).config
    assert changed_keys(released, load_config("pong", optimizer="ADAM", num_learners=released.num_learners)) == []


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ("soap", True)),
        ({"envs_per_learner": 8}, ("soap", True)),
        ({"envs_per_learner": 7}, ("adam", False)),
        ({"async_update_step": 2}, ("adam", False)),
        ({"async_update_step": 5}, ("adam", False)),
        ({"async_update_step": 8}, ("soap", True)),
        ({"algorithm": "appo", "minibatches": 16}, ("adam", False)),
        ({"envs_per_learner": 1, "optimizer": "soap"}, ("soap", True)),
        ({"optimizer": "rmsprop"}, ("rmsprop", False)),
    ],
)
@pytest.mark.parametrize("num_learners", [2, 16])
def test_soap_is_the_default_only_for_large_updates_and_brings_its_own(keys, expected, num_learners):
    config = load_config("breakout", num_learners=num_learners, **keys)
    assert (config.optimizer, config.adaptive_entropy) == expected


@pytest.mark.parametrize("base", [A3C, DQN])
def test_a_plug_in_keeps_the_optimizer_that_it_asks_for(base):
    class Mine(base):
        defaults = Defaults(optimizer="soap")

    assert load_config("pong", algorithm=Mine, async_update_step=2).optimizer == "soap"


def test_a_resume_cannot_change_the_shape_of_the_optimizers_state():
    with pytest.raises(BadInput, match="soap_blocks: the checkpoint was trained with True"):
        amend(load_config("breakout"), {"soap_blocks": False})


@pytest.mark.parametrize("recipe", ["atari", "pong", "pong_sticky"])
def test_a_recipe_still_takes_the_keys_of_the_method_that_it_had_in_the_first_release(recipe):
    with pytest.warns(UnusedKeyWarning, match="epsilon_annealing_choices: has no effect"):
        config = load_config(f"fast/{recipe}", epsilon_annealing_choices=[0.01], async_update_step=1)
    assert not config.random_policy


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


def test_the_sticky_protocol_is_one_key(breakout_run):
    keys = ("sticky_actions", "life_loss_ends_return", "press_fire", "noop_max", "max_game_frames")
    for config in (load_config("breakout", protocol="sticky"), load(breakout_run, protocol="sticky").config):
        assert [getattr(config, key) for key in keys] == [0.25, False, False, 0, 108_000]
    with pytest.warns(UserWarning, match="departs from sticky in noop_max"):
        assert load_config("breakout", protocol="sticky", noop_max=30).noop_max == 30


def test_the_command_line_lists_the_configs_and_an_algorithms_keys(capsys):
    assert run_command(["configs"]) == 0
    listed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert len(listed) == len(list((ROOT / "configs").rglob("*.yaml")))
    assert all(sentence.endswith(".") for sentence in listed.values())
    assert run_command(["keys", "c51"]) == 0
    own, shared = capsys.readouterr().out.split("The keys of every run")
    assert ("atoms: 51" in own, "discount: " in shared, "entropy_weight" in own + shared) == (True, True, False)
