"""Plays the same actions here and on ale-py, and compares every frame in full."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from ale_py import ALEState

from async_rl.emulator.ale_state import Start
from async_rl.emulator.batch import Batch
from async_rl.emulator.program import Program
from async_rl.emulator.reference import Setup, reset_ale


class Different(Exception):
    pass


class Seen(NamedTuple):
    view: np.ndarray
    reward: int
    lives: int
    over: bool


class SideBySide:
    """ale-py and two consoles: one draws every frame in colour, and the other steps as an agent's does."""

    def __init__(self, program: Program, setup: Setup, seed: int) -> None:
        self._by_frames = Batch(program, replace(setup, frames_per_step=1), [seed], colours=True)
        self._by_steps = Batch(program, setup, [seed])
        self.ale, self.frames = self._by_steps.ale, 0

    def reset(self, noops: int, start: Start | None = None) -> Seen:
        if start:
            self.ale.restoreState(ALEState(self._by_steps.ale_state(start)))
        reset_ale(self.ale, noops)
        for batch in (self._by_frames, self._by_steps):
            batch.reset(0, noops, start)
        self._compare(self._by_frames, self.ale.getScreen(), 0)
        return self._compare(self._by_steps, self._by_steps.view_on_ale(), 0)

    def step(self, action: int) -> Seen:
        """Raises Different, as `reset` does."""
        total, greys, frames = 0, [], self._by_steps.setup.frames_per_step
        for frame in range(frames):
            self.frames += not self.ale.game_over()
            total += (reward := self.ale.act(action))
            if self._by_frames.step([action]):
                raise Different("the game does something that is not emulated")
            self._compare(self._by_frames, self.ale.getScreen(), reward)
            if frame >= frames - 2:
                greys.append(self._by_steps.view_on_ale())
        self._by_steps.step([action])
        return self._compare(self._by_steps, np.maximum(greys[0], greys[-1]), total)

    def _compare(self, batch: Batch, view: np.ndarray, reward: int) -> Seen:
        theirs = Seen(view, reward, self.ale.lives(), self.ale.game_over())
        if what := ", ".join(_differences(batch, self.ale.getRAM(), theirs)):
            raise Different(f"frame {self.ale.getEpisodeFrameNumber():,} of the episode differs in {what}")
        return theirs


def _differences(batch: Batch, ram: np.ndarray, theirs: Seen) -> Iterator[str]:
    if batch.ram(0).tobytes() != ram.tobytes():
        yield "RAM at " + " ".join(f"${0x80 + at:02X}" for at in np.flatnonzero(batch.ram(0) != ram)[:8])
    if batch.views[0].tobytes() != theirs.view.tobytes():
        rows = np.flatnonzero((batch.views[0] != theirs.view).any(axis=1))
        yield f"rows {rows[0]} to {rows[-1]} of the screen"
    _, reward, lives, over, _ = batch.outcomes[0].item()
    for name, ours, other in (
        ("reward", reward, theirs.reward),
        ("lives", lives, theirs.lives),
        ("game over", over, theirs.over),
    ):
        if ours != other:
            yield f"{name} ({ours}, where ale-py has {other:d})"
