"""Reads learning curves from run folders, and groups the runs that differ only in their seed."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from async_rl.config.files import read_file
from async_rl.config.schema import Config
from async_rl.config.validation import validate_stored
from async_rl.errors import BadInput, nearest
from async_rl.paths import user_path
from async_rl.storage.progress import SCORE_WINDOW
from async_rl.storage.run_folder import RunFolder
from networks.settings import Bookkeeping


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Run:
    def __init__(self, path: str | Path) -> None:
        path = user_path(path)
        self.folder = RunFolder.around(path) if path.is_file() else RunFolder(path)
        if not (self.folder.config.is_file() and self.folder.episodes.is_file()):
            raise BadInput(f"{path} is not a run folder: it has no config.yaml and episodes.csv")
        self.config = validate_stored(read_file(self.folder.config))
        try:
            with self.folder.episodes.open(encoding="utf-8-sig", newline="") as file:
                rows = [row for row in csv.DictReader(file) if None not in row.values()]  # the last may be half written
            episodes = [(row["step"], row["seconds"], row["score"], row["floor"] or 0) for row in rows if row["step"]]
            self._steps, self._seconds, self._scores, self._final_epsilons = np.array(episodes, float).reshape(-1, 4).T
        except (KeyError, ValueError, csv.Error) as error:
            raise BadInput(f"{self.folder.episodes} is not as a run writes it: {error!r}") from error

    def curve(self, metric: str, by_time: bool) -> Curve:
        """Empty if the run has no such metric."""
        steps, values = self._recent_scores() if metric == "score" else self._charted(metric)
        return Curve(np.interp(steps, [0, *self._steps], [0, *self._seconds]) if by_time else steps, values)

    def metrics(self) -> dict[str, str]:
        return {tag.rpartition("/")[2]: tag for tag in self._events().Tags()["scalars"]}

    def _recent_scores(self) -> Curve:
        """The run's own score after each episode: the mean of the last 20 that count."""
        counts = np.array([self.config.counts_towards_score(each) for each in self._final_epsilons], bool)
        totals = np.cumsum([0, *self._scores[counts]])
        ends = np.arange(1, len(totals))
        starts = np.maximum(ends - SCORE_WINDOW, 0)
        return Curve(self._steps[counts], (totals[ends] - totals[starts]) / (ends - starts))

    def _charted(self, metric: str) -> Curve:
        tag = self.metrics().get(metric)
        points = self._events().Scalars(tag) if tag else []
        return Curve(np.array([point.step for point in points]), np.array([point.value for point in points]))

    def _events(self) -> Any:
        return EventAccumulator(str(self.folder.path), size_guidance={"scalars": 0}).Reload()


def check_metrics(runs: Sequence[Run], metrics: Sequence[str]) -> None:
    for metric in set(metrics) - {"score"}:
        known = sorted({"score", *(name for run in runs for name in run.metrics())})
        if metric not in known:
            raise BadInput(f"--metric: these runs have no {metric}{nearest(metric, known) or f', but {known}'}")


def grouped(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The runs by label, whatever their environment.

    A label has the keys that differ within an environment, less those that only follow from the algorithm or the count.
    """

    values = {run: _label_values(run) for run in runs}

    def differing(keys: Iterable[str], among_runs_alike_in: Sequence[str]) -> list[str]:
        families = defaultdict(list)
        for each in values.values():
            families[tuple(each[key] for key in among_runs_alike_in)].append(each)
        return [
            key
            for key in keys
            if any(len({each[key] for each in family if key in each}) > 1 for family in families.values())
        ]

    leading = ["algorithm", "num_learners"]
    others = dict.fromkeys(key for each in values.values() for key in each if key not in Config.marked(Bookkeeping))
    shown = differing(leading, ["env"]) + differing(others, ["env", *leading])
    groups = defaultdict(list)
    for run, each in values.items():
        groups[", ".join(f"{key}={each[key]}" for key in shown if key in each) or each["algorithm"]].append(run)
    return groups


def _label_values(run: Run) -> dict[str, str]:
    """An environment's arguments count one by one."""
    left_out = {"env_kwargs", *run.folder.unused_keys()}
    values = {key: value for key, value in run.config if key not in left_out}
    values |= {f"env_kwargs.{key}": value for key, value in run.config.env_kwargs.items()}
    return {key: _label_text(value) for key, value in values.items()}


def _label_text(value: Any) -> str:
    """The same for a number as for its text, which is how a plug-in's keys are read. Plug-ins lose their folders."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_label_text, value))}]"
    if re.fullmatch(r"-?\d+\.0|true|false|True|False", str(value)):
        return str(value).removesuffix(".0").lower()
    return re.sub(r"[^\s']*/(?=[^/]+\.py:)", "", str(value))
