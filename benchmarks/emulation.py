"""How fast ale-py runs with nothing else to do: the yardstick that lets machines be compared."""

import argparse
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor

from ale_py import ALEInterface, LoggerMode, roms
from joblib import cpu_count

FRAMES_PER_STEP = 4
ACTIONS_DRAWN = 10_000
STEPS_BETWEEN_CLOCK_READS = 100


def bare_steps_per_second(game: str, processes: int, seconds: float) -> float:
    """Steps a second of random play, summed over `processes`, with no screen read and resets off the clock."""
    context = multiprocessing.get_context("spawn")
    # A process that started early would have the machine to itself, and overstate the sum.
    all_started = context.Barrier(processes)
    with ProcessPoolExecutor(processes, context, initializer=all_started.wait) as pool:
        rates = [pool.submit(_play_randomly, game, seed, seconds) for seed in range(processes)]
        return sum(rate.result() for rate in rates)


def yardstick(seconds: float) -> float:
    """The speed on Breakout, on all cores. A run's *cost* is its seconds times this."""
    return bare_steps_per_second("breakout", cpu_count(), seconds)


def _load(game: str, seed: int) -> ALEInterface:
    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setInt("frame_skip", FRAMES_PER_STEP)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.loadROM(str(roms.get_rom_path(game)))
    return ale


def _play_randomly(game: str, seed: int, seconds: float) -> float:
    ale = _load(game, seed)
    actions = random.Random(seed).choices(ale.getMinimalActionSet(), k=ACTIONS_DRAWN)
    steps = 0
    reset_seconds = 0.0
    started = time.perf_counter()
    while steps % STEPS_BETWEEN_CLOCK_READS or time.perf_counter() - started < seconds:
        ale.act(actions[steps % ACTIONS_DRAWN])
        steps += 1
        if ale.game_over():
            reset_started = time.perf_counter()
            ale.reset_game()
            reset_seconds += time.perf_counter() - reset_started
    return steps / (time.perf_counter() - started - reset_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("game", nargs="?", default="breakout", help="a ROM's name, such as pong or space_invaders")
    parser.add_argument("--processes", type=int, default=cpu_count(), help="default: one for each allowed core")
    parser.add_argument("--seconds", type=float, default=10.0, help="default: %(default)s")
    options = parser.parse_args()
    if options.game not in roms.get_all_rom_ids():
        parser.error(f"unknown game {options.game!r}; choose from {', '.join(roms.get_all_rom_ids())}")
    if options.processes <= 0 or options.seconds <= 0:
        parser.error("--processes and --seconds must be positive")
    rate = bare_steps_per_second(options.game, options.processes, options.seconds)
    print(f"{options.game}, processes={options.processes}: {rate:,.0f} steps/s")


if __name__ == "__main__":
    main()
