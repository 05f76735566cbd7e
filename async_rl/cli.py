"""The command line. Commands import what they need late, so that help and Ctrl-C need not wait for torch."""

import os
import shlex
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from async_rl.config.files import read_overrides
from async_rl.errors import BadInput, RunFailed
from async_rl.running import processes
from async_rl.running.interrupts import Interrupts

if TYPE_CHECKING:
    from async_rl.running.launcher import Sitting

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

app = typer.Typer(
    help="Asynchronous deep reinforcement learning on CPUs. `CONFIG [key=value ...]` alone is short for `train`.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ConfigName = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or a shipped config such as breakout.")]
Run = Annotated[str, typer.Argument(metavar="RUN", help="A run folder or a checkpoint file.")]
Overrides = Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Config keys to override.")]


@app.command()
def train(config: ConfigName, overrides: Overrides = None) -> None:
    """Train an agent."""

    def start(sitting: "Sitting") -> dict[str, Any]:
        from async_rl.config.resolve import load_config
        from async_rl.running.runs import start_run

        return start_run(load_config(config, **values), sitting)

    values = read_overrides(overrides or [])
    _sit(start)


@app.command()
def resume(run: Run, overrides: Overrides = None) -> None:
    """Go on with a run, from its latest checkpoint."""

    def go_on(sitting: "Sitting") -> dict[str, Any]:
        from async_rl.running.runs import resume_run

        return resume_run(run, values, sitting)

    values = read_overrides(overrides or [])
    _sit(go_on)


def _sit(launch: Callable[["Sitting"], dict[str, Any]]) -> None:
    started = time.monotonic()
    interrupts = Interrupts().__enter__()  # for good: a second Ctrl-C must not spoil the exit
    processes.warm_up()
    from async_rl.running.launcher import Sitting

    summary = launch(Sitting(interrupts, started))
    if summary["status"] == "interrupted":
        program = f"python {sys.argv[0]}" if sys.argv[0].endswith("run.py") else "async-rl"
        print(f"Saved. To go on: {program} resume {shlex.quote(summary['run_dir'])}")
        raise typer.Exit(INTERRUPTED)


def run_command(arguments: list[str]) -> int:
    """Runs a command line, and returns its exit status."""
    commands = [command.name or getattr(command.callback, "__name__", "") for command in app.registered_commands]
    if arguments and arguments[0] not in commands and not arguments[0].startswith("-"):
        arguments = ["train", *arguments]
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"warning: {message}", file=sys.stderr)
            app(arguments)
    except (BadInput, RunFailed) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, BadInput) else FAILED
    except SystemExit as exit_:
        return int(exit_.code or 0)
    return 0


def main() -> None:
    # Before torch and NumPy load: a learner uses one core, and idle thread pools would spin on the others.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    status = run_command(sys.argv[1:])
    if any(thread.name.startswith("learner-") for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)  # a stuck learner thread could crash the interpreter's shutdown
    sys.exit(status)
