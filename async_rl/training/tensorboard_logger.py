"""A run's TensorBoard events."""

import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class TensorBoardLogger:
    """It writes in the caller's thread: TensorBoard's own writer would meet a full disk in a thread of its own."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._file = (folder / f"events.out.tfevents.{time.time_ns()}").open("wb")
        self._records = RecordWriter(self._file)
        self._write(file_version="brain.Event:2")
        # This tells TensorBoard to drop the points that were written after the checkpoint that the run goes on from.
        self._write(step=first_step + 1, session_log=SessionLog(status=SessionLog.START))

    def log(self, step: int, metrics: dict[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in metrics.items()]
        self._write(step=step, summary=Summary(value=values))

    def close(self) -> None:
        self._file.close()

    def _write(self, **fields: object) -> None:
        self._records.write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._file.flush()
