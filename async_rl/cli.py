"""The command line. Commands import what they need late, so that help and Ctrl-C need not wait for torch."""

import json
import shlex
import sys
import time
import warnings
from contextlib import nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from async_rl import __version__, processes
from async_rl.config import listing
from async_rl.config.files import find_config, read_overrides
from async_rl.errors import BadInput, RunFailed, nearest
from async_rl.paths import user_path
from async_rl.training.interrupts import INTERRUPTED, Interrupts

if TYPE_CHECKING:
    from async_rl.training.launcher import Launch

FAILED, BAD_INPUT = 1, 2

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
Episodes = Annotated[int, typer.Option(min=1, help="Episodes to play.")]
Greedy = Annotated[bool, typer.Option("--greedy", help="Always take the best action; do not sample.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"async-rl {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def train(
    config: ConfigName,
    overrides: Overrides = None,
    go_on: Annotated[bool, typer.Option("--resume", help="Go on with the run in run_dir, if there is one.")] = False,
) -> None:
    """Train an agent."""
    values = read_overrides(overrides or [])
    launch = _begin_launch(needs_processes=values.get("backend") != "thread")
    from async_rl.config.resolve import load_config
    from async_rl.training.runs import start_or_resume_run, start_run

    summary = start_or_resume_run(config, values, launch) if go_on else start_run(load_config(config, **values), launch)
    _exit_if_interrupted(summary)


@app.command()
def resume(run: Run, overrides: Overrides = None) -> None:
    """Go on with a run, from its latest checkpoint."""
    values, launch = read_overrides(overrides or []), _begin_launch()
    from async_rl.training.runs import resume_run

    _exit_if_interrupted(resume_run(run, values, launch))


@app.command("eval")
def evaluate(
    run: Run,
    overrides: Overrides = None,
    episodes: Episodes = 10,
    protocol: Annotated[str, typer.Option(help="training (the run's own rules), noops or sticky.")] = "training",
    greedy: Greedy = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes; for Atari, one a core by default.")] = None,
    record: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Keep every episode there, as .npz.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score an agent; or several, or all in a sweep's folder."""
    from async_rl.evaluation import scoring
    from async_rl.evaluation.player import load_for_play
    from async_rl.storage.run_folder import run_folders

    more = [word for word in overrides or [] if Path(word).exists()]  # a sweep's runs have = in their names
    values, runs = read_overrides(word for word in overrides or [] if word not in more), run_folders([run, *more])
    is_alone = runs == [user_path(run)]
    for number, each in enumerate(runs, 1):
        folder = record if is_alone or not record else record / f"{number}_{each.name}"
        checkpoint = load_for_play(each, values)
        scores = scoring.evaluate(
            checkpoint, episodes, protocol=protocol, greedy=greedy, workers=workers, record=folder
        )
        if as_json:
            print(json.dumps(scores if is_alone else {"run": str(each), **scores}), flush=True)
        else:
            print(scoring.describe(scores) if is_alone else f"{each}\n{scoring.describe(scores)}\n", flush=True)


@app.command()
def watch(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run, a checkpoint, pong, breakout, or a recorded .npz.")],
    overrides: Overrides = None,
    video: Annotated[Path | None, typer.Option(metavar="FILE", help="Write .mp4 or .gif, with no window.")] = None,
    episodes: Episodes = 1,
    greedy: Greedy = False,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Stop after this many steps.")] = None,
    fps: Annotated[float, typer.Option(min=1, max=1000, help="Steps a second; 15 is Atari's own pace.")] = 30,
) -> None:
    """See an agent play, or a recorded episode."""
    from async_rl.evaluation.player import load_for_play
    from async_rl.storage.recordings import load_episode
    from async_rl.visualization import rendering
    from async_rl.visualization.video import show_window, write_video

    scores: list[float] = []
    if run.endswith(".npz"):
        config, episode = load_episode(Path(run))
        images = rendering.replayed(config, episode, read_overrides(overrides or []))
    else:
        images = rendering.played(load_for_play(run, read_overrides(overrides or [])), episodes, greedy, scores)
    if video:
        write_video(islice(images, max_steps), video, fps)
        print(f"Wrote {video}")
    else:
        show_window(islice(images, max_steps), run, fps)
    for score in scores:
        print(f"Score: {score:g}")


@app.command()
def plot(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run folders, or a sweep's.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png, .svg or .pdf file.")] = Path("curves.png"),
    by_time: Annotated[bool, typer.Option("--time", help="Against seconds, not steps.")] = False,
    metric: Annotated[list[str] | None, typer.Option(help="Add a panel: epsilon, entropy, loss, ...")] = None,
) -> None:
    """Draw learning curves. Runs that differ only in seed become one line with a band."""
    from async_rl.visualization.plot import plot

    plot(runs, out, list(dict.fromkeys(["score", *(metric or [])])), by_time)
    print(f"Wrote {out}")


@app.command()
def export(
    run: Run, overrides: Overrides = None, out: Annotated[Path, typer.Option(metavar="FILE")] = Path("agent.pt2")
) -> None:
    """Write an agent's network: as ONNX to a .onnx file, and to any other as a file that plain torch runs."""
    from async_rl.evaluation.agent import load
    from async_rl.evaluation.export import format_of

    load(run, **read_overrides(overrides or [])).export(out)
    print(f"Wrote {out}, in the {format_of(out)} format")


@app.command()
def tune(
    config: ConfigName,
    overrides: Overrides = None,
    seconds: Annotated[float, typer.Option(min=1, help="About how long to take.")] = 120,
    envs: Annotated[list[int] | None, typer.Option(min=1, help="An envs_per_learner to try; repeatable.")] = None,
) -> None:
    """Find the fastest learner count and back end on this machine."""
    values, launch = read_overrides(overrides or []), _begin_launch()
    from async_rl.training import tuning

    if envs:
        warnings.warn("envs_per_learner changes the learning too, and only speed is measured here", stacklevel=1)
    speeds = tuning.measure(config, values, envs or [], seconds, launch, lambda line: print(line, flush=True))
    print(f"\n{tuning.table(speeds)}\n\nUse these overrides:\n{tuning.as_overrides(tuning.pick(speeds))}")


@app.command()
def sweep(
    config: Annotated[str, typer.Argument(metavar="CONFIG[,CONFIG]", help="A config, or several to compare.")],
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=A,B]...",
            help="Lists, ranges (0.9..0.99, log:1e-4..1e-2) or single values. env takes paper, atari5 and atari57.",
        ),
    ] = None,
    draws: Annotated[int | None, typer.Option(min=1, help="Draws from the ranges.")] = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, or auto.")] = None,
) -> None:
    """Train many runs, and rank them. Started again, it goes on."""
    launch = _begin_launch()
    from async_rl.sweeps.sweep import sweep
    from async_rl.training.display import plain_console

    sweep(config, values or [], draws, ray, launch.interrupts, plain_console().print)
    if launch.interrupts.requested:
        plain_console().print("Saved. The same command goes on from here.")
        raise typer.Exit(INTERRUPTED)


@app.command()
def report(
    folders: Annotated[list[str], typer.Argument(metavar="FOLDER...", help="Runs or sweeps.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the tables and figures.")] = Path("report"),
    baselines: Annotated[Path | None, typer.Option(metavar="FILE", help="Published scores, as CSV.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="Score each last checkpoint by so many episodes.")] = None,
    protocol: Annotated[str, typer.Option(help="For those episodes: training, noops or sticky.")] = "training",
    by_time: Annotated[bool, typer.Option("--time", help="Curves against seconds, not frames.")] = False,
) -> None:
    """Make a paper's tables and figures, with intervals."""
    from async_rl.reporting.report import report

    print(report(folders, out, baselines=baselines, episodes=episodes, protocol=protocol, by_time=by_time))


@app.command()
def configs() -> None:
    """List the shipped configs."""
    print(*listing.configs(), sep="\n")


@app.command()
def keys(
    algorithm: Annotated[str, typer.Argument(metavar="ALGORITHM", help="Such as dqn, or a plug-in.")] = "a3c",
    env: Annotated[str | None, typer.Option(help="Show the defaults for this environment.")] = None,
) -> None:
    """List an algorithm's config keys, with their defaults."""
    print(*listing.keys(algorithm, env), sep="\n")


def _begin_launch(needs_processes: bool = True) -> Launch:
    started = time.monotonic()
    interrupts = Interrupts().__enter__()  # for good: a second Ctrl-C must not spoil the exit
    if needs_processes:
        processes.warm_up()
    is_first = "async_rl.training.launcher" not in sys.modules
    with interrupts.loading(), processes.importing() if is_first else nullcontext():
        from async_rl.training.launcher import Launch

    return Launch(interrupts, started)


def _exit_if_interrupted(summary: dict[str, Any]) -> None:
    if summary["status"] == "interrupted":
        program = f"python {sys.argv[0]}" if sys.argv[0].endswith("run.py") else "async-rl"
        from async_rl.training.display import plain_console

        plain_console().print(f"Saved. To go on: {program} resume {shlex.quote(summary['run_dir'])}")
        raise typer.Exit(INTERRUPTED)


def _with_command(arguments: list[str]) -> list[str]:
    """Puts `train` before a config that stands alone."""
    commands = [command.name or getattr(command.callback, "__name__", "") for command in app.registered_commands]
    if arguments[:1] == ["--resume"]:
        return ["train", *arguments]
    if not arguments or arguments[0] in commands or arguments[0].startswith("-"):
        return arguments
    try:
        find_config(arguments[0])
    except BadInput:
        if hint := nearest(arguments[0], commands):
            raise BadInput(f"{arguments[0]} is no command and no config{hint}") from None
    return ["train", *arguments]


def _complain(line: str) -> None:
    with suppress(OSError):  # the terminal may be gone
        print(line, file=sys.stderr)


def run_command(arguments: list[str]) -> int:
    """Runs a command line, and returns its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain(f"warning: {message}")
            app(_with_command(arguments))
    except (BadInput, RunFailed) as error:
        _complain(f"error: {error}")
        return BAD_INPUT if isinstance(error, BadInput) else FAILED
    except OSError as error:  # an output file that cannot be written
        _complain(f"error: {error}")
        return BAD_INPUT
    except SystemExit as exit_:
        return int(exit_.code or 0)
    return 0
