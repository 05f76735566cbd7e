"""Starting a run, and going on with one. A folder is locked before anything in it is read."""

import shutil
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from async_rl import plugins, ray_cluster
from async_rl.building import check_fit, share, trial_environment
from async_rl.config.comparing import changed_keys, changed_rules, check_same_run
from async_rl.config.defaults import SCALED_WITH_LEARNERS
from async_rl.config.files import read_file
from async_rl.config.resolve import ConfigSource, amend, given_values, is_word, load_config
from async_rl.config.schema import Config
from async_rl.config.validation import validate
from async_rl.errors import BadInput, about_key
from async_rl.storage.atomic import is_stored
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.progress import Progress
from async_rl.storage.provenance import is_from_another_version
from async_rl.storage.run_folder import RunFolder, checkpoint_path
from async_rl.training.checkpointer import Earlier
from async_rl.training.display import plain_console
from async_rl.training.emulation import compile_emulator
from async_rl.training.first_weights import new_module, warm_start
from async_rl.training.launcher import Launch, Launcher
from async_rl.training.narration import run_and_narrate
from async_rl.training.resources import check_resources
from async_rl.training.trackers import check_tracker
from learners.environment import EnvSpec
from networks.shared import SharedNetwork

Summary = dict[str, Any]
_FINAL_EPSILON_KEYS = ("epsilon_annealing_choices", "epsilon_annealing_probabilities")


def start_run(config: Config, launch: Launch) -> Summary:
    if config.run_dir is not None:
        RunFolder(config.run_dir).refuse_if_used()  # now too, since compiling may take a while
    spec, network, notes = _new_network(config, launch)
    with RunFolder.for_new_run(config).claimed() as folder:
        folder.refuse_if_used()
        return run_and_narrate(Launcher(folder, config, spec, network, Progress(), launch), notes)


def start_or_resume_run(source: ConfigSource, overrides: Mapping[str, Any], launch: Launch) -> Summary:
    """For a job that is started again and again with the same command."""
    config, given = load_config(source, **overrides), given_values(source, overrides)
    if config.run_dir is None:
        raise BadInput("run_dir: is needed with --resume, to find the run again")
    if nameless := [name for name in config.plugin_names() if plugins.lasting_name(name) in plugins.NAMELESS]:
        raise BadInput(f"resume: cannot tell one {nameless[0]} from another; give a class, or a function made by def")
    with RunFolder(config.run_dir).claimed() as folder:
        if not folder.is_used:
            spec, network, notes = _new_network(config, launch)
            return run_and_narrate(Launcher(folder, config, spec, network, Progress(), launch), notes)
        checkpoint = _read_latest(folder)
        stored, is_older = checkpoint.config, is_from_another_version(folder.provenance)
        is_alike = check_same_run(folder.location, stored, is_older, source, overrides)
        if folder.is_finished:
            summary = folder.read_summary()
            plain_console(launch.quiet).print(
                f"The run in {folder.location} is finished already, at step {summary['steps']:,}"
            )
            return summary
        # Any of these may be an object, which has a new name in each process.
        again: list[str] = [key for key in ("env", "algorithm", "network", "wrappers") if key in given]
        again = [key for key in again if key not in changed_keys(stored, config)]
        if is_word(given.get("num_learners", "auto"), "auto") and not stored.saves_replay:  # each buffer is a learner's
            again += ["num_learners", *SCALED_WITH_LEARNERS * is_alike]
        overrides = {key: getattr(config, key) for key in again if key not in config.unused_keys}
        return _resume_in_place(folder, checkpoint, overrides, launch)


def resume_run(run: str | Path, overrides: Mapping[str, Any], launch: Launch) -> Summary:
    """Goes on in the run's own folder from its latest checkpoint. From any other, it goes on in a new folder."""
    path, wanted = checkpoint_path(run, latest=True), overrides.get("run_dir")
    home = RunFolder.around(path)
    is_latest = (
        path.name == "latest.pt" and (home.is_used or is_stored(path)) and path.absolute().parent.name == "checkpoints"
    )
    if is_latest and (wanted is None or RunFolder(wanted).path.resolve() == home.path):
        with home.claimed() as folder:
            return _resume_in_place(folder, _read_latest(folder), overrides, launch)
    checkpoint = Checkpoint.load(path)
    config, network, progress = _restored(checkpoint, overrides, launch)
    progress.best_score = None  # the best weights stay behind
    with RunFolder.for_new_run(config).claimed() as folder:
        folder.refuse_if_used()
        if is_stored(home.difference):  # it keeps the run on ale-py
            shutil.copy(home.difference, folder.difference)
        return run_and_narrate(Launcher(folder, config, checkpoint.spec, network, progress, launch), [])


