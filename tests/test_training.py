import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import ROOT, checkpoint, is_gone, program, rows, summary, toy, train, wait_for

import async_rl
from async_rl import BadInput, RunFailed
from async_rl.storage import atomic
from async_rl.storage.checkpoint import Checkpoint

LINUX = sys.platform == "linux"
ENDLESS = ("breakout", f"env={toy('Matching')}", "num_learners=2", "total_steps=1e12", "run_dir=run")


def is_finite(run="run"):
    return Checkpoint.load(Path(run, "checkpoints/latest.pt")).is_finite()


def test_a_run_folder_holds_what_the_manual_says(matching_run):
    assert list(rows(matching_run)[0])[:6] == ["step", "seconds", "learner", "score", "length", "epsilon"]
    result = summary(matching_run)
    assert (result["status"], result["games"]) == ("finished", len(rows(matching_run)))
    assert result["steps"] / result["seconds"] < result["steps_per_second"]
    assert set(result["time_shares"]) == {"emulation", "preprocessing", "inference", "learning", "push"}
    assert sum(result["time_shares"].values()) == pytest.approx(1)
    assert result["policy_lag"] == 0
    assert checkpoint(matching_run, "best")["progress"]["best_score"] == result["best_score"]
    assert list(matching_run.glob("events.out.tfevents.*"))


def test_a_run_stops_at_max_seconds():
    assert train(toy("Endless"), max_seconds=0.3, total_steps=10**12)["status"] == "finished"
    assert (summary()["score"], rows()) == (None, [])
    assert checkpoint(name="best")["progress"]["steps"] == summary()["steps"]


@pytest.mark.parametrize(("stop", "backend"), [(signal.SIGINT, "process"), (signal.SIGTERM, "thread")])
@pytest.mark.parametrize("moment", ["start-up", "training"])
def test_a_signal_saves_the_run_and_says_how_to_go_on(stop, backend, moment):
    with program(*ENDLESS, f"backend={backend}") as process:
        wait_for(rows if moment == "training" else Path("run/config.yaml").exists)
        os.killpg(process.pid, stop)
        output, errors = process.communicate()
    assert (process.returncode, errors) == (130, "")
    assert output.splitlines()[-1].endswith(f"resume {Path('run').resolve()}")
    assert summary()["status"] == "interrupted"
    assert checkpoint()["progress"]["steps"] == summary()["steps"]


def test_a_signal_during_the_imports_gives_no_traceback():
    with program(*ENDLESS) as process:
        wait_for(process.children)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == ("", 130)


