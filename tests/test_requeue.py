"""A job that is started again and again: `--resume`, kept checkpoints, saved replay and provenance."""

import hashlib
import json
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from helpers import ROOT, checkpoint, rows, summary, toy, train

import async_rl
from async_rl import BadInput, StopTraining
from async_rl.cli import run_command
from async_rl.sweeps.plan import make_plan
from learners.replay import ReplayBuffer

COMMAND = ["train", "breakout", f"env={toy('Matching')}", "backend=thread", "run_dir=run", "--resume"]


def stop(_):
    raise StopTraining


def test_the_same_line_starts_a_run_goes_on_with_it_and_then_says_that_it_is_finished(capsys):
    keys = {"env": toy("Matching"), "backend": "thread", "run_dir": "run", "total_steps": 20_000}
    first = async_rl.train("breakout", **keys, resume=True, on_game=stop)
    before = rows()
    assert first["status"] == "stopped"
    assert run_command([*COMMAND, "total_steps=2e4"]) == 0
    assert f"Going on from step {first['steps']:,}" in capsys.readouterr().out
    assert (summary()["status"], rows()[: len(before)]) == ("finished", before)
    written = Path("run/checkpoints/latest.pt").stat().st_mtime_ns
    assert run_command([*COMMAND, "total_steps=20000"]) == 0
    assert "is finished already" in capsys.readouterr().out
    assert Path("run/checkpoints/latest.pt").stat().st_mtime_ns == written


def test_other_settings_are_refused(capsys):
    assert run_command([*COMMAND, "total_steps=100", "discount=0.9"]) == 0
    assert run_command([*COMMAND, "total_steps=100"]) == 2
    assert "holds a run with discount 0.9, not 0.99" in capsys.readouterr().err
    with pytest.raises(BadInput, match="run_dir: is needed"):
        async_rl.train(env=toy("Matching"), resume=True)


@pytest.mark.parametrize("given", [{}, {"learning_rate": 1e-3}, {"envs_per_learner": 4}], ids=str)
def test_a_job_may_come_back_on_a_node_with_more_cores_and_keeps_what_it_was_given(given, monkeypatch):
    keys = {"env": toy("Matching"), "backend": "thread", "run_dir": "run", "total_steps": 10**9, **given}
    for cores in (1, 3, 3):
        monkeypatch.setattr("joblib.cpu_count", lambda cores=cores: cores)
        async_rl.train(**keys, resume=True, quiet=True, on_game=stop)
        assert checkpoint()["config"].items() >= {"num_learners": cores, **given}.items()


def test_a_scripts_own_classes_are_known_again_by_their_names():
    for step in ("start", "again"):
        wrapper = type("Mine", (gymnasium.Wrapper,), {})
        train(toy("Matching"), wrappers=[wrapper], total_steps=10**9, resume=True, on_game=stop)
        assert len(Path("run/provenance.jsonl").read_text().splitlines()) == 1 + (step == "again")
    assert {path.stem for path in Path("run/checkpoints").iterdir()} == {"best", "latest"}
    with pytest.raises(BadInput, match="a function made by def"):
        train(lambda: gymnasium.make("CartPole-v1"), resume=True)


def test_a_run_from_before_keep_shapes_is_the_same_run():
    train(toy("Matching"), total_steps=100)
    contents = checkpoint()
    del contents["config"]["keep_shapes"]
    torch.save(contents, "run/checkpoints/latest.pt")
    assert train(toy("Matching"), total_steps=100, resume=True)["status"] == "finished"


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_a_run_outlives_a_change_of_defaults_and_of_its_shipped_config(command, capsys):
    """The released run is of n_step_q, and `breakout` now says a3c."""
    run = "runs/run"
    shutil.copytree(ROOT / "tests/released/format-1", run)
    Path(run, "summary.json").unlink()
    before = checkpoint(run)
    where = [f"run_dir={run}", "--resume"] if command == "train" else ["run_dir=runs"]
    for other, difference in [("env=CartPole-v1 discount=0.5", "discount 0.99, not"), ("", "env CartPole-v1, not")]:
        assert run_command([command, "breakout", *other.split(), *where]) == 2
        assert f"holds a run with {difference}" in capsys.readouterr().err
    assert run_command([command, "breakout", "env=CartPole-v1", "num_learners=2", *where]) == 0
    assert "another version began keeps its settings, with algorithm n_step_q" in capsys.readouterr().err
    assert summary(run)["status"] == "target_reached"
    assert checkpoint(run)["config"].items() >= before["config"].items()


def test_a_released_sweep_can_gain_a_key_after_a_change_of_defaults():
    shutil.copytree(ROOT / "tests/released/format-1", "runs/run")
    seed = checkpoint("runs/run")["config"]["seed"]
    with pytest.warns(UserWarning, match="keeps its settings"):
        plan = make_plan("breakout", ["env=CartPole-v1", f"seed={seed},{seed + 1}", "run_dir=runs"], None, [2])
    homes = [(trial.folder.path.name, trial.config.algorithm) for trial in plan.trials]
    assert homes == [("run", "n_step_q"), (f"seed={seed + 1}", "a3c")]


