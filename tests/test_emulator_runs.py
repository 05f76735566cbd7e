"""Runs on the compiled emulator: choosing it, checking it, and leaving it."""

import json
import os
import shutil
from pathlib import Path

import ale_py
import numpy as np
import pytest
from helpers import ROOT, checkpoint, program, rows, same_tensors, summary, train

import async_rl
from async_rl.cli import run_command
from async_rl.emulator import audit, verified
from async_rl.emulator.batch import Batch
from async_rl.emulator.difference import Difference
from async_rl.emulator.reference import Setup, rom_path
from async_rl.environments import compiled
from async_rl.environments.compiled import CheckedDriver, Oversight, program_for
from async_rl.environments.drivers import ABANDONED, PLAYING
from async_rl.storage.recordings import load_episode
from async_rl.visualization.rendering import replayed

TINY = ("breakout", "num_learners=1", "envs_per_learner=1", "backend=thread", "total_steps=8", "run_dir=run")
# A plug-in, so that it reaches process learners too. Late in each episode, it changes bricks behind the game's back.
# That shows at once whatever the agent does, as a push on the paddle would not: a wall can stop it.
PLANT = """
from async_rl.emulator import audit
from async_rl.emulator.batch import Batch
from learners.algorithms.a3c import A3C

step = Batch._step


def faulty_step(batch, first, stop):
    for index in range(first, stop):
        if batch.consoles[index].steps * batch.setup.frames_per_step == 200:
            batch.ram(index)[0] ^= 0xFF
    return step(batch, first, stop)


Batch._step, audit.SHARE_OF_TIME = faulty_step, 0.9
"""


@pytest.mark.parametrize("game", ["breakout", "pong", "space_invaders", "asterix", "robotank"])
def test_both_emulators_give_the_same_episodes_and_weights(game):
    for emulator in ("compiled", "ale"):
        keys = {"envs_per_learner": 2, "total_steps": 800, "max_game_frames": 700}
        assert train(game, emulator=emulator, run_dir=emulator, **keys)["emulator"] == emulator
    ours, theirs = ([{**row, "seconds": 0} for row in rows(run)] for run in ("compiled", "ale"))
    assert ours == theirs
    assert len(ours) >= 4
    assert same_tensors(*(checkpoint(run)["network"]["weights"] for run in ("compiled", "ale")))


def test_a_run_moves_between_emulators():
    assert train("breakout", envs_per_learner=1, total_steps=8)["emulator"] == "compiled"
    for steps, emulator in ((16, "ale"), (24, "compiled")):
        ended = async_rl.resume("run", emulator=emulator, total_steps=steps, quiet=True)
        assert (ended["steps"], ended["emulator"]) == (steps, emulator)


@pytest.mark.parametrize(
    ("keys", "emulator", "words"),
    [
        ([], "compiled", "on the compiled emulator"),
        (["emulator=ALE"], "ale", "on ale-py"),
        (["env=pitfall2"], "ale", "does not equal ale-py on this ROM of pitfall2"),
        (["env=CartPole-v1"], None, "1 environments, in"),
    ],
)
def test_the_start_line_and_the_summary_name_the_emulator(keys, emulator, words, capsys):
    assert run_command([*TINY, *keys]) == 0
    assert words in capsys.readouterr().out
    assert summary()["emulator"] == emulator


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda patch: patch.setattr(ale_py, "__version__", "0.12.2"), "checked against ale-py 0.12.1 .* is 0.12.2"),
        (lambda patch: patch.setattr(verified, "rom_hash", lambda _: "0" * 64), "on this ROM of breakout"),
    ],
)
def test_an_unchecked_ale_py_or_rom_is_refused_and_auto_takes_ale_py(spoil, reason, monkeypatch):
    spoil(monkeypatch)
    with pytest.raises(async_rl.BadInput, match=f"^emulator: .*{reason}.*emulator=ale"):
        async_rl.load_config("breakout", emulator="compiled")
    assert train("breakout", envs_per_learner=1, total_steps=8)["emulator"] == "ale"


def test_agents_are_scored_on_ale_py_unless_told_otherwise(monkeypatch):
    train("breakout", emulator="compiled", envs_per_learner=1, total_steps=8, sticky_actions=0.25)
    on_ours = async_rl.load("run", emulator="compiled").evaluate(2, workers=1)
    monkeypatch.delattr(compiled, "program_for")
    assert async_rl.load("run").evaluate(2, workers=1) == on_ours
    assert run_command(["watch", "run", "--video", "a.gif", "--max-steps", "2"]) == 0
    with pytest.raises(async_rl.BadInput, match="program_for"):
        async_rl.load("run", emulator="compiled").evaluate(1)


