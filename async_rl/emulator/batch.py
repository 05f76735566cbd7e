"""A batch of consoles that step together, in one compiled call and without the GIL."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from async_rl.emulator import steps
from async_rl.emulator.ale_state import Start, read_header, read_start, seeded, with_start
from async_rl.emulator.hardware.beam import WIDTH
from async_rl.emulator.hardware.bus import RAM_START
from async_rl.emulator.hardware.drawing import NO_FRAME, Television
from async_rl.emulator.palette import brightness_ranks
from async_rl.emulator.panel import FrontPanel
from async_rl.emulator.program import Program
from async_rl.emulator.reference import Setup, load_ale

OUTCOME = np.dtype(steps.Outcome)
_ACTIONS = 18
_FIRST_JOURNAL_LENGTH = 1024


@dataclass(frozen=True)
class Episode:
    """All or the first part of one."""

    start: Start
    noops: int
    journal: np.ndarray  # of OUTCOME: one for the reset, and one for each step


class Batch:
    """Console i plays exactly as `load_ale(setup, seeds[i])` does.

    After a step or a reset, `outcomes` has a `steps.Outcome` for each console, `views` what its agent sees, and
    `changed` the lines of that which may be new. A view is grey; or with `colours`, it has the TIA's numbers for them.
    """

    def __init__(self, program: Program, setup: Setup, seeds: Sequence[int], colours: bool = False) -> None:
        self.program, self.setup = program, setup
        self.ale = load_ale(setup, seeds[0])  # free for any use: the batch does not need it again
        self._template = self.ale.cloneState(include_rng=True).serialize()
        count, height, header = len(seeds), program.machine.height, read_header(self._template)
        self.consoles = program.machine.new_consoles(count)
        self._inks = brightness_ranks(program.palette) if setup.in_colour else program.palette[:, 3]
        for console in self.consoles:
            console.television.inks[:] = range(256) if colours else self._inks.tolist()
            console.stickiness = math.ceil(self.ale.getFloat("repeat_action_probability") * 2**32)
            console.board.inputs.difficulty = header.difficulty
        self._panels = [FrontPanel(program, console, header.mode) for console in self.consoles]
        self._starts = [(start, 0) for start in self._first_starts(seeds)]
        for panel, (start, _) in zip(self._panels, self._starts, strict=True):
            panel.restore(start)
        self._not_started = set(range(count))
        self._watched_in_resets = 0  # many games read every latch as they boot, and few later
        self.outcomes = np.zeros(count, OUTCOME)
        self.views, self.changed = np.zeros((count, height, WIDTH), np.uint8), np.zeros((count, height), np.uint8)
        self._actions, self._journal = self.outcomes["action"], np.zeros((count, 0), OUTCOME)
        self._make_room_in_journal()

    def reset(self, index: int, noops: int, start: Start | None = None) -> None:
        """Begins an episode, from where the last one left off unless there is a `start`."""
        panel, collisions = self._panels[index], self.consoles[index].board.tia.collisions
        start = start or panel.save()
        self._starts[index] = (start, noops)
        watched_in_play = collisions.watched
        while True:
            collisions.watched = watched_in_play | self._watched_in_resets
            panel.restore(start)
            panel.reset(noops)
            if not collisions.missed:
                break
            self._watched_in_resets |= collisions.missed
        collisions.watched = watched_in_play
        self.outcomes[index] = 0
        self._look(index, self.outcomes[index:], self.views[index], self.changed[index])
        self._journal[index, 0] = self.outcomes[index]
        self._not_started.discard(index)

    def step(self, actions: np.ndarray | Sequence[int]) -> list[int]:
        """Takes ale-py's numbers for actions. Returns the consoles whose games did something that is not emulated."""
        self._actions[:] = actions
        if self._not_started or self._actions.view(np.uint64).max() >= _ACTIONS:  # compiled code checks no bounds
            raise IndexError(f"every console needs a reset, and then an action below {_ACTIONS}")
        if not self._room:
            self._make_room_in_journal()
        self._room -= 1
        if not self._step(0, len(self.consoles)):
            return []
        for index in range(len(self.consoles)):
            self._watch_missed_collisions(index)
        return [index for index, console in enumerate(self.consoles) if console.board.tia.is_unsupported]

    def ram(self, index: int) -> np.ndarray:
        return np.frombuffer(self._panels[index].ram, np.uint8)[RAM_START:]

    def screen_in_rgb(self, index: int) -> np.ndarray:
        """The screens hold greys, so the frame is drawn again on a television that has none."""
        console, colours = self.consoles[index], np.zeros_like(self.views[0])
        usual, console.television = Television.from_buffer_copy(console.television), Television()
        console.television.inks[:] = range(256)
        for screen in console.television.screens:
            screen.frame = NO_FRAME
        self._look(index, np.zeros(1, OUTCOME), colours, np.zeros_like(self.changed[0]))
        console.television = usual
        return self.program.palette[colours, :3]

    def episode(self, index: int) -> Episode:
        return Episode(*self._starts[index], self._journal[index, : self.consoles[index].steps + 1].copy())

    def view_on_ale(self) -> np.ndarray:
        """The screen of `ale`, as a view of ours should have it."""
        return self._inks[self.ale.getScreen()] if self.setup.in_colour else self.ale.getScreenGrayscale()

    def ale_state(self, start: Start) -> bytes:
        """A state from which ale-py's next reset goes as ours does from this start."""
        return with_start(self._template, start)

    def _first_starts(self, seeds: Sequence[int]) -> list[Start]:
        """Loading ale-py takes a sixth of a second, so it is done for each seed only where the load draws from it."""
        first = read_start(self._template)
        if first.sticky_chance == seeded(seeds[0]):
            return [replace(first, sticky_chance=seeded(seed)) for seed in seeds]
        others = (load_ale(self.setup, seed).cloneState(include_rng=True).serialize() for seed in seeds[1:])
        return [first, *map(read_start, others)]

    def _look(self, index: int, *outputs: np.ndarray) -> None:
        self.program.compiled[steps.look](
            ctypes.addressof(self.consoles[index]), *(each.ctypes.data for each in outputs)
        )

    def _step(self, first: int, stop: int) -> int:
        sizes = (first, stop, self.setup.frames_per_step, self._journal.shape[1])
        return self.program.compiled[steps.step](ctypes.addressof(self.consoles), *sizes, *self._addresses)

    def _make_room_in_journal(self) -> None:
        longest = max(console.steps for console in self.consoles)
        if (missing := max(2 * longest, _FIRST_JOURNAL_LENGTH) - self._journal.shape[1]) > 0:
            self._journal = np.hstack([self._journal, np.zeros((len(self.consoles), missing), OUTCOME)])
        self._room = self._journal.shape[1] - 1 - longest  # the steps that are sure to fit
        # Asking NumPy for an address takes a microsecond, so it is done only when the journal may have moved.
        self._addresses = [each.ctypes.data for each in (self.outcomes, self._journal, self.views, self.changed)]

    def _watch_missed_collisions(self, index: int) -> None:
        """A game has read a latch that nobody kept. It is watched from now on, and the episode is played again."""
        collisions = self.consoles[index].board.tia.collisions
        while collisions.missed:
            collisions.watched |= collisions.missed
            episode = self.episode(index)
            self.reset(index, episode.noops, episode.start)
            for action in episode.journal["action"][1:].tolist():
                self._actions[index] = action
                self._step(index, index + 1)
            self.changed[index] = True