def test_a_signal_ends_imports_that_drag_on():
    script = """
import signal, time
from async_rl.training.interrupts import Interrupts
with Interrupts() as interrupts, interrupts.loading(patience=0):
    signal.raise_signal(signal.SIGINT)
    time.sleep(100)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=ROOT).returncode == 130


def test_a_run_outlasts_the_reader_of_its_output():
    with program(*ENDLESS, "backend=thread") as process:
        wait_for(rows)
        process.stdout.close()
        process.send_signal(signal.SIGINT)
        assert (process.wait(), summary()["status"]) == (130, "interrupted")


def test_nothing_outlives_a_killed_launcher_and_its_folder_is_locked_until_then():
    with program(*ENDLESS) as process:
        wait_for(rows)
        with pytest.raises(BadInput, match="still going"):
            async_rl.resume("run")
        family = process.children(recursive=True)
        mapped = {region.path for each in [process, *family] for region in each.memory_maps()} if LINUX else set()
        process.kill()
        wait_for(lambda: all(map(is_gone, family)))
    assert len(family) > 2
    assert not [path for path in mapped if path.startswith("/dev/shm") and Path(path).exists()]
    assert async_rl.resume("run", total_steps=500, quiet=True)["status"] == "finished"


def test_a_used_folder_is_refused(matching_run):
    before = summary(matching_run)
    with pytest.raises(BadInput, match="already holds a run"):
        train(toy("Matching"), run_dir=matching_run)
    assert summary(matching_run) == before


def test_runs_without_a_folder_get_one_each():
    folders = {train(toy("Matching"), total_steps=1, run_dir=None)["run_dir"] for _ in range(2)}
    assert {Path(folder).parent for folder in folders} == {Path("runs").resolve()}
    assert len(folders) == 2


def test_a_raising_environment_ends_the_run_with_its_error_once():
    with program("breakout", f"env={toy('Raising')}", "num_learners=3", "run_dir=raising") as process:
        _, errors = process.communicate()
    assert process.returncode == 1
    assert errors.count("in fault") == 1
    assert "the cartridge fell out" in errors.splitlines()[0]
    assert summary("raising")["status"] == "failed"
    assert is_finite("raising")


@pytest.mark.parametrize(("env", "fate"), [("DyingOnce", "was killed"), ("HangingOnce", "hung")])
def test_a_lost_process_is_reported_and_replaced(env, fate, capsys):
    result = train(toy(env), backend="process", hang_seconds=2, total_steps=3000)
    assert (result["status"], result["restarts"]) == ("finished", 1)
    assert f"learner 0 {fate}" in capsys.readouterr().err


def test_replacements_are_bounded():
    before = psutil.Process().children(recursive=True)
    with pytest.raises(RunFailed, match=r"max_restarts \(2\) is used up"):
        train(toy("Dying"), backend="process", max_restarts=2)
    assert (summary()["status"], summary()["restarts"]) == ("failed", 2)
    assert len(psutil.Process().children(recursive=True)) <= max(2, len(before))  # multiprocessing's two helpers


def test_a_hung_thread_saves_and_exits_with_status_1():
    with program("breakout", f"env={toy('Hanging')}", "backend=thread", "hang_seconds=1", "run_dir=run") as process:
        _, errors = process.communicate()
    assert process.returncode == 1
    assert "a thread cannot be replaced" in errors
    assert checkpoint()["progress"]["steps"] > 0


@pytest.mark.parametrize(("env", "keys"), [("NotANumber", {}), ("Matching", {"learning_rate": 1e30})])
def test_a_nan_fails_clearly_and_reaches_no_checkpoint(env, keys, backend):
    with pytest.raises(RunFailed, match=r"not finite|nan"):
        train(toy(env), backend=backend, num_learners=2, checkpoint_every_seconds=0.01, **keys)
    assert summary()["status"] == "failed"
    assert is_finite()


def test_a_write_that_is_cut_short_leaves_the_old_file():
    atomic.write_atomically(Path("file"), b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            atomic.write_atomically(Path("file"), b"new" * 100)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"file": b"old"}


def test_a_full_disk_fails_the_run_and_the_last_checkpoint_still_loads(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(RunFailed, match="No space left"):
        train(toy("Matching"), checkpoint_every_seconds=0.01, on_game=lambda _: patch.setattr(os, "fsync", full))
    assert async_rl.resume("run", total_steps=2000, quiet=True)["status"] == "finished"


@pytest.mark.parametrize("name", ["episodes.csv", "best.pt", "provenance.jsonl"])
def test_a_disk_error_on_resume_is_not_taken_for_a_missing_file(monkeypatch, matching_run, name):
    file = next(Path(shutil.copytree(matching_run, "run")).rglob(name))
    before, stat = file.read_bytes(), os.stat

    def failing(path, **options):
        if str(path).endswith(name):
            raise OSError(errno.ESTALE, "Stale file handle")
        return stat(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", failing)
        with pytest.raises((OSError, BadInput, RunFailed), match="Stale file handle"):
            async_rl.resume("run", total_steps=summary()["steps"] + 100, quiet=True)
    assert file.read_bytes() == before


def test_learners_start_under_spawn(monkeypatch):
    monkeypatch.setattr("async_rl.processes.START_METHOD", "spawn")
    assert train(toy("Matching"), backend="process", target_score=9)["status"] == "target_reached"


def test_a_learner_uses_one_thread_whatever_the_environment_says(backend):
    arguments = (f"env={toy('ThreadCounting')}", f"backend={backend}", "total_steps=1", "run_dir=run")
    with program("breakout", *arguments, env=os.environ | {"OMP_NUM_THREADS": "64"}) as process:
        output, _ = process.communicate()
    assert {row["score"] for row in rows()} == {"1.0"}
    assert "\x1b" not in output


def test_evaluation_during_training_is_logged():
    train(toy("Matching"), total_steps=6000, eval_every_steps=1000, eval_episodes=3)
    evaluations = rows(name="evaluations.csv")
    assert evaluations
    assert all(row["games"] == "3" and int(row["step"]) >= 1000 for row in evaluations)
