"""Measures which learner count and back end train fastest on this machine."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any

import joblib

from async_rl.config.resolve import ConfigSource, load_config
from async_rl.training.launcher import Launch
from async_rl.training.runs import start_run

_ROUNDS = 2  # each setting is measured twice, far apart, since a machine's speed drifts
_START_UP_SHARE = 0.35  # of the time allowed
_NOISE = 0.03
_UNLIMITED = {"total_steps": 10**12, "max_seconds": None, "target_score": None, "eval_every_steps": None}


@dataclass(frozen=True)
class Setting:
    backend: str
    num_learners: int
    envs_per_learner: int


def learner_counts(cores: int) -> list[int]:
    """One for the baseline, fractions of the cores, since half may be hyper-threads, and a little over."""
    return sorted({1, max(1, cores // 4), max(1, cores // 2), cores, cores + max(1, cores // 2)})


def measure(
    source: ConfigSource,
    overrides: Mapping[str, Any],
    batch_sizes: Sequence[int],
    seconds: float,
    launch: Launch,
    say: Callable[[str], None],
) -> dict[Setting, float]:
    """Steps a second for each setting. A back end or count among the overrides is not varied."""
    config = load_config(source, **overrides)
    backends = [config.backend] if "backend" in overrides else ["process", "thread"]
    counts = sorted({1, config.num_learners}) if "num_learners" in overrides else learner_counts(joblib.cpu_count())
    settings = [Setting(*each) for each in product(backends, counts, batch_sizes or [config.envs_per_learner])]
    trials = {each: load_config(source, **{**overrides, **_UNLIMITED, **vars(each)}) for each in settings}
    launch = replace(launch, quiet=True, timed_seconds=seconds * (1 - _START_UP_SHARE) / len(trials) / _ROUNDS)
    speeds: dict[Setting, list[float]] = {each: [] for each in settings}
    for number, setting in enumerate(settings * _ROUNDS, 1):
        with tempfile.TemporaryDirectory(prefix="async-rl-tune-") as folder:
            # A trial is short, and a replay method must be timed while it learns.
            summary = start_run(trials[setting].model_copy(update={"run_dir": folder, "min_replay_size": 0}), launch)
        if summary["status"] == "interrupted":
            raise KeyboardInterrupt
        speeds[setting].append(summary["steps_per_second"])
        say(f"[{number}/{len(settings) * _ROUNDS}] {as_overrides(setting)}: {speeds[setting][-1]:,.0f} steps/s")
    return {setting: fmean(each) for setting, each in speeds.items()}


def pick(speeds: Mapping[Setting, float]) -> Setting:
    """The fastest, or one as fast within the noise that has fewer learners and so fresher gradients."""
    contenders = [each for each, speed in speeds.items() if speed >= (1 - _NOISE) * max(speeds.values())]
    return min(contenders, key=lambda each: (each.num_learners, -speeds[each]))


def table(speeds: Mapping[Setting, float]) -> str:
    """Speed-up is over one learner of the same kind, and efficiency is that per learner."""
    lines = ["backend  learners  environments  steps/s  speed-up  efficiency"]
    for each, speed in speeds.items():
        gain = speed / max(speeds[replace(each, num_learners=1)], 1e-9)
        lines.append(
            f"{each.backend:7}  {each.num_learners:8}  {each.envs_per_learner:12}  {speed:7,.0f}"
            f"  {gain:8.2f}  {gain / each.num_learners:10.0%}"
        )
    return "\n".join(lines)


def as_overrides(setting: Setting) -> str:
    return " ".join(f"{key}={value}" for key, value in vars(setting).items())
