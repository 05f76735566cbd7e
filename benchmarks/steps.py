"""The CPU time of an environment's step on each emulator, with preprocessing and resets, on one core.

Both play the same random actions in 16 environments, in alternating bursts, and must give the same frames.
"""

import argparse
import statistics
from pathlib import Path
from time import process_time

import numpy as np

import async_rl
from async_rl.evaluation.statistics import atari_57
from benchmarks.results import update
from learners.env_runner import EnvRunner

RESULTS = Path(__file__).with_name("steps.csv")
_EMULATORS = ("ale", "compiled")
_BURSTS = 5


def microseconds_a_step(game: str, steps: int) -> list[float]:
    """On ale-py, and compiled."""
    keys = {"env": game, "num_learners": 1, "envs_per_learner": 16}
    configs = [async_rl.load_config(keys, emulator=emulator) for emulator in _EMULATORS]
    both = [EnvRunner(async_rl.make_environment(config), config.phi_length) for config in configs]
    rng, seconds = np.random.default_rng(0), np.zeros(len(both))
    for _ in range(_BURSTS):
        burst = [both[0].environment.random_actions(rng) for _ in range(steps // _BURSTS)]
        for index, runner in enumerate(both):
            start = process_time()
            for actions in burst:
                runner.step(actions)
            seconds[index] += process_time() - start
        if len({runner.frame_buffer.get_buffer().tobytes() for runner in both}) > 1:
            raise RuntimeError(f"the emulators differ on {game}")
    return list(map(float, 1e6 * seconds / (_BURSTS * len(burst) * configs[0].envs_per_learner)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("games", nargs="*", default=list(atari_57()), help="default: Atari-57")
    parser.add_argument("--steps", type=int, default=400, help="of each environment (default: %(default)s)")
    parser.add_argument("--write", action="store_true", help="update steps.csv")
    options = parser.parse_args()
    ratios = []
    for game in options.games:
        ale, compiled = microseconds_a_step(game, options.steps)
        row = {"game": game, "ale_us": round(ale), "compiled_us": round(compiled, 1), "ratio": round(ale / compiled, 2)}
        print("{game:20} ale-py {ale_us:4} µs, compiled {compiled_us:5} µs: {ratio} times as fast".format(**row))
        ratios.append(ale / compiled)
        if options.write:
            update(RESULTS, [row], ["game"])
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
