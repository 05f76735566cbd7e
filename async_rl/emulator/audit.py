"""Replays some of a batch's episodes on ale-py while it plays, a little at a time."""

from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np
from ale_py import ALEInterface, ALEState

from async_rl.emulator.batch import Batch, Episode
from async_rl.emulator.difference import Difference
from async_rl.emulator.reference import reset_ale
from async_rl.emulator.steps import digest

SHARE_OF_TIME = 0.015
_BURST_SECONDS = 0.02  # ale-py takes over the caches, so it runs seldom


class Auditor:
    """It takes the best episode that has ended since it last took one, for that has seen the latest levels.

    If none has ended, it takes the longest one so far. ale-py holds the GIL, so `threads` auditors split the share.
    """

    def __init__(self, batch: Batch, threads: int = 1) -> None:
        self._batch, self._share, self._began = batch, SHARE_OF_TIME / threads, perf_counter()
        self._best: Episode | None = None
        self._checks = self._check_for_ever()
        self.seconds, self.steps = 0.0, 0

    def offer(self, episode: Episode) -> None:
        if self._best is None or _rank(episode) >= _rank(self._best):
            self._best = episode

    def work(self) -> Difference | None:
        """Goes on for as long as its share of the time allows. It must not be called again after a difference."""
        start = now = perf_counter()
        allowed = self._share * (start - self._began) - self.seconds
        if allowed < _BURST_SECONDS:
            return None
        while now - start < allowed and not (difference := next(self._checks)):
            now = perf_counter()
        self.seconds += perf_counter() - start
        return difference

    def _check_for_ever(self) -> Iterator[Difference | None]:
        batch = self._batch
        while True:
            longest = max(range(len(batch.consoles)), key=lambda index: batch.consoles[index].steps)
            episode, self._best = self._best or batch.episode(longest), None
            for step, theirs in enumerate(_replay(batch, episode)):
                self.steps += 1
                if theirs != episode.journal[step].item():
                    yield Difference.of(batch, replace(episode, journal=episode.journal[: step + 1]))
                yield None


def _rank(episode: Episode) -> tuple[int, int]:
    return int(episode.journal["reward"].clip(min=0).sum()), len(episode.journal)  # a rollover is no loss


def _replay(batch: Batch, episode: Episode) -> Iterator[tuple[int, ...]]:
    """The journal as ale-py has it."""
    ale, frames = batch.ale, batch.setup.frames_per_step
    ale.restoreState(ALEState(batch.ale_state(episode.start)))
    reset_ale(ale, episode.noops)
    yield _outcome(ale, 0, 0, batch.view_on_ale())
    for action in episode.journal["action"][1:].tolist():
        reward = sum(ale.act(action) for _ in range(frames - 1))
        earlier = batch.view_on_ale() if frames > 1 else 0
        reward += ale.act(action)
        yield _outcome(ale, action, reward, np.maximum(earlier, batch.view_on_ale()))


def _outcome(ale: ALEInterface, action: int, reward: int, view: np.ndarray) -> tuple[int, ...]:
    return action, reward, ale.lives(), ale.game_over(), digest(ale.getRAM(), view)
