"""Ordinary bad luck, after which nothing may be lost."""

import csv
import os
import shutil
import signal
from pathlib import Path

import pytest
from helpers import checkpoint, program, rows, same_tensors, summary, toy, train, wait_for

import async_rl
from async_rl import BadInput, RunFailed
from async_rl.cli import run_command
from async_rl.storage import run_folder
from async_rl.storage.step_log import EPISODE_COLUMNS

LOG = Path("run/episodes.csv")


def resume(run="run", **keys):
    return async_rl.resume(run, quiet=True, **keys)


def weights(run="run", name="latest"):
    return checkpoint(run, name)["network"]["weights"]


def at_episode(number, action):
    seen = []

    def on_game(row):
        seen.append(row)
        if len(seen) == number:
            action()

    return on_game


def test_a_best_that_is_newer_than_the_latest_checkpoint_is_never_replaced_by_a_worse(matching_run):
    train(toy("Matching"), total_steps=400)
    shutil.copy(matching_run / "checkpoints/best.pt", "run/checkpoints")  # as after a NaN, which saves only the best
    assert resume(total_steps=1000, learning_rate=1e-9)["best_score"] == summary(matching_run)["best_score"]
    assert same_tensors(weights(name="best"), weights(matching_run, "best"))


def test_a_checkpoint_is_read_only_once_the_folder_is_locked(monkeypatch):
    train(toy("Matching"), total_steps=100)
    locked = run_folder.locked

    def after_another_run_has_ended(folder):
        monkeypatch.setattr(run_folder, "locked", locked)
        resume(total_steps=3000)
        return locked(folder)

    monkeypatch.setattr(run_folder, "locked", after_another_run_has_ended)
    assert resume()["steps"] >= 3000


def test_a_run_follows_its_folder_and_leaves_a_new_one_of_that_name_alone(matching_run, backend):
    def move():
        Path("run").rename("old")
        shutil.copytree(matching_run, "run")

    result = train(toy("Matching"), total_steps=2000, backend=backend, on_game=at_episode(3, move))
    assert (result["run_dir"], result["games"]) == (str(Path("old").resolve()), len(rows("old")))
    assert checkpoint("old")["progress"]["steps"] == result["steps"]
    assert (summary(), rows()) == (summary(matching_run), rows(matching_run))
    assert same_tensors(weights(), weights(matching_run))


@pytest.mark.parametrize("edit", ["saved as it was", "changed", "deleted"])
def test_no_row_is_lost_to_an_editor(edit):
    def save():
        text = "".join(LOG.read_text().splitlines(keepends=True)[:4])  # it was opened a while ago
        LOG.unlink()
        if edit != "deleted":
            LOG.write_text(text + "my note\n" * (edit == "changed"))

    assert train(toy("Matching"), total_steps=2000, on_game=at_episode(30, save))["games"] == len(rows()) > 100
    assert ["my note" in path.read_text() for path in Path("run").glob("*edited*")] == [True] * (edit == "changed")


@pytest.mark.parametrize(
    ("columns", "dialect"),
    [
        (EPISODE_COLUMNS, {"quoting": csv.QUOTE_ALL}),
        (("", *EPISODE_COLUMNS), {}),  # pandas's index
        ((*EPISODE_COLUMNS[::-1], "note"), {}),
    ],
)
def test_a_log_that_a_spreadsheet_saved_goes_on_like_a_clean_one(columns, dialect):
    train(toy("Matching"), total_steps=500)
    shutil.copytree("run", "clean")
    before = rows()
    with LOG.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, columns, restval="a, b", **dialect)
        writer.writeheader()
        writer.writerows(before)
    resume(total_steps=1000), resume("clean", total_steps=1000)
    both = [[[row[key] for key in ("step", "score", "length")] for row in rows(run)] for run in ("run", "clean")]
    assert both[0] == both[1]
    assert len(both[0]) > len(before)


@pytest.mark.parametrize(("old", "new", "cause"), [(",", ";", "commas"), ("\n1", "\nx", "line 2")])
def test_a_log_that_cannot_be_read_is_named_and_left_alone(old, new, cause):
    train(toy("Matching"), total_steps=500, envs_per_learner=1)
    LOG.write_text(text := LOG.read_text().replace(old, new))
    with pytest.raises(BadInput, match=f"{LOG.resolve()}.*{cause}"):
        resume(total_steps=1000)
    assert (LOG.read_text(), summary()["status"]) == (text, "finished")