def _new_network(config: Config, launch: Launch) -> tuple[EnvSpec, SharedNetwork, list[str]]:
    with trial_environment(config.model_copy(update={"emulator": "ale"})) as environment:
        _check_machines(config, environment.spec)
    with about_key("warm_start"):
        source = None if config.warm_start is None else Checkpoint.load(checkpoint_path(config.warm_start))
    compile_emulator(config, launch.interrupts, launch.quiet)
    module, spec = new_module(config)
    with about_key("warm_start"):
        notes = [warm_start(module, config, spec, source)] if source else []
    return spec, share(config, module), notes


def _read_latest(folder: RunFolder) -> Checkpoint:
    try:
        return Checkpoint.load(folder.latest)
    except BadInput as error:
        raise BadInput(
            f"{str(error).replace(str(folder.path), str(folder.location))}{folder.other_checkpoints()}"
        ) from error


def _resume_in_place(
    folder: RunFolder, checkpoint: Checkpoint, overrides: Mapping[str, Any], launch: Launch
) -> Summary:
    config, network, progress = _restored(checkpoint, overrides, launch)
    _notice_edited_config(folder, checkpoint.config, config)
    notes, best = [], _read_best(folder)
    rules = changed_rules(best.config, config) if best else []
    # best.pt knows its own score. latest.pt may be older, as after a run that diverged.
    progress.best_score = best.progress.best_score if best and not rules else None
    if rules:
        notes.append(
            f"The best score starts afresh, since {', '.join(rules)} changed. The old best.pt is kept beside it"
        )
    earlier = Earlier(checkpoint, changed_keys(checkpoint.config, config), best_is_outdated=bool(rules))
    return run_and_narrate(Launcher(folder, config, checkpoint.spec, network, progress, launch, earlier), notes)


def _read_best(folder: RunFolder) -> Checkpoint | None:
    if not is_stored(folder.best):
        return None
    try:
        return Checkpoint.load(folder.best)
    except BadInput:
        kept = folder.best.rename(folder.unused_name(folder.best.with_stem("best_unreadable")))
        warnings.warn(
            f"best.pt cannot be read, so the best score starts afresh; it is kept as {kept.name}", stacklevel=2
        )
        return None


def _notice_edited_config(folder: RunFolder, stored: Config, config: Config) -> None:
    if not is_stored(folder.config):
        return
    try:
        written = validate(read_file(folder.config), plugins.algorithm_class(config.algorithm))
        edits = [
            key
            for key, value in written
            if key != "run_dir" and value not in (getattr(each, key, value) for each in (stored, config))
        ]
    except BadInput:
        edits = ["config.yaml"]
    if edits:
        kept = shutil.copy(folder.config, folder.unused_name(folder.config.with_stem("config_edited")))
        warnings.warn(
            f"config.yaml is only a record, so the edit of {', '.join(edits)} has no effect; give key=value to resume."
            f" The edit is kept as {Path(kept).name}",
            stacklevel=2,
        )


def _restored(
    checkpoint: Checkpoint, overrides: Mapping[str, Any], launch: Launch
) -> tuple[Config, SharedNetwork, Progress]:
    config = amend(checkpoint.config, {"run_dir": None, **overrides}, also_fixed=["optimizer"])
    _check_changes(checkpoint, config)
    _check_machines(config, checkpoint.spec)
    compile_emulator(config, launch.interrupts, launch.quiet)
    with trial_environment(config) as environment:
        check_fit(checkpoint.spec, environment, config.env)
    network = share(config, replace(checkpoint, config=config).module())
    network.load_state_dict(checkpoint.network)
    progress = Progress.from_dict(checkpoint.progress.to_dict())
    if any(getattr(config, key) != getattr(checkpoint.config, key) for key in _FINAL_EPSILON_KEYS):
        progress.learners = {index: state | {"floors": []} for index, state in progress.learners.items()}
    if roots := progress.learners.get(0, {}).get("reward_roots"):
        for index in range(config.num_learners):  # a mean of late rewards alone would give a new learner another unit
            progress.learners.setdefault(index, {"steps": 0, "floors": [], "reward_roots": roots})
    if changed_rules(checkpoint.config, config):
        progress.recent_scores = []
    return config, network, progress


def _check_machines(config: Config, spec: EnvSpec) -> None:
    check_tracker(config)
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
