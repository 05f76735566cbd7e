"""Starting a run, and going on with one."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from async_rl import plugins, ray_cluster
from async_rl.building import check_fit, describe_network, share, trial_environment
from async_rl.config.resolve import amend
from async_rl.config.schema import Config
from async_rl.environments.checks import try_out
from async_rl.environments.factory import EnvironmentFactory
from async_rl.errors import BadInput, about_key
from async_rl.seeding import borrowed_globals
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.progress import Progress
from async_rl.storage.run_folder import RunFolder, checkpoint_path
from async_rl.training.display import clock, number
from async_rl.training.emulation import compile_emulator
from async_rl.training.first_weights import new_module, warm_start
from async_rl.training.launcher import Launch, Launcher
from async_rl.training.resources import check_resources
from learners.environment import EnvSpec
from networks.shared import SharedNetwork

_FINAL_EPSILON_KEYS = ("epsilon_annealing_choices", "epsilon_annealing_probabilities")
_EMULATORS = {"compiled": " on the compiled emulator", "ale": " on ale-py", None: ""}
_ENDINGS = {"target_reached": "Reached the target", "finished": "Finished", "interrupted": "Interrupted"}


def start_run(config: Config, launch: Launch) -> dict[str, Any]:
    compile_emulator(config, launch.interrupts, launch.quiet)
    module, spec = new_module(config)
    _check_machines(config, spec)
    notes = []
    if config.warm_start is not None:
        with about_key("warm_start"):
            notes.append(warm_start(module, config, spec, Checkpoint.load(checkpoint_path(config.warm_start))))
    network = share(config, module)
    folder = RunFolder.for_new_run(config)
    with folder.claimed(fresh=True):
        return _launch(folder, config, spec, network, Progress(), launch, notes)


def resume_run(run: str | Path, overrides: Mapping[str, Any], launch: Launch) -> dict[str, Any]:
    """Goes on in the run's own folder from its latest checkpoint. From any other, it goes on in a new folder."""
    path = checkpoint_path(run, latest=True)
    checkpoint = Checkpoint.load(path)
    config = amend(checkpoint.config, {"run_dir": None, **overrides}, also_fixed=["optimizer"])
    _check_changes(checkpoint, config)
    compile_emulator(config, launch.interrupts, launch.quiet)
    with trial_environment(config) as environment:
        check_fit(checkpoint.spec, environment, config.env)
    _check_machines(config, checkpoint.spec)
    network = share(config, replace(checkpoint, config=config).module())
    network.load_state_dict(checkpoint.network)

    progress, folder = checkpoint.progress, RunFolder.around(path)
    if any(getattr(config, key) != getattr(checkpoint.config, key) for key in _FINAL_EPSILON_KEYS):
        progress.learners = {index: state | {"floors": []} for index, state in progress.learners.items()}
    is_latest = folder.latest.exists() and folder.latest.samefile(path)
    in_place = is_latest and (config.run_dir is None or Path(config.run_dir).resolve() == folder.path)
    difference = folder.difference
    if not in_place:
        folder, progress.best_score = RunFolder.for_new_run(config), None  # the best weights stay behind
    with folder.claimed(fresh=not in_place):
        if not in_place and difference.exists():  # it keeps the run on ale-py
            shutil.copy(difference, folder.difference)
        return _launch(folder, config, checkpoint.spec, network, progress, launch)


def _check_machines(config: Config, spec: EnvSpec) -> None:
    if config.backend == "ray":
        ray_cluster.connect(config.ray_address)  # each node checks its own resources
    else:
        check_resources(config, spec, config.num_learners)


def _check_changes(checkpoint: Checkpoint, config: Config) -> None:
    if config.has_target_network != ("target" in checkpoint.network):
        raise BadInput("target_update_steps, target_tau: a resumed run cannot gain or lose its target network")
    for key, spent in (("total_steps", checkpoint.progress.steps), ("max_seconds", checkpoint.progress.seconds)):
        budget = getattr(config, key)
        if budget not in (None, getattr(checkpoint.config, key)) and budget <= spent:
            raise BadInput(f"{key}: counts from the run's first start, and {spent:,.0f} are spent already")


def _launch(
    folder: RunFolder,
    config: Config,
    spec: EnvSpec,
    network: SharedNetwork,
    progress: Progress,
    launch: Launch,
    notes: Sequence[str] = (),
) -> dict[str, Any]:
    config = config.model_copy(update={"run_dir": str(folder.path.resolve())})
    launcher = Launcher(folder, config, spec, network, progress, launch)
    say, first_step = launcher.display.say, progress.steps
    learners = f"{config.num_learners} {config.backend} learner{'s' * (config.num_learners > 1)}"
    environments = f"{config.envs_per_learner} environments{_EMULATORS[launcher.emulator]}"
    say(f"{config.algorithm} on {config.env}: {learners} × {environments}, in {folder.path}")
    say(describe_network(config, spec, len(network.arrays["weights"])))
    for note in notes:
        say(note)
    for name in filter(plugins.is_only_in_python, config.plugin_names()):
        say(
            f"{name} lives only in this Python session."
            " To open the run in another, give it again, as that object or as file.py:name"
        )
    if recipe := EnvironmentFactory(config).recipe:
        with borrowed_globals():
            try_out(recipe, config.joint_actions, launcher.warn_once)
    if launcher.why_not_compiled:
        say(f"It is slower on ale-py, but {launcher.why_not_compiled}")
    if launcher.emulator == "ale" and config.backend == "thread" and config.num_learners > 1:
        launcher.display.warn("ale-py holds the GIL, so threads take turns to emulate; backend=process is faster")
    if first_step:
        say(f"Going on from step {first_step:,}, at a learning rate of {config.learning_rate_at(first_step):.3g}")
    if steps := config.steps_before_learning:
        say(f"Learning begins once replay is filled, at step {first_step + steps:,}")
    with borrowed_globals() if config.backend == "thread" else nullcontext():  # thread learners seed them
        summary = launcher.run()
    # There is no speed if the run ended before all its learners had started.
    speed = f", at {summary['steps_per_second']:,.0f} steps/s" if summary["steps_per_second"] else ""
    say(
        f"{_ENDINGS[summary['status']]} after {summary['steps']:,} steps and {clock(summary['seconds'])},"
        f" with a score of {number(summary['score'])}{speed}"
    )
    if first_step and summary["steps"] == first_step and summary["status"] != "interrupted":
        say("There was nothing left to do: give a larger total_steps, max_seconds or target_score")
    return summary
