"""The compiled emulator as a driver: alone, or checked against ale-py while it trains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from async_rl.emulator.ale_state import read_start
from async_rl.emulator.audit import Auditor
from async_rl.emulator.batch import Batch
from async_rl.emulator.build import load_program
from async_rl.emulator.difference import Difference
from async_rl.emulator.program import Program
from async_rl.emulator.reference import Setup
from async_rl.environments.drivers import ABANDONED, AleDriver, Driver, pack_start, unpack_start
from async_rl.errors import BadInput, RunFailed
from networks.native_cache import cache_folder, compiling


def program_folder() -> Path:
    folder = cache_folder() / "emulator"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@cache
def program_for(game: str) -> Program:
    try:
        return load_program(game, program_folder(), compiling)
    except (OSError, RuntimeError) as error:
        raise BadInput(f"cannot compile the emulator for {game} ({error}); emulator=ale does without") from error


class CompiledDriver(Driver):
    def __init__(self, setup: Setup, seeds: list[int]) -> None:
        self.batch = batch = Batch(program_for(setup.game), setup, seeds)
        self.ale, self.views, self.changed = batch.ale, batch.views, batch.changed
        self.rewards, self.lives, self.over = (batch.outcomes[name] for name in ("reward", "lives", "over"))

    def reset(self, index: int, noops: int) -> None:
        self.batch.reset(index, noops)

    def step(self, actions: np.ndarray) -> None:
        if self.batch.step(actions):
            raise RunFailed(
                f"{self.batch.setup.game} does something that the compiled emulator lacks; set emulator=ale"
            )

    def clone_state(self, index: int) -> bytes:
        episode = self.batch.episode(index)
        return pack_start(self.batch.ale_state(episode.start), episode.noops)

    def restore_state(self, index: int, start_state: bytes) -> None:
        state, noops = unpack_start(start_state)
        if noops is None:
            raise BadInput("emulator: an episode that was recorded in format 1 replays only with emulator=ale")
        self.batch.reset(index, noops, read_start(state))

    def render(self, index: int) -> np.ndarray:
        return self.batch.screen_in_rgb(index)


@dataclass(frozen=True)
class Oversight:
    """How one learner's check meets the rest of the run."""

    report: Callable[[Difference], None]
    has_any_differed: Callable[[], bool]
    threads: int = 1  # the learners in this process


class CheckedDriver(CompiledDriver):
    """For a learner, which neither rewinds nor renders.

    Once any learner has found a difference, each console moves to ale-py when its episode ends.
    """

    def __init__(self, setup: Setup, seeds: list[int], oversight: Oversight) -> None:
        super().__init__(setup, seeds)
        self._seeds, self._oversight = seeds, oversight
        self._auditor: Auditor | None = Auditor(self.batch, oversight.threads)
        self._moved: dict[int, AleDriver] = {}

    def reset(self, index: int, noops: int) -> None:
        if self._auditor and not self._oversight.has_any_differed():
            if self.batch.consoles[index].steps:
                self._auditor.offer(self.batch.episode(index))
            super().reset(index, noops)
            return
        self._auditor = None
        if index not in self._moved:
            super().reset(index, noops)  # the batch steps all its consoles, so each must have begun
            self._moved[index] = AleDriver(self.batch.setup, [self._seeds[index] ^ 1])  # not the same episodes again
        self._moved[index].reset(0, noops)
        self._copy_from_ale(index)

    def step(self, actions: np.ndarray) -> None:
        unsupported = self.batch.step(actions) if len(self._moved) < len(actions) else []
        if self._auditor:
            found = (
                Difference.of(self.batch, self.batch.episode(unsupported[0])) if unsupported else self._auditor.work()
            )
            if found:
                self._auditor = None
                self._oversight.report(found)
        for index in unsupported:  # its console is in no state to go on
            self.over[index] = ABANDONED
        for index, driver in self._moved.items():
            driver.step(actions[index : index + 1])
            self._copy_from_ale(index)

    def clone_state(self, index: int) -> bytes:
        return self._moved[index].clone_state(0) if index in self._moved else super().clone_state(index)

    def _copy_from_ale(self, index: int) -> None:
        for name in ("views", "changed", "rewards", "lives", "over"):
            getattr(self, name)[index] = getattr(self._moved[index], name)[0]