@pytest.mark.parametrize("stop", [signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM])
def test_a_signal_to_the_whole_group_saves_the_run_even_where_nothing_can_be_printed(stop):
    arguments = ("breakout", f"env={toy('Matching')}", "num_learners=2", "total_steps=1e12", "max_restarts=0")
    heed = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}  # the tests may be under nohup
    with Path("/dev/full").open("w") as full, program(*arguments, "run_dir=run", stdout=full, **heed) as process:
        wait_for(lambda: {row["learner"] for row in rows()} >= {"0", "1"})
        os.killpg(process.pid, stop)
        assert (process.communicate()[1], process.returncode) == ("", 130)
    assert (summary()["status"], summary()["steps"]) == ("interrupted", checkpoint()["progress"]["steps"])


def test_weights_that_explode_are_not_saved_and_a_sane_rate_goes_on_from_good_ones():
    train(toy("Matching"), total_steps=2000)
    before, config = weights(), Path("run/config.yaml").read_text()
    with pytest.raises(RunFailed, match=r"best\.pt"):
        resume(total_steps=2200, learning_rate=1e12)
    assert same_tensors(weights(), before)
    assert Path("run/config.yaml").read_text() == config
    assert summary()["status"] == "finished"
    assert resume(total_steps=8000)["score"] > 7


def test_the_weights_from_before_a_ruinous_change_outlast_later_resumes():
    steps, before = train(toy("Endless"), total_steps=500)["steps"], weights()
    resume(total_steps=1000, learning_rate=10)
    resume(total_steps=1500, learning_rate=1e-3)
    assert same_tensors(weights(name=f"before_change_{steps:010}"), before)


def test_a_resume_that_takes_no_step_relabels_nothing():
    train(toy("Matching"), total_steps=500)
    before = {path: path.read_bytes() for path in Path("run").rglob("*") if path.suffix in (".pt", ".yaml", ".json")}
    resume(entropy_weight=0.5, max_game_frames=3)
    assert {path: path.read_bytes() for path in before} == before


def test_a_callbacks_own_mistake_ends_the_run_saved():
    with pytest.raises(BadInput, match="typo"):
        train(toy("Matching"), on_game=lambda _: async_rl.load("typo"))
    assert checkpoint()["progress"]["steps"] == summary()["steps"] > 0


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:999])])
def test_a_lost_latest_checkpoint_names_those_that_are_left(damage):
    train(toy("Matching"), total_steps=500)
    damage(Path("run/checkpoints/latest.pt"))
    with pytest.raises(BadInput, match=f"can be resumed too: {Path('run/checkpoints/best.pt').resolve()}"):
        resume()


def test_an_override_that_fails_at_once_does_not_stick():
    train(toy("Raising"), total_steps=30, envs_per_learner=1)
    with pytest.raises(RunFailed, match="fell out"):
        resume(total_steps=1000, entropy_weight=0.5)
    assert checkpoint()["config"]["entropy_weight"] == async_rl.load_config("run/config.yaml").entropy_weight != 0.5


def test_an_edited_config_is_reported_and_kept():
    train(toy("Matching"), total_steps=100, entropy_weight=0.125)
    config = Path("run/config.yaml")
    config.write_text(edited := config.read_text().replace("0.125", "0.25"))
    with pytest.warns(UserWarning, match="the edit of entropy_weight has no effect"):
        resume(total_steps=200)
    assert Path("run/config_edited_1.yaml").read_text() == edited


def test_the_run_is_saved_before_a_long_evaluation_is_awaited():
    Path("slow.py").write_text(f"""
import pathlib, time
from async_rl import plugins
class Slow(plugins.load({toy("Matching")!r})):
    def play(self, action):
        if pathlib.Path("slow").exists():
            time.sleep(0.05)
        return super().play(action)
""")
    keys = ("env=slow.py:Slow", "backend=thread", "num_learners=1", "total_steps=40", "envs_per_learner=1")
    Path("slow").touch()
    with program("breakout", *keys, "eval_every_steps=10", "eval_episodes=9999", "run_dir=run") as process:
        assert any("The run is saved. Waiting for the evaluation" in line for line in process.stdout)
        assert checkpoint()["progress"]["steps"] >= 40
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], summary()["status"]) == ("", "finished")


@pytest.mark.parametrize("out", ["run/checkpoints/best.pt", "run/episodes.csv"])
def test_an_export_never_replaces_a_runs_file(out, capsys):
    train(toy("Matching"), total_steps=100)
    before = Path(out).read_bytes()
    assert run_command(["export", "run", "--out", out]) == 2
    assert "may not replace" in capsys.readouterr().err
    assert Path(out).read_bytes() == before


def test_under_new_rules_the_best_starts_afresh_and_the_old_one_is_kept(matching_run):
    shutil.copytree(matching_run, "run")
    assert resume(total_steps=7000, max_game_frames=3)["best_score"] <= 3
    assert checkpoint(name="best")["config"]["max_game_frames"] == 3
    assert same_tensors(weights(name="best_under_earlier_rules_1"), weights(matching_run, "best"))
