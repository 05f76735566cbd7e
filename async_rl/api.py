"""Training from a script or a notebook."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from async_rl.training.interrupts import Interrupts
from networks.native_cache import quietly

if TYPE_CHECKING:
    from async_rl.config.resolve import ConfigSource
    from async_rl.training.launcher import Launch

OnEpisode = Callable[[dict[str, Any]], object] | None


def train(
    config: "ConfigSource" = None, /, *, on_game: OnEpisode = None, quiet: bool = False, **overrides: Any
) -> dict[str, Any]:
    """Trains, and returns what `summary.json` holds. `on_game` gets each finished episode's row of `episodes.csv`.

    Ctrl-C saves the run, and then raises KeyboardInterrupt.
    """
    with quietly(quiet):  # the first import compiles, and would say so
        from async_rl.config.resolve import load_config
        from async_rl.training.runs import start_run

        return _launch(lambda launch: start_run(load_config(config, **overrides), launch), on_game, quiet)


def resume(run: str | Path, /, *, on_game: OnEpisode = None, quiet: bool = False, **overrides: Any) -> dict[str, Any]:
    """Goes on with a run. Otherwise like `train`."""
    with quietly(quiet):
        from async_rl.training.runs import resume_run

        return _launch(lambda launch: resume_run(run, overrides, launch), on_game, quiet)


def _launch(launch: Callable[["Launch"], dict[str, Any]], on_game: OnEpisode, quiet: bool) -> dict[str, Any]:
    from async_rl.training.launcher import Launch

    with Interrupts() as interrupts:
        summary = launch(Launch(interrupts, quiet=quiet, on_game=on_game))
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt(f"the run is saved in {summary['run_dir']}")
    return summary
