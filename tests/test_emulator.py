"""The compiled emulator against ale-py. `python -m benchmarks.fidelity` is the long version."""

import csv
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from ale_py import ALEState
from helpers import interpreted

from async_rl.emulator import steps
from async_rl.emulator.batch import Batch
from async_rl.emulator.cache import read_or_make
from async_rl.emulator.comparison import Different, SideBySide
from async_rl.emulator.hardware.cartridge import KINDS
from async_rl.emulator.reference import Setup, load_ale, reset_ale
from async_rl.emulator.verified import rom_hash, verified_hashes
from async_rl.environments.compiled import program_for
from async_rl.evaluation.statistics import atari_57
from benchmarks import fidelity

GAME_OF_EACH_KIND = {
    "2K": "pong",
    "4K": "space_invaders",
    "F8": "asterix",
    "F8SC": "elevator_action",
    "F6": "road_runner",
    "F6SC": "klax",
    "E0": "tutankham",
    "FE": "robotank",
}


def play(both, steps, noops=3):
    actions = [action.value for action in both.ale.getMinimalActionSet()]
    seen = both.reset(noops)
    for action in np.random.default_rng(0).choice(actions, steps).tolist():
        seen = both.reset(noops) if seen.over else both.step(action)


@pytest.mark.parametrize("kind", KINDS)
def test_a_game_of_each_kind_of_cartridge_equals_ale_py(kind):
    row = fidelity.compare(GAME_OF_EACH_KIND[kind], frames=4000, seed=1)
    assert (row["cartridge"], row["result"]) == (kind, "equal")
    assert row["frames"] >= 4000


@pytest.mark.parametrize(
    "game",
    ["adventure", "surround", "kaboom", "ms_pacman", "carnival"],
    ids=["a reset that draws at random", "the right joystick", "a paddle", "no HMOVE bars", "another height"],
)
def test_the_interpreter_alone_equals_ale_py(game):
    both = SideBySide(interpreted(game), Setup(game, 0.25, frames_per_step=4), seed=7)
    play(both, 150)
    play(both, 50)
    assert both.frames > 400


def test_a_game_that_boots_from_the_open_bus_does_not_depend_on_what_was_last_on_it():
    both = SideBySide(interpreted("star_gunner"), Setup("star_gunner"), seed=0)
    both._by_steps.consoles[0].cpu.last_byte = 5
    assert both.reset(noops=3).lives == 5


def test_a_picture_from_long_before_shows_through_short_frames():
    both = SideBySide(interpreted("trondead"), Setup("trondead"), seed=1)
    assert both.reset(noops=1).view[19:181].any()


@pytest.mark.parametrize("frames_per_step", [1, 2, 9])
def test_any_length_of_step_gives_the_same_view_to_the_end_of_a_game(frames_per_step):
    both = SideBySide(program_for("breakout"), Setup("breakout", frames_per_step=frames_per_step), seed=0)
    play(both, 1500 // frames_per_step)
    assert both.ale.getEpisodeFrameNumber() < 1400


def test_a_game_that_ends_during_its_no_ops_is_reset_as_in_ale_py():
    both = SideBySide(program_for("pong"), Setup("pong"), seed=0)
    assert not both.reset(noops=3200).over
    assert both.ale.getEpisodeFrameNumber() < 200


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda console: console.board.ram.__setitem__(0x80, 0x55), r"RAM at \$80"),
        (lambda console: console.television.inks.__setitem__(slice(None), [9] * 256), "rows .* of the screen"),
        (lambda console: setattr(console.tally, "score", 5), r"reward \(-5, where ale-py has 0\)"),
    ],
)
def test_the_comparison_sees_a_difference(spoil, message):
    both = SideBySide(program_for("breakout"), Setup("breakout", frames_per_step=4), seed=0)
    both._by_steps.consoles[0].board.tia.collisions.watched = -1
    both.reset(0)
    spoil(both._by_steps.consoles[0])
    with pytest.raises(Different, match=message):
        both.step(1)


@pytest.mark.parametrize("game", ["breakout", "adventure"])
def test_each_console_of_a_batch_plays_as_ale_py_with_its_seed(game):
    setup, seeds = Setup(game, 0.25, frames_per_step=4), [3, 4, 5]
    batch, ales = Batch(interpreted(game), setup, seeds), [load_ale(setup, seed) for seed in seeds]
    for index, ale in enumerate(ales):
        batch.reset(index, noops=index)
        reset_ale(ale, noops=index)
    for actions in np.random.default_rng(0).integers(18, size=(60, 3)):
        batch.step(actions)
        for index, ale in enumerate(ales):
            for _ in range(4):
                ale.act(actions[index])
            assert np.array_equal(batch.ram(index), ale.getRAM())
            assert batch.outcomes["digest"][index] == steps.digest(batch.ram(index), batch.views[index])


def test_a_long_episode_is_kept_whole_and_ale_py_can_start_it():
    batch = Batch(program_for("pong"), Setup("pong", 0.25), [0, 1])
    for _ in range(2):
        batch.reset(0, 0), batch.reset(1, 5)
        actions = np.random.default_rng(0).integers(6, size=(2100, 2))
        for each in actions:
            batch.step(each)
    episode = batch.episode(1)
    assert episode.journal["action"][1:].tolist() == actions[:, 1].tolist()
    batch.ale.restoreState(ALEState(batch.ale_state(episode.start)))
    reset_ale(batch.ale, episode.noops)
    assert [batch.ale.act(action) for action in actions[:, 1]] == episode.journal["reward"][1:].tolist()
    assert np.array_equal(batch.ram(1), batch.ale.getRAM())


@pytest.mark.parametrize("action", [-1, 18])
def test_what_would_crash_compiled_code_is_refused(action):
    batch = Batch(program_for("breakout"), Setup("breakout"), [0])
    with pytest.raises(IndexError, match="needs a reset"):
        batch.step([0])
    batch.reset(0, 0)
    with pytest.raises(IndexError, match="below 18"):
        batch.step([action])


def test_the_verified_roms_are_those_that_passed_the_long_comparison():
    rows = csv.DictReader(fidelity.RESULTS.read_text().splitlines())
    passed = {row["game"] for row in rows if row["result"] == "equal" and int(row["frames"]) >= fidelity.FULL_LENGTH}
    assert verified_hashes() == {game: rom_hash(game) for game in passed}
    assert passed >= set(atari_57())


def test_what_many_want_at_once_is_made_once_and_again_only_if_damaged():
    made = []

    def read(_=None):
        return read_or_make(Path("code"), lambda: made.append(1) or b"machine code", nullcontext)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(read, range(8))) == {b"machine code"}
    assert len(made) == 1
    Path("code").write_bytes(Path("code").read_bytes()[:-1])
    assert (read(), read(), len(made)) == (b"machine code", b"machine code", 2)


def test_a_cache_that_cannot_be_written_is_done_without():
    Path("file").touch()
    assert read_or_make(Path("file/code"), lambda: b"machine code", nullcontext) == b"machine code"
