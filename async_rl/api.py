"""Training from a script or a notebook."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from async_rl.config.resolve import ConfigSource, load_config
from async_rl.running.interrupts import Interrupts
from async_rl.running.launcher import Sitting
from async_rl.running.runs import resume_run, start_run

OnGame = Callable[[dict[str, Any]], object] | None


def train(
    config: ConfigSource = None, /, *, on_game: OnGame = None, quiet: bool = False, **overrides: Any
) -> dict[str, Any]:
    """Trains, and returns what `summary.json` holds. `on_game` gets each finished game's row of `episodes.csv`.

    Ctrl-C saves the run, and then raises KeyboardInterrupt.
    """
    return _sit(lambda sitting: start_run(load_config(config, **overrides), sitting), on_game, quiet)


def resume(run: str | Path, /, *, on_game: OnGame = None, quiet: bool = False, **overrides: Any) -> dict[str, Any]:
    """Goes on with a run. Otherwise like `train`."""
    return _sit(lambda sitting: resume_run(run, overrides, sitting), on_game, quiet)


def _sit(launch: Callable[[Sitting], dict[str, Any]], on_game: OnGame, quiet: bool) -> dict[str, Any]:
    with Interrupts() as interrupts:
        summary = launch(Sitting(interrupts, quiet=quiet, on_game=on_game))
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt(f"the run is saved in {summary['run_dir']}")
    return summary
