"""Compares the compiled emulator with ale-py, frame by frame: RAM, screens, rewards, lives and game over.

Each game is played in several modes and difficulties, with no-op starts, with and without sticky actions, and with the
minimal and the full set of actions. A game with a shipped agent is also played by that, for as many frames again.
"""

import argparse
import multiprocessing
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

from async_rl.emulator.ale_state import read_header
from async_rl.emulator.comparison import Different, Seen, SideBySide
from async_rl.emulator.hardware.cartridge import KINDS
from async_rl.emulator.reference import Setup, is_playable, load_ale
from async_rl.emulator.verified import VERIFIED_ROMS, rom_hash
from async_rl.environments.compiled import program_for
from async_rl.environments.drivers import action_set
from async_rl.environments.names import atari_games
from benchmarks.results import update

RESULTS = Path(__file__).with_name("fidelity.csv")
FULL_LENGTH = 100_000
SHIPPED_AGENTS = ("breakout", "pong")
_ROUNDS = 4
_NOOP_MAX = 30
_FIRE = 1


class Comparison:
    def __init__(self, game: str, seed: int) -> None:
        self._game, self._rng = game, np.random.default_rng(seed)
        self.frames = self.episodes = self.best_score = 0
        self.modes: set[int] = set()

    def play_at_random(self, frames: int) -> None:
        """The first round has the defaults and half the frames. Every round has at least two episodes."""
        ale, rng = load_ale(Setup(self._game)), self._rng
        modes, difficulties = ale.getAvailableModes(), ale.getAvailableDifficulties()
        others = rng.permutation(modes[1:] or modes).tolist()
        others = [mode for mode in others if is_playable(Setup(self._game, mode=mode))] or modes[:1]
        self._play(Setup(self._game, frames_per_step=4), frames // 2, self._random_policy(ale, full=False))
        for number in range(1, _ROUNDS):
            mode, difficulty = others[number % len(others)], difficulties[number % len(difficulties)]
            setup = Setup(self._game, 0.25, mode, difficulty, frames_per_step=number + 2)
            self._play(setup, -(-frames // (2 * _ROUNDS - 2)), self._random_policy(ale, full=number % 2 == 1))

    def play_as_shipped_agent(self, frames: int) -> None:
        import async_rl

        agent, lives = async_rl.load(self._game), [0]
        actions = [action.value for action in load_ale(Setup(self._game)).getMinimalActionSet()]

        def choose(seen: Seen, is_first: bool) -> int:
            if is_first:
                agent.reset()
            is_new_life, lives[0] = is_first or seen.lives < lives[0], seen.lives
            action = actions[agent.act(seen.view)]
            return _FIRE if is_new_life else action

        self._play(Setup(self._game, frames_per_step=4), frames, choose)

    def _random_policy(self, ale: Any, full: bool) -> Callable[[Seen, bool], int]:
        """It holds actions for a while, which gets further in most games than a new one at every step."""
        actions, held = [action.value for action in action_set(ale, full)], [0]

        def choose(_seen: Seen, _is_first: bool) -> int:
            if self._rng.random() < 0.4:
                held[0] = actions[self._rng.integers(len(actions))]
            return held[0]

        return choose

    def _play(self, setup: Setup, frames: int, choose: Callable[[Seen, bool], int]) -> None:
        both = SideBySide(program_for(self._game), setup, seed=int(self._rng.integers(2**31)))
        self.modes.add(both.ale.cloneState().getCurrentMode())
        try:
            while both.frames < frames:
                seen, first_frame, score = both.reset(int(self._rng.integers(_NOOP_MAX + 1))), both.frames, 0
                self.episodes += 1
                while not seen.over and both.frames < min(frames, first_frame + frames * 3 // 4):
                    seen = both.step(choose(seen, both.frames == first_frame))
                    score += seen.reward
                self.best_score = max(self.best_score, score)
        finally:
            self.frames += both.frames


def compare(game: str, frames: int, seed: int) -> dict[str, Any]:
    comparison, result = Comparison(game, seed), "equal"
    kind = read_header(load_ale(Setup(game)).cloneState().serialize()).cartridge_kind
    try:
        if kind not in KINDS:
            raise Different("this kind of cartridge is not emulated")
        comparison.play_at_random(frames)
        if game in SHIPPED_AGENTS:
            comparison.play_as_shipped_agent(frames)
    except Different as difference:
        result = str(difference)
    counts = {"frames": comparison.frames, "episodes": comparison.episodes, "modes": len(comparison.modes)}
    return {"game": game, "cartridge": kind, **counts, "best_score": comparison.best_score, "result": result}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.fidelity", description=__doc__)
    parser.add_argument("games", nargs="*", default=atari_games(), help="default: all")
    parser.add_argument("--frames", type=int, default=FULL_LENGTH, help="for each game (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=cpu_count())
    parser.add_argument("--write", action="store_true", help="update fidelity.csv, and the ROMs that `auto` compiles")
    options = parser.parse_args()
    if unknown := set(options.games) - set(atari_games()):
        parser.error(f"no such games: {', '.join(sorted(unknown))}")
    if options.write and options.frames < FULL_LENGTH:
        parser.error(f"--write needs at least {FULL_LENGTH} frames")
    rows: list[dict[str, Any]] = []
    with multiprocessing.get_context("spawn").Pool(options.processes, maxtasksperchild=20) as pool:
        for row in pool.imap_unordered(partial(compare, frames=options.frames, seed=options.seed), options.games):
            print(", ".join(f"{name} {value}" for name, value in row.items()), flush=True)
            rows = update(RESULTS, [row], ["game"]) if options.write else [*rows, row]
    equal = [row["game"] for row in rows if row["result"] == "equal"]
    print(f"{len(equal)} of {len(rows)} games are equal")
    if options.write:
        VERIFIED_ROMS.unlink()
        update(VERIFIED_ROMS, [{"game": game, "sha256": rom_hash(game)} for game in equal], ["game"])


if __name__ == "__main__":
    main()
