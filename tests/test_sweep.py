import json
import os
import signal
from math import log10
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import PATIENCE, is_gone, program, rows, summary, toy, wait_for

import async_rl
from async_rl.cli import run_command
from async_rl.storage.run_folder import RunFolder
from async_rl.sweeps import ranking
from async_rl.sweeps.attempt import Ending
from async_rl.sweeps.grid import read_grid
from async_rl.sweeps.plan import make_plan
from async_rl.sweeps.remote import Mirror
from async_rl.sweeps.sweep import Scheduler
from async_rl.training.interrupts import Interrupts


def plan(words, draws=None, cores=(2,)):
    return make_plan("pong", words.split(), draws, list(cores))


def test_commas_split_only_outside_brackets():
    fixed, points = read_grid(
        ["frame_size=[40,44],[46,46]", "seed=1, 2,1", "adam_betas=[0.8,0.9]", "run_dir=a,b"], None, []
    )
    assert fixed == {"adam_betas": "[0.8,0.9]", "run_dir": "a,b"}
    assert [list(point.values()) for point in points] == [
        [size, seed] for size in ("[40,44]", "[46,46]") for seed in "12"
    ]


@pytest.mark.parametrize(("suite", "games"), [("paper", 5), ("Atari-5", 5), ("atari57", 57), ("paper,pong,alien", 6)])
def test_suites_name_real_games(suite, games):
    assert len({trial.config.env for trial in plan(f"env={suite}").trials}) == games


def test_draws_fill_their_range_and_come_again_in_the_same_order():
    configs = [trial.config for trial in plan("learning_rate=log:1e-4..1e-2 async_update_step=4..9", 200).trials]
    exponents = sorted(log10(config.learning_rate) for config in configs)
    assert [exponents[0], exponents[100], exponents[-1]] == pytest.approx([-4, -3, -2], abs=0.15)
    assert {config.async_update_step for config in configs} == set(range(4, 10))
    fewer = plan("async_update_step=4..9 learning_rate=log:1e-4..1e-2", 3).trials
    assert [trial.config.learning_rate for trial in fewer] == [config.learning_rate for config in configs[:3]]


