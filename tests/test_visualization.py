import csv
import shutil
import sys
import tracemalloc
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from helpers import rows, toy, train

import async_rl
from async_rl.cli import run_command
from async_rl.errors import BadInput
from async_rl.storage.recordings import load_episode
from async_rl.visualization import rendering
from async_rl.visualization.curves import Run, grouped


@pytest.mark.parametrize("video", ["a b.mp4", "-a.gif"])
def test_watch_writes_a_video(breakout_run, video):
    assert run_command(["watch", str(breakout_run), f"--video={video}", "--max-steps", "12"]) == 0
    _, *images = imageio_ffmpeg.read_frames(str(Path(video).resolve()))
    assert len(images) >= 12
    assert images[0] != images[-1]


def test_without_a_display_watch_says_what_to_do(matching_run, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "tkinter", None)
    assert run_command(["watch", str(matching_run)]) == 2
    assert "use --video FILE" in capsys.readouterr().err


def test_a_recorded_game_replays_to_its_end_even_with_sticky_actions(breakout_run):
    async_rl.load(breakout_run).evaluate(1, protocol="sticky", record="games")
    for path in [Path("games/game_001.npz"), *(breakout_run / "games").iterdir()]:
        config, game = load_episode(path)
        assert len(list(rendering.replayed(config, game))) >= len(game.actions)


def test_a_game_recorded_with_a_choice_of_actions_replays_to_its_end():
    train("breakout", actions=["LEFT", "RIGHT"], envs_per_learner=1, total_steps=8)
    async_rl.load("run").evaluate(1, record="games")
    config, game = load_episode(Path("games/game_001.npz"))
    assert set(game.actions) == {0, 1}
    assert len(list(rendering.replayed(config, game))) >= len(game.actions)


def test_a_curve_is_the_mean_of_the_last_20_games(matching_run):
    scores = [float(row["score"]) for row in rows(matching_run)]
    curve = Run(matching_run).curve("score", by_time=False)
    assert curve.y[[0, 29]] == pytest.approx([scores[0], np.mean(scores[10:30])])


def test_seeds_become_one_line_and_labels_name_the_keys_that_differ():
    for run, (seed, rate) in enumerate([(0, 0.1), (1, 0.1), (0, 0.2)]):
        train(toy("Matching"), run_dir=str(run), seed=seed, learning_rate=rate, total_steps=500)
    groups = grouped([Run(run) for run in "012"])
    assert {label: len(runs) for label, runs in groups.items()} == {"learning_rate=0.1": 2, "learning_rate=0.2": 1}
    assert run_command(["plot", "0", "1", "2", "--time", "--metric", "entropy", "--out", "a.png"]) == 0
    assert Path("a.png").stat().st_size


def test_a_name_stays_text_in_a_plot():
    shutil.copy(toy("Matching").rpartition(":")[0], "_$x^$ [b].py")
    train("_$x^$ [b].py:Matching", total_steps=500)
    assert run_command(["plot", "run", "--out", "a.svg"]) == 0
    assert "_$x^$ [b].py:Matching" in Path("a.svg").read_text()


def test_an_unknown_metric_gets_its_nearest_match(matching_run, capsys):
    assert run_command(["plot", str(matching_run), "--metric", "entropie"]) == 2
    assert "did you mean entropy" in capsys.readouterr().err


def test_plot_takes_a_sweeps_folder_and_tensorboards_own_tags(matching_run):
    for name in ("_first", "second"):
        shutil.copytree(matching_run, f"sweep/{name}")
        Path(f"sweep/{name}/config_name.txt").write_text(f"{name}\n")
    assert run_command(["plot", "sweep", "--metric", "learning/entropy", "--out", "a.svg"]) == 0
    assert all(text in Path("a.svg").read_text() for text in ("_first", "second", "learning/entropy"))


@pytest.mark.parametrize("out", ["a.pgf", "a.txt", "."])
def test_a_format_that_cannot_be_written_gets_one_line(matching_run, capsys, out):
    assert run_command(["plot", str(matching_run), "--out", out]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def saved_again(run, edit, **dialect):
    shutil.copytree(run, "run")
    table = list(csv.reader((run / "episodes.csv").read_text().splitlines()))
    with Path("run/episodes.csv").open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **dialect).writerows(edit(table))
    return Run("run")


@pytest.mark.parametrize(
    "edit",
    [
        pytest.param(lambda table: [[number or "", *row] for number, row in enumerate(table)], id="index"),
        pytest.param(lambda table: [["a, note", *row[::-1]] for row in table], id="columns"),
        pytest.param(lambda table: [table[0], [], *(row[:5] for row in table[1:])], id="empty cells dropped"),
    ],
)
def test_a_log_that_was_saved_again_gives_the_same_curve(matching_run, edit):
    run = saved_again(matching_run, edit, quoting=csv.QUOTE_ALL)
    np.testing.assert_equal(run.curve("score", by_time=True), Run(matching_run).curve("score", by_time=True))


def test_a_torn_last_row_is_not_drawn(matching_run):
    with Path(shutil.copytree(matching_run, "torn"), "episodes.csv").open("a") as log:
        log.write("99999,9,0,1")
    np.testing.assert_equal(Run("torn").curve("score", by_time=True), Run(matching_run).curve("score", by_time=True))


@pytest.mark.parametrize(
    ("edit", "delimiter", "message"),
    [
        (list, ";", "with commas"),
        (lambda table: [*table[:3], ["x"] * len(table[0])], ",", "line 4"),
        (lambda table: [table[0], ["1"], *table[1:]], ",", "too few cells"),
    ],
)
def test_a_log_that_cannot_be_read_says_why(matching_run, edit, delimiter, message):
    with pytest.raises(BadInput, match=message):
        saved_again(matching_run, edit, delimiter=delimiter)


def test_a_long_log_takes_a_few_times_its_size_in_memory(matching_run):
    shutil.copytree(matching_run, "run")
    lines = (f"{step * 1000},{step / 8},0,21.0,200,,\n" for step in range(30_000))
    size = Path("run/episodes.csv").write_text("step,seconds,learner,score,length,epsilon,floor\n" + "".join(lines))
    tracemalloc.start()
    try:
        Run("run").curve("score", by_time=True)
        assert tracemalloc.get_traced_memory()[1] < 5 * size
    finally:
        tracemalloc.stop()
