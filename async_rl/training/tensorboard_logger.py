"""A run's TensorBoard events."""

import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from async_rl.storage.progress import Progress, shares
from async_rl.training.messages import Report

_GROUPS = {
    "learning_rate": "schedule",
    "epsilon": "schedule",
    **dict.fromkeys(("policy_lag", "staleness", "exchange_seconds"), "speed"),
}


class TensorBoardLogger:
    """Averages what the learners report, and writes a point for each chart on request.

    It writes in the caller's thread: TensorBoard's own writer would meet a full disk in a thread of its own.
    """

    def __init__(self, folder: Path, progress: Progress) -> None:
        self._file = (folder / f"events.out.tfevents.{time.time_ns()}").open("wb")
        self._records = RecordWriter(self._file)
        self._values: defaultdict[str, list[float]] = defaultdict(list)
        self._stage_seconds: Counter[str] = Counter()
        self._timed = (progress.timed_steps, progress.timed_seconds)
        self._write(file_version="brain.Event:2")
        # This tells TensorBoard to drop the points that an earlier launch wrote after its last checkpoint.
        self._write(step=progress.steps + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, tag: str, value: float) -> None:
        self._values[tag].append(value)

    def add_report(self, report: Report) -> None:
        self._stage_seconds.update(report.seconds)
        for name, value in report.means.items():
            self.add(f"{_GROUPS.get(name, 'learning')}/{name}", value)

    def write(self, progress: Progress) -> None:
        points = {tag: fmean(values) for tag, values in self._values.items()}
        points |= {f"time_share/{stage}": share for stage, share in shares(dict(self._stage_seconds)).items()}
        if progress.score is not None:
            points["score/recent"] = progress.score
        steps, seconds = progress.timed_steps - self._timed[0], progress.timed_seconds - self._timed[1]
        if seconds > 0:
            points["speed/steps_per_second"] = steps / seconds
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in points.items()]
        self._write(step=progress.steps, summary=Summary(value=values))
        self._values.clear()
        self._stage_seconds.clear()
        self._timed = (progress.timed_steps, progress.timed_seconds)

    def close(self) -> None:
        self._file.close()

    def _write(self, **fields: object) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._file.flush()
