"""Training from a script or a notebook."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from async_rl.training.interrupts import Interrupts
from networks.native_cache import quietly

if TYPE_CHECKING:
    from async_rl.config.resolve import ConfigSource
    from async_rl.training.launcher import Launch

Callback = Callable[[dict[str, Any]], object] | None


def train(
    config: "ConfigSource" = None,  # noqa: UP037, as `inspect.signature` would evaluate the bare name
    /,
    *,
    on_game: Callback = None,
    on_metrics: Callback = None,
    quiet: bool = False,
    resume: bool = False,
    **overrides: Any,
) -> dict[str, Any]:
    """Trains, and returns what `summary.json` holds. With `resume`, it goes on with the same run in `run_dir`, if any.

    `on_game` gets each finished episode's row of `episodes.csv`, and `on_metrics` all that TensorBoard gets, with its
    `step`. Either may raise StopTraining. Ctrl-C saves the run, and then raises KeyboardInterrupt.
    """
    with quietly(quiet):  # the first import compiles, and would say so
        from async_rl.config.resolve import load_config
        from async_rl.training.runs import start_or_resume_run, start_run

        def run(launch: Launch) -> dict[str, Any]:
            if resume:
                return start_or_resume_run(config, overrides, launch)
            return start_run(load_config(config, **overrides), launch)

        return _launch(run, on_game, on_metrics, quiet)


def resume(
    run: str | Path, /, *, on_game: Callback = None, on_metrics: Callback = None, quiet: bool = False, **overrides: Any
) -> dict[str, Any]:
    """Goes on with a run. Otherwise like `train`."""
    with quietly(quiet):
        from async_rl.training.runs import resume_run

        return _launch(lambda launch: resume_run(run, overrides, launch), on_game, on_metrics, quiet)


def _launch(
    run: Callable[[Launch], dict[str, Any]], on_game: Callback, on_metrics: Callback, quiet: bool
) -> dict[str, Any]:
    from async_rl.training.launcher import Launch

    with Interrupts() as interrupts:
        summary = run(Launch(interrupts, quiet=quiet, on_game=on_game, on_metrics=on_metrics))
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt(f"the run is saved in {summary['run_dir']}")
    return summary
