"""Trains `fast/atari` for a few hundred steps on every single-player game in ale-py, and lists those that fail."""

import argparse
import sys
import tempfile

import async_rl
from async_rl.environments.names import atari_games


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.every_game", description=__doc__)
    parser.add_argument("--backend", choices=["process", "thread"], default="process")
    parser.add_argument("--steps", type=int, default=400, help="for each game (default: %(default)s)")
    options = parser.parse_args()
    games, failed = sorted(atari_games()), []
    for game in games:
        keys = {"env": game, "backend": options.backend, "total_steps": options.steps}
        # Short games, so that restarts are tried too.
        keys |= {"num_learners": 1, "envs_per_learner": 2, "max_game_frames": options.steps, "optimizer": "soap"}
        try:
            with tempfile.TemporaryDirectory() as folder:
                summary = async_rl.train("fast/atari", run_dir=folder, quiet=True, **keys)
            print(f"{game}: {summary['steps']} steps, {summary['games']} games", flush=True)
        except (async_rl.BadInput, async_rl.RunFailed) as error:
            failed.append(game)
            print(f"{game} FAILED: {error}", flush=True)
    print(f"{len(games) - len(failed)} of {len(games)} games trained", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
