"""Reads learning curves from run folders, and groups the runs that differ only in their seed."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from async_rl.config.defaults import SCALED_WITH_LEARNERS
from async_rl.config.files import read_file
from async_rl.config.owners import bookkeeping_keys
from async_rl.config.schema import Config
from async_rl.config.validation import validate_stored
from async_rl.errors import BadInput, nearest
from async_rl.paths import user_path
from async_rl.storage.progress import SCORE_WINDOW
from async_rl.storage.run_folder import RunFolder, is_run_folder
from async_rl.storage.tables import padded, reading

_COLUMNS = ("step", "seconds", "score", "floor")


class Curve(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Episodes(NamedTuple):
    steps: np.ndarray
    seconds: np.ndarray
    scores: np.ndarray
    counts: np.ndarray  # whether each counts towards the run's score


class Run:
    def __init__(self, path: str | Path) -> None:
        path = user_path(path)
        self.folder = RunFolder.around(path) if path.is_file() else RunFolder(path)
        if not is_run_folder(self.folder.path):
            raise BadInput(f"{path} is not a run folder: it has no config.yaml and episodes.csv")
        self.config = validate_stored(read_file(self.folder.config))
        name = self.folder.config_name  # left by a sweep that compares config files
        self.config_name = name.read_text(encoding="utf-8-sig", errors="replace").strip() if name.is_file() else ""
        self.episodes = _read_episodes(self.folder.episodes, self.config)

    def curve(self, metric: str, by_time: bool) -> Curve:
        """Empty if the run has no such metric."""
        steps, values = self._recent_scores() if metric == "score" else self._charted(metric)
        if by_time:
            return Curve(np.interp(steps, np.r_[0, self.episodes.steps], np.r_[0, self.episodes.seconds]), values)
        return Curve(steps, values)

    def metrics(self) -> dict[str, str]:
        """TensorBoard's tags, by their last word."""
        return {tag.rpartition("/")[2]: tag for tag in self.tags()}

    def tags(self) -> list[str]:
        return list(self._events.Tags()["scalars"])

    def _recent_scores(self) -> Curve:
        """The run's own score after each episode: the mean of the last 20 that count."""
        counts = self.episodes.counts
        means = np.cumsum(self.episodes.scores[counts])
        means[SCORE_WINDOW:] = (means[SCORE_WINDOW:] - means[:-SCORE_WINDOW]) / SCORE_WINDOW
        means[:SCORE_WINDOW] /= np.arange(1, min(len(means), SCORE_WINDOW) + 1)
        return Curve(self.episodes.steps[counts], means)

    def _charted(self, metric: str) -> Curve:
        tag = metric if metric in self.tags() else self.metrics().get(metric)
        points = self._events.Scalars(tag) if tag else []
        return Curve(np.array([point.step for point in points]), np.array([point.value for point in points]))

    @cached_property
    def _events(self) -> Any:
        return EventAccumulator(str(self.folder.path), size_guidance={"scalars": 0}).Reload()


def _read_episodes(path: Path, config: Config) -> Episodes:
    """Into packed arrays, since a long run of short episodes has millions of rows."""
    steps, seconds, scores, counts = array("d"), array("d"), array("d"), bytearray()
    counts_at = cache(lambda floor: config.counts_towards_score(float(floor or 0)))
    if path.stat().st_size:
        with reading(path, _COLUMNS) as rows:
            step, second, score, floor = map(list(rows.fieldnames or ()).index, _COLUMNS)
            for cells, is_torn in padded(path, rows):
                if cells[step] and not is_torn:
                    if not cells[score]:
                        raise ValueError("it has too few cells")
                    steps.append(float(cells[step]))
                    seconds.append(float(cells[second]))
                    scores.append(float(cells[score]))
                    counts.append(counts_at(cells[floor]))
    episodes = Episodes(
        np.frombuffer(steps), np.frombuffer(seconds), np.frombuffer(scores), np.frombuffer(counts, bool)
    )
    if (episodes.steps[1:] < episodes.steps[:-1]).any():  # sorted by another column in a spreadsheet
        order = np.lexsort((episodes.seconds, episodes.steps))
        return Episodes(*(column[order] for column in episodes))
    return episodes