@pytest.mark.parametrize(
    ("words", "cores", "learners"),
    [("seed=1,2,3", [2], 1), ("seed=1,2", [16], 8), ("seed=1,2", [4] * 8, 4), ("seed=1,2 num_learners=3", [2], 3)],
)
def test_runs_share_the_cores(words, cores, learners):
    assert {trial.config.num_learners for trial in plan(words, cores=cores).trials} == {learners}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("seed=1,2 learning_rate=1e-3,fast", "learning_rate: should be a number"),
        ("seed=1, 2", "'2' should have the form key=value"),
        ("seed=1,", "seed: has an empty value"),
        ("learning_rate=1e-4..1e-2", "--draws N and a range"),
        ("learning_rate=log:0..1 --draws 2", "stay above 0"),
        ("seed=1,2 backend=ray", "--ray spreads"),
    ],
)
def test_bad_input_is_refused_before_any_run_starts(words, message, capsys):
    assert run_command(["sweep", "pong", *words.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


def test_the_same_command_finds_the_same_folder_and_another_sweeps_folder_is_refused():
    assert plan("seed=1,2 discount=0.9").folder == plan("discount=0.9 seed=2,1").folder != plan("seed=1,2").folder
    first = plan("seed=1,2 discount=0.9 run_dir=sweep").trials[0]
    first.folder.path.mkdir(parents=True)
    first.folder.write_config(first.config)
    assert len(plan("seed=1,2,3 discount=0.90 run_dir=sweep", cores=[64]).trials) == 3
    first.folder.write_config(first.config.model_copy(update={"replay_size": 7}))  # an unused key, retuned since
    assert len(plan("seed=1,2 discount=0.9 run_dir=sweep").trials) == 2
    with pytest.raises(async_rl.BadInput, match=r"discount 0\.9, not 0\.8"):
        plan("seed=1,2 discount=0.8 run_dir=sweep")


def test_a_key_that_gains_values_keeps_its_runs_and_the_order_of_keys_is_nothing():
    assert plan("seed=1,2 discount=0.9,0.8").folder == plan("discount=0.8,0.9 seed=1,2").folder
    for trial in plan("seed=1 discount=0.8,0.9 run_dir=sweep").trials:
        trial.folder.path.mkdir(parents=True)
        trial.folder.write_config(trial.config)
    names = [trial.folder.path.name for trial in plan("seed=1,2 discount=0.8,0.9 run_dir=sweep").trials]
    assert names == ["discount=0.8", "discount=0.9", "discount=0.8,seed=2", "discount=0.9,seed=2"]


def test_a_sweep_of_a_runs_own_config_stays_out_of_that_run(matching_run):
    assert make_plan(str(matching_run / "config.yaml"), ["seed=1,2"], None, [2]).folder.parent == Path.cwd() / "runs"


def ranked(words, summaries):
    results = []
    for trial, each in zip(plan(words).trials, summaries, strict=True):
        trial.folder.path.mkdir(parents=True)
        trial.folder.write_summary({"status": "finished", "steps": 1000} | each)
        results.append(ranking.Result.of(trial, {}))
    return [line.split() for line in ranking.table(ranking.ranked(results)).splitlines()[1:]]


def test_over_games_settings_are_ranked_by_human_normalised_scores():
    pong, breakout = (lambda share: {"score": -20.7 + 35.3 * share}), (lambda share: {"score": 1.7 + 28.8 * share})
    lucky, steady = [pong(0), pong(0.1), breakout(0.3), breakout(10)], [pong(0.5), pong(0.5), breakout(1), breakout(1)]
    table = ranked("discount=0.8,0.9 env=pong,breakout seed=1,2", lucky + steady)
    assert table == [["1", "0.9", "4", "75.0%", "75.0%"], ["2", "0.8", "4", "260.0%", "20.0%"]]


def test_runs_that_reach_a_target_are_ranked_by_their_steps_and_failed_ones_come_last():
    won = {"status": "target_reached"}
    summaries = [
        {"status": "failed", "score": 30},
        {"score": 17},
        won | {"score": 19, "steps": 900},
        won | {"score": 18, "steps": 500},
    ]
    assert [row[1] for row in ranked("discount=0.6,0.7,0.8,0.9", summaries)] == ["0.9", "0.8", "0.7", "0.6"]


def test_one_lucky_run_does_not_lift_a_setting_that_fails():
    summaries = [{"status": "failed"}, {"score": 101}, {"score": 100}, {"score": 100}]
    assert [row[1] for row in ranked("discount=0.8,0.9 seed=1,2", summaries)] == ["0.9", "0.8"]


def test_a_mirror_sends_only_what_has_changed():
    here, there = RunFolder("here"), RunFolder("there")
    source, copy = Mirror(here), Mirror(there)
    here.recordings.mkdir(parents=True)
    for path in (here.episodes, here.recordings / "old.npz", here.path / ".lock"):
        path.write_text("1")
    copy.apply(source.changes())
    (here.recordings / "old.npz").rename(here.recordings / "new.npz")
    copy.apply(changes := source.changes())
    assert changes == {"games/old.npz": None, "games/new.npz": b"1"}
    assert {path.name for path in there.path.rglob("*.*")} == {"episodes.csv", "new.npz"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_broken_off_sweep_skips_what_is_finished_and_resumes_the_rest(how):
    """Of three runs, one is short, one fails, and one waits for a file before it can end."""
    names = {name: toy(name) for name in ("Matching", "Raising", "Gated")}
    arguments = ["sweep", "pong", f"env={','.join(names.values())}", "total_steps=3000", "num_learners=1"]
    arguments += ["backend=thread", "envs_per_learner=1", "checkpoint_every_seconds=0.1", "run_dir=sweep"]
    short, _, gated = (trial.folder for trial in make_plan("pong", arguments[2:], None, [2]).trials)
    with program(*arguments) as sweep:
        wait_for(lambda: short.is_finished and len(rows(gated.path)) > 20)
        family = sweep.children(recursive=True)
        os.kill(sweep.pid, how)
        assert sweep.wait(PATIENCE) == (130 if how == signal.SIGINT else -9)
        wait_for(lambda: all(map(is_gone, family)))
    finished, first_game = short.summary.stat().st_mtime_ns, rows(gated.path)[0]

    Path("gate").touch()
    with program(*arguments) as sweep:
        output, errors = sweep.communicate(timeout=PATIENCE)
    assert (sweep.returncode, errors) == (1, "error: 1 of 3 runs failed; the same command tries them again\n")
    assert f"Resuming {gated.path.name}" in output
    assert (short.summary.stat().st_mtime_ns, rows(gated.path)[0]) == (finished, first_game)
    assert summary(gated.path)["steps"] >= 3000
    assert [row["status"] for row in rows("sweep", "results.csv")] == ["finished", "finished", "failed"]
    assert "the cartridge fell out" in rows("sweep", "results.csv")[-1]["error"]
    assert Path("sweep/curves.png").exists()


def planted(words):
    trials = plan(words).trials
    for trial in trials:
        trial.folder.path.mkdir(parents=True)
        trial.folder.write_config(trial.config)
    return trials


def test_a_run_is_never_ranked_under_settings_that_it_did_not_have():
    planted("learning_rate=1e-7,1e-6 run_dir=b")
    with pytest.raises(async_rl.BadInput, match="holds a sweep over learning_rate"):
        plan("entropy_weight=0.01,0.02 run_dir=b")


def test_a_swept_value_is_no_formula():
    results = []
    for trial in plan("env=CartPole-v1 info_keys==1+1,b").trials:
        trial.folder.path.mkdir(parents=True)
        trial.folder.write_summary({"status": "finished", "steps": 1, "score": -1.5})
        results.append(ranking.Result.of(trial, {}))
    ranking.write_csv(ranking.ranked(results), Path("results.csv"))
    assert [(row["info_keys"], row["score"]) for row in rows(".", "results.csv")] == [("'=1+1", "-1.5"), ("b", "-1.5")]


def test_a_sweep_compares_config_files_and_the_other_commands_take_its_folder(capsys):
    for name, algorithm in (("policy", "a3c"), ("values", "n_step_q")):
        Path(f"{name}.yaml").write_text(f"env: {toy('Matching')}\nalgorithm: {algorithm}\n")
    assert run_command(["sweep", "policy.yaml,values.yaml", "total_steps=600", "backend=thread", "run_dir=s"]) == 0
    runs = {row["config"]: Path("s", row["run"]) for row in rows("s", "results.csv")}
    assert {name: async_rl.load(run).config.algorithm for name, run in runs.items()} == {
        "policy.yaml": "a3c",
        "values.yaml": "n_step_q",
    }
    for folders in (["s"], sorted(map(str, runs.values()))):  # the runs' names look like overrides
        capsys.readouterr()
        assert run_command(["eval", *folders, "--json", "--episodes", "1"]) == 0
        assert {Path(json.loads(line)["run"]) for line in capsys.readouterr().out.splitlines()} == set(runs.values())
    assert run_command(["plot", "s", "--metric", "score/recent"]) == 0


def test_a_run_whose_settings_were_changed_later_is_not_taken_for_another_point():
    first, _ = planted("entropy_weight=0.01,0.02 run_dir=b")
    first.folder.write_config(first.config.model_copy(update={"entropy_weight": 0.5}))
    assert plan("entropy_weight=0.5,0.6 run_dir=b").trials[0].folder.path.name == "entropy_weight=0.5"


def test_a_run_that_is_stopped_while_its_sweep_goes_on_is_resumed(monkeypatch):
    (trial,), statuses = planted("run_dir=b"), ["finished", "interrupted"]

    def attempt(_, folder):
        folder.write_summary({"status": statuses.pop(), "score": 1})
        return SimpleNamespace(poll=lambda _: Ending(), close=lambda: None)

    monkeypatch.setattr("async_rl.sweeps.sweep.LocalAttempt", attempt)
    Scheduler([trial], [2], False, print).run(Interrupts())
    assert trial.folder.is_finished
