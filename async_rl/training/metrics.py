"""Gathers a run's metrics, and hands them to TensorBoard, a tracker and the user's callback alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean

from async_rl.storage.progress import Progress, shares
from async_rl.training.messages import Report

Sink = Callable[[int, dict[str, float]], None]  # takes the step and the metrics
_GROUPS = {
    "learning_rate": "schedule",
    "epsilon": "schedule",
    **dict.fromkeys(("policy_lag", "staleness", "exchange_seconds"), "speed"),
}


class Metrics:
    """Averages what the learners report, and writes a point for each chart on request."""

    def __init__(self, sinks: Sequence[Sink], progress: Progress) -> None:
        self._sinks = sinks
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._stage_seconds: Counter[str] = Counter()
        self._timed = (progress.timed_steps, progress.timed_seconds)

    def add(self, tag: str, value: float) -> None:
        self._values[tag].append(value)

    def add_report(self, report: Report) -> None:
        self._stage_seconds.update(report.seconds)
        for name, value in report.means.items():
            self.add(f"{_GROUPS.get(name, 'learning')}/{name}", value)

    def write_averages(self, progress: Progress) -> None:
        points = {tag: fmean(values) for tag, values in self._values.items()}
        points |= {f"time_share/{stage}": share for stage, share in shares(dict(self._stage_seconds)).items()}
        if progress.score is not None:
            points["score/recent"] = progress.score
        steps, seconds = progress.timed_steps - self._timed[0], progress.timed_seconds - self._timed[1]
        if seconds > 0:
            points["speed/steps_per_second"] = steps / seconds
        self._values.clear()
        self._stage_seconds.clear()
        self._timed = (progress.timed_steps, progress.timed_seconds)
        self.write(progress.steps, points)

    def write(self, step: int, points: dict[str, float]) -> None:
        for sink in self._sinks if points else ():
            sink(step, points)