def check_metrics(runs: Sequence[Run], metrics: Sequence[str]) -> None:
    for metric in set(metrics) - {"score"}:
        names = sorted({"score", *(name for run in runs for name in run.metrics())})
        known = [*names, *sorted({tag for run in runs for tag in run.tags()})]
        if metric not in known:
            raise BadInput(f"--metric: these runs have no {metric}{nearest(metric, known) or f', but {names}'}")


def grouped(runs: Sequence[Run], also: Iterable[str] = ()) -> dict[str, list[Run]]:
    """The runs by label, whatever their environment. Bookkeeping keys are ignored, except those in `also`.

    A label has the config's name and the keys that differ within an environment, less those that only follow from
    the name, the algorithm or the count of learners.
    """
    ignored = {*bookkeeping_keys()} - {*also}
    values = {
        run: {key: label_text(each) for key, each in used_values(run).items() if key not in ignored} for run in runs
    }
    arguments = dict.fromkeys((key for each in values.values() for key in each if "." in key), "unset")
    values = {run: arguments | each for run, each in values.items()}

    names, labels = {run.config_name for run in runs}, {}
    for named in _split(runs, lambda run: run.config_name):
        name = named[0].config_name if len(names) > 1 else ""
        for run, keys in _telling_keys({run: values[run] for run in named}, bool(name)).items():
            label = ", ".join(filter(None, [name, *(f"{key}={values[run][key]}" for key in keys)]))
            labels[run] = label or values[run]["algorithm"]
            if not name and len(names) > 1 and labels[run] in names:
                labels[run] += " (no config name)"
    return {labels[group[0]]: group for group in _split(runs, labels.get)}


def _telling_keys(values: Mapping[Run, dict[str, str]], has_name: bool) -> dict[Run, list[str]]:
    """The keys that each run's label needs."""

    def alike_in(keys: Sequence[str], runs: Iterable[Run]) -> list[list[Run]]:
        return _split(runs, lambda run: tuple(map(values[run].get, keys)))

    def differing(keys: Iterable[str], runs: Iterable[Run]) -> list[str]:
        by_env = alike_in(["env"], runs)
        return [key for key in keys if any(len({values[run].get(key) for run in each} - {None}) > 1 for each in by_env)]

    leading = differing(["algorithm", "num_learners"], values)
    chosen: dict[Run, list[str]] = {}
    for family in alike_in(["algorithm"], values):
        set_by_hand = {key for each in alike_in(leading, family) for key in differing(SCALED_WITH_LEARNERS, each)}
        left_out = {*leading, *SCALED_WITH_LEARNERS} - set_by_hand
        keys = differing(dict.fromkeys(key for run in family for key in values[run] if key not in left_out), family)
        # A key that is set by game would split a method, so it goes if the others tell the same runs apart.
        for key in sorted(keys, key=lambda key: -len(alike_in([key], family))):
            others = [other for other in keys if other != key]
            without, with_it = [*leading, *others], [*leading, *keys]
            is_needed = len(alike_in(["env", *without], family)) < len(alike_in(["env", *with_it], family))
            if not is_needed and len(alike_in(without, family)) < len(alike_in(with_it, family)):
                keys = others
        chosen |= {run: [key for key in [*leading, *keys] if key in values[run]] for run in family}
    if "algorithm" not in leading and len(alike_in(["algorithm"], values)) > 1 and (has_name or any(chosen.values())):
        return {run: ["algorithm", *keys] for run, keys in chosen.items()}
    return chosen


def _split(runs: Iterable[Run], by: Callable[[Run], object]) -> list[list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[by(run)].append(run)
    return list(groups.values())


def used_values(run: Run) -> dict[str, Any]:
    """The keys that have an effect on a run. An environment's arguments count one by one."""
    left_out = {"env_kwargs", *run.folder.unused_keys()}
    values = {key: value for key, value in run.config if key not in left_out}
    return values | {f"env_kwargs.{key}": value for key, value in run.config.env_kwargs.items()}


def label_text(value: Any) -> str:
    """The same for a number as for its text, which is how a plug-in's keys are read. Plug-ins lose their folders."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(label_text, value))}]"
    if re.fullmatch(r"-?\d+\.0|true|false|True|False", str(value)):
        return str(value).removesuffix(".0").lower()
    return re.sub(r"[^\s']*/(?=[^/]+\.py:)", "", str(value))
