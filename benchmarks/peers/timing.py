"""What every peer's script shares: its options, its stopwatch and its one line of output."""

import argparse
import json
import time

WARM_UP_SECONDS = 3.0


class Stopwatch:
    """Times the steady state. The warm-up runs from the first reading, so start-up is never counted."""

    def __init__(self, seconds: float) -> None:
        self.steps_per_second: float | None = None
        self._seconds = seconds
        self._warm_at: float | None = None
        self._start: tuple[float, int] | None = None

    def record(self, total_steps: int) -> bool:
        """Take a reading, and say whether the measurement is over. Read at the same point of each update cycle."""
        now = time.perf_counter()
        if self._warm_at is None:
            self._warm_at = now + WARM_UP_SECONDS
        if self._start is None:
            if now >= self._warm_at:
                self._start = (now, total_steps)
        elif self.steps_per_second is None:
            start_time, start_steps = self._start
            if now - start_time >= self._seconds:
                self.steps_per_second = (total_steps - start_steps) / (now - start_time)
        return self.steps_per_second is not None


def option_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cores", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True, help="how long to measure, after the warm-up")
    return parser


def report(steps_per_second: float | None) -> None:
    if not steps_per_second:
        raise SystemExit("training stopped before the measurement was over")
    print(json.dumps({"steps_per_second": steps_per_second}))
