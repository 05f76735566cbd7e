"""The lines that open and close a run."""

from collections.abc import Iterator, Sequence
from typing import Any

from async_rl import plugins
from async_rl.building import describe_network
from async_rl.environments.checks import try_out
from async_rl.environments.factory import EnvironmentFactory
from async_rl.seeding import borrowed_globals
from async_rl.training.display import clock, number
from async_rl.training.launcher import Launcher

_EMULATORS = {"compiled": " on the compiled emulator", "ale": " on ale-py", None: ""}
_GIVE_IT_AGAIN = "give it again, as that object or as file.py:name"
_ENDINGS = {
    "target_reached": "Reached the target",
    "finished": "Finished",
    "interrupted": "Interrupted",
    "stopped": "Stopped by a callback",
}


def run_and_narrate(launcher: Launcher, notes: Sequence[str]) -> dict[str, Any]:
    config, say, first_step = launcher.config, launcher.display.say, launcher.progress.steps
    for line in (*_opening(launcher), *notes):
        say(line)
    if launcher.emulator == "ale" and config.backend == "thread" and config.num_learners > 1:
        launcher.warn_once("ale-py holds the GIL, so threads take turns to emulate; backend=process is faster")
    if recipe := EnvironmentFactory(config).recipe:
        with borrowed_globals():
            try_out(recipe, config.joint_actions, launcher.warn_once)
    summary = launcher.run()
    # There is no speed if the run ended before all its learners had started.
    speed = f", at {summary['steps_per_second']:,.0f} steps/s" if summary["steps_per_second"] else ""
    say(
        f"{_ENDINGS[summary['status']]} after {summary['steps']:,} steps and {clock(summary['seconds'])},"
        f" with a score of {number(summary['score'])}{speed}"
    )
    if first_step and summary["steps"] == first_step and summary["status"] in ("finished", "target_reached"):
        say("There was nothing left to do: give a larger total_steps, max_seconds or target_score")
    return summary


def _opening(launcher: Launcher) -> Iterator[str]:
    config, first_step = launcher.config, launcher.progress.steps
    learners = f"{config.num_learners} {config.backend} learner{'s' * (config.num_learners > 1)}"
    environments = f"{config.envs_per_learner} environments{_EMULATORS[launcher.emulator]}"
    yield f"{config.algorithm} on {config.env}: {learners} × {environments}, in {config.run_dir}"
    yield describe_network(config, launcher.spec, launcher.num_weights)
    for name in filter(plugins.is_only_in_python, config.plugin_names()):
        yield f"{name} lives only in this Python session. To open the run in another, {_GIVE_IT_AGAIN}"
    if launcher.why_not_compiled:
        yield f"It is slower on ale-py, but {launcher.why_not_compiled}"
    if first_step:
        yield f"Going on from step {first_step:,}, at a learning rate of {config.learning_rate_at(first_step):.3g}"
    if buffers := launcher.saved_buffers:
        used = "its" if buffers <= config.num_learners else f"{config.num_learners} of its {buffers}"
        yield f"Replay goes on from {used} saved buffers"
    elif steps := config.steps_before_learning:
        yield f"Learning begins once replay is filled, at step {first_step + steps:,}"
