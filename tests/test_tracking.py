import json
import os
import re
import runpy
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import optuna
import pytest
from helpers import PATIENCE, ROOT, checkpoint, rows, toy, train
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import async_rl
from async_rl import BadInput, StopTraining
from async_rl.training import trackers

LOCAL_ONLY = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_TRACKING_URI": "sqlite:///mlflow.db",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
}


def by_tag(points):
    charts = defaultdict(list)
    for point in points:
        for tag in point.keys() - {"step"}:
            charts[tag].append((point["step"], pytest.approx(point[tag], rel=1e-5)))
    return charts


def test_the_callback_gets_what_tensorboard_gets_and_each_evaluation_is_a_point_at_its_own_step():
    points = []

    def on_metrics(point):
        points.append(point)
        if sum("score/evaluation" in each for each in points) == 3:
            raise StopTraining

    result = train(toy("Matching"), total_steps=10**9, eval_every_steps=100, eval_episodes=2, on_metrics=on_metrics)
    assert (result["status"], result["steps"]) == ("stopped", checkpoint()["progress"]["steps"])
    events = EventAccumulator("run", purge_orphaned_data=False).Reload()
    charts = {tag: [(each.step, each.value) for each in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    assert charts == by_tag(points)
    assert charts["score/evaluation"] == [
        (int(row["step"]), float(row["mean"])) for row in rows(name="evaluations.csv")
    ]
    assert charts["score/episode_length"][-1][1] == 10
    assert -1 < charts["learning/explained_variance"][-1][1] <= 1


def tracked(name, then):
    """Trains and resumes in a process of its own, since these clients leave threads and helpers behind."""
    script = f"""
import async_rl, json
points = []
keys = dict(quiet=True, on_metrics=points.append)
async_rl.train(env={toy("Matching")!r}, backend="thread", total_steps=500, run_dir="run", track={name!r}, **keys)
async_rl.resume("run", total_steps=1000, **keys)
{then}
print(json.dumps([[[each["step"], each["score/recent"]] for each in points], found]))
"""
    environment = os.environ | LOCAL_ONLY | {"PYTHONPATH": str(ROOT), "WANDB_CACHE_DIR": str(Path.cwd())}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stderr.decode()
    assert b"goes on without it" not in done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_mlflow_gets_one_run_with_the_keys_and_the_metrics():
    sent, found = tracked(
        "mlflow",
        """
import mlflow
client = mlflow.MlflowClient()
(run,) = client.search_runs([client.get_experiment_by_name("async-rl").experiment_id])
history = client.get_metric_history(run.info.run_id, "score/recent")
found = [run.info.status, run.data.params["algorithm"], sorted([each.step, each.value] for each in history)]
""",
    )
    assert found == ["FINISHED", "a3c", sent]


def test_wandb_gets_one_run_with_the_metrics():
    sent, _ = tracked("wandb", "found = None")
    files = sorted(Path("run/wandb").glob("offline-run-*/run-*.wandb"))
    assert {file.stem for file in files} == {f"run-{Path('run/wandb_id.txt').read_text().strip()}"}
    written = b"".join(file.read_bytes() for file in files)
    assert b"entropy_weight" in written
    # A value follows its key, a tag and its length, as JSON in which 5.0 is 5.
    keys = re.finditer(rb"score/recent\x82\x01(.)", written, re.DOTALL)
    assert [float(written[key.end() :][: ord(key[1])]) for key in keys] == [score for _, score in sent]


def test_a_tracker_that_is_missing_is_refused_and_one_that_fails_ends_no_run(monkeypatch, capsys):
    monkeypatch.setattr(trackers, "import_module", lambda _: 1 / 0)
    assert train(toy("Matching"), total_steps=100, track="mlflow")["status"] == "finished"
    assert "track: mlflow failed, and the run goes on without it" in capsys.readouterr().err
    monkeypatch.setattr(trackers, "find_spec", lambda _: None)
    with pytest.raises(BadInput, match=r"async-rl\[wandb\]"):
        async_rl.resume("run", track="wandb")


def test_the_optuna_example_prunes_a_trial_by_its_evaluation():
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.ThresholdPruner(lower=1000))
    study.optimize(runpy.run_path(ROOT / "examples/optuna_search.py")["objective"], n_trials=1)
    (trial,), (run,) = study.trials, Path("runs").iterdir()
    assert trial.state == optuna.trial.TrialState.PRUNED
    assert next(iter(trial.intermediate_values.values())) == float(rows(run, "evaluations.csv")[0]["mean"])