def test_a_branch_is_not_taken_for_a_run_of_another_version():
    train(toy("Matching"), total_steps=100)
    async_rl.resume("run", run_dir="branch", total_steps=1000, quiet=True)
    with pytest.raises(BadInput, match="holds a run with algorithm a3c"):
        async_rl.train("breakout_q", env=toy("Matching"), run_dir="branch", resume=True)


def test_checkpoints_are_kept_at_their_steps_also_across_a_resume():
    train(toy("Matching"), total_steps=1000, keep_checkpoint_every_steps=1000)
    async_rl.resume("run", total_steps=2000, quiet=True)
    kept = sorted(Path("run/checkpoints").glob("step_*.pt"))
    steps = [checkpoint(name=path.stem)["progress"]["steps"] for path in kept]
    assert [step // 1000 for step in steps] == [1, 2]
    assert [int(path.stem.removeprefix("step_")) for path in kept] == steps


@pytest.mark.parametrize(("env", "backend"), [(toy("Matching"), "process"), ("breakout", "thread")])
def test_with_its_saved_replay_a_run_learns_from_its_first_steps(env, backend):
    keys = {"algorithm": "dqn", "min_replay_size": 500, "replay_size": 2000, "total_steps": 600, "backend": backend}
    train(env, save_replay=True, **keys)
    shutil.copytree("run", "without")
    shutil.rmtree("without/replay")
    pushes = checkpoint()["network"]["pushes"]
    for run in ("run", "without"):
        async_rl.resume(run, total_steps=800, quiet=True)
    assert checkpoint()["network"]["pushes"] > checkpoint("without")["network"]["pushes"] == pushes


@pytest.mark.parametrize("change", [{"envs_per_learner": 3}, {"discount": 0.5}], ids=str)
def test_a_replay_file_that_does_not_fit_is_set_aside(change, capsys):
    train(toy("Matching"), algorithm="dqn", save_replay=True, total_steps=100, envs_per_learner=2)
    saved = Path("run/replay/learner_0.npz").read_bytes()
    assert async_rl.resume("run", total_steps=200, quiet=True, **change)["status"] == "finished"
    assert f"made with another {next(iter(change))}" in capsys.readouterr().err
    assert Path("run/replay/learner_0_unused_1.npz").read_bytes() == saved


@pytest.mark.parametrize(("steps", "new_size"), [(30, 200), (500, 200), (500, 80), (500, 900)])
def test_a_loaded_buffer_holds_only_true_transitions(steps, new_size):
    """Each frame is a count of the steps, and so is the reward for leaving it."""

    def new(size):
        return ReplayBuffer(size, np.zeros((2, 3, 1), "f"), np.zeros(2, int), 2, np.random.default_rng(0))

    def play(replay, first, last):
        for t in range(first, last):
            replay.add(np.zeros(2, int), np.full(2, t, "f"), np.ones(2, "f"), np.full((2, 1), t + 1, "f"))

    old, loaded = new(200), new(new_size)
    play(old, 0, steps)
    loaded.load_state_dict(old.state_dict())
    loaded.start_episodes(np.ones(2, bool), np.full((2, 1), 1000, "f"))
    play(loaded, 1000, 1010)
    batch = loaded.sample(3000)
    now, then = (torch.as_tensor(each)[..., 0] for each in (batch.states, batch.next_states))
    taken = then[:, -1] - now[:, -1]
    assert set(taken.tolist()) <= {1, 2}
    assert torch.as_tensor(batch.rewards).equal(now[:, -1] + (taken == 2) * (now[:, -1] + 1))
    assert set(now.diff().flatten().tolist()) <= {0, 1}
    assert set(range(steps - 20, steps - 2)) <= set(now[:, -1].tolist())


def test_a_run_records_what_made_it_and_notices_a_changed_plug_in(capsys):
    source = Path(shutil.copy(toy("Matching").rpartition(":")[0], "mine.py"))
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    first = train("mine.py:Matching", total_steps=100)
    source.write_text(f"{source.read_text()}\n# changed\n")
    async_rl.resume("run", total_steps=200, quiet=True)
    assert "mine.py:Matching has changed" in capsys.readouterr().err
    start, again = map(json.loads, Path("run/provenance.jsonl").read_text().splitlines())
    assert (start["step"], again["step"], list(start["plugins"].values())) == (0, first["steps"], [digest])
    assert (start["version"], start["libraries"]["torch"]) == (async_rl.__version__, torch.__version__)
    assert start["command"]
    assert start["cpu"]


def test_the_version_is_the_packages(capsys):
    assert run_command(["--version"]) == 0
    assert capsys.readouterr().out == f"async-rl {async_rl.__version__}\n"