def test_a_planted_difference_is_caught_and_saved_and_the_run_goes_on_with_ale_py(backend, monkeypatch, capsys):
    monkeypatch.setattr(Batch, "_step", Batch._step)  # so that the plant is undone afterwards
    monkeypatch.setattr(audit, "SHARE_OF_TIME", audit.SHARE_OF_TIME)
    Path("plant.py").write_text(PLANT)
    keys = {"algorithm": "plant.py:A3C", "backend": backend, "num_learners": 2, "envs_per_learner": 2}
    ended = train("breakout", **keys, total_steps=6000)
    assert (ended["status"], ended["emulator"]) == ("finished", "ale")
    assert capsys.readouterr().err.count("differed from ale-py at step 51 of") == 1
    difference = Difference.load(Path("run/emulator_difference.npz"))
    assert "frame" in difference.reproduce(program_for("breakout"))
    assert async_rl.resume("run", total_steps=6100, quiet=True)["emulator"] == "ale"
    monkeypatch.undo()
    assert difference.reproduce(program_for("breakout")) is None


def checked_driver(found):
    driver = CheckedDriver(
        Setup("breakout", 0.25, frames_per_step=4), [1, 2], Oversight(found.append, lambda: bool(found))
    )
    driver.reset(0, 0), driver.reset(1, 7)
    return driver


def play(driver, steps):
    for actions in np.random.default_rng(0).integers(5, size=(steps, 2)):
        driver.step(actions)
        for index in np.flatnonzero(driver.over):
            driver.reset(index, 3)


def test_the_check_finds_nothing_in_true_play_and_keeps_to_its_share_of_the_time(monkeypatch):
    clock = iter(range(10**9))  # a millisecond passes whenever the check looks, and it looks after each of its steps
    monkeypatch.setattr(audit, "perf_counter", lambda: next(clock) / 1000)
    driver = checked_driver(found := [])
    play(driver, 30_000)
    assert not found
    assert driver._auditor.steps > 300
    assert 0.01 < driver._auditor.seconds / (next(clock) / 1000) < 0.02


def test_each_console_moves_to_ale_py_when_its_episode_ends():
    driver = checked_driver(found := [])
    found.append("by another learner")
    play(driver, 20)
    assert not driver._moved
    play(driver, 600)
    for index in (0, 1):
        assert driver._moved[index].ale.getFrameNumber() > 100
        assert np.array_equal(driver.views[index], driver._moved[index].views[0])


def test_what_is_not_emulated_is_reported_at_once_and_ends_the_episode():
    driver = checked_driver(found := [])
    play(driver, 5)
    console = driver.batch.consoles[1]
    console.board.tia.collisions.watched, console.board.ram[0x80], console.cpu.pc = -1, 0x02, 0x80  # no such opcode
    driver.step(np.array([0, 0]))
    assert (len(found), len(found[0].actions), driver.over.tolist()) == (1, 6, [PLAYING, ABANDONED])


@pytest.mark.parametrize("emulator", ["compiled", "ale"])
def test_a_runs_recordings_replay_on_ale_py(emulator, backend):
    keys = {"sticky_actions": 0.25, "mode": 4, "envs_per_learner": 1, "record_best_games": 2, "total_steps": 900}
    train("breakout", emulator=emulator, backend=backend, **keys)
    games = [load_episode(path) for path in Path("run/games").iterdir()]
    assert sum(game.score for _, game in games) > 0
    assert [sum(1 for _ in replayed(*each)) for each in games] == [len(game.actions) for _, game in games]


@pytest.mark.parametrize("path", sorted((ROOT / "tests/recordings").iterdir()), ids=lambda path: path.stem)
def test_an_atari_recording_of_each_released_format_replays(path):
    config, game = load_episode(path)
    assert (config.sticky_actions, game.score > 0) == (0.25, True)
    assert sum(1 for _ in replayed(config, game)) == len(game.actions)


def test_json_is_clean_when_the_roms_are_elsewhere():
    Path("roms").mkdir()
    shutil.copy(rom_path("breakout"), "roms")
    arguments = ("eval", "breakout", "max_game_frames=40", "--episodes", 1, "--json")
    with program(*arguments, env=os.environ | {"ALE_ROMS_DIR": "roms"}) as process:
        assert json.loads(process.communicate()[0])["lengths"] == [10]
