"""What a run shows while it goes: live in a terminal, and as plain lines anywhere else."""

import os
import sys
from collections import deque
from contextlib import suppress
from datetime import timedelta
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from async_rl.config.schema import Config
from async_rl.storage.progress import Progress

_SECONDS_BETWEEN_LINES = 10


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e12))))


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}" if abs(value) >= 10 else f"{value:.2f}"


class _Forgiving:
    """A standard stream that falls silent when it fails: a run outlasts its terminal, its `tee`, and its log's disk."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(getattr(sys, self._name), attribute)

    def write(self, text: str) -> None:
        stream = getattr(sys, self._name)
        encoding = getattr(stream, "encoding", None) or "utf-8"
        try:
            stream.write(text.encode(encoding, "replace").decode(encoding))
            stream.flush()
        except OSError:
            with suppress(AttributeError, OSError, ValueError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), stream.fileno())  # or Python would fail on its buffer at the exit

    def flush(self) -> None:
        """Each write has."""


def plain_console(quiet: bool = False, stream: str = "stdout") -> Console:
    """It prints text as it is given."""
    file: Any = _Forgiving(stream)
    return Console(file=file, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Display:
    def __init__(self, config: Config, quiet: bool) -> None:
        self._config, self._quiet = config, quiet
        self._console = plain_console(quiet)
        self._live = (
            Live(console=self._console, auto_refresh=False, redirect_stdout=False, redirect_stderr=False)
            if self._console.is_interactive
            else None
        )
        self._history: deque[tuple[float, int]] = deque(maxlen=10)  # (seconds, steps), for the present speed
        self._next_line = 0.0

    def say(self, line: str) -> None:
        self._console.print(line)

    def warn(self, line: str) -> None:
        shown_live = self._live is not None and not self._quiet
        (self._console if shown_live else plain_console(stream="stderr")).print(Text(f"warning: {line}"))

    def update(self, progress: Progress, means: dict[str, float]) -> None:
        self._history.append((progress.timed_seconds, progress.timed_steps))
        share, fields = self._describe(progress, means)
        if self._live:
            table = Table(*fields, box=None, padding=(0, 1), pad_edge=False, header_style="dim")
            table.add_row(*fields.values(), style="bold")
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(1, share, width=40), f"{share:.1%} of {self._config.total_steps:,} steps")
            self._live.start()
            self._live.update(Group(bar, table), refresh=True)
        elif progress.timed_steps and progress.seconds >= self._next_line:
            self._next_line = progress.seconds + _SECONDS_BETWEEN_LINES
            self.say(f"{share:6.1%}  " + "  ".join(f"{name} {value}" for name, value in fields.items()))

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def _describe(self, progress: Progress, means: dict[str, float]) -> tuple[float, dict[str, str]]:
        config = self._config
        (then, steps_then), (now, steps_now) = self._history[0], self._history[-1]
        speed = (steps_now - steps_then) / (now - then) if now > then else 0
        left = [(config.total_steps - progress.steps) / speed] if speed else []
        left += [config.max_seconds - progress.seconds] if config.max_seconds else []
        measure = next((name for name in ("epsilon", "entropy") if name in means), "loss")
        return min(1, progress.steps / config.total_steps), {
            "steps": f"{progress.steps:,}",
            "steps/s": f"{speed:,.0f}" if speed else "-",
            "time": clock(progress.seconds),
            "left": clock(max(0, min(left))) if left else "-",
            "episodes": f"{progress.episodes:,}",
            "score": number(progress.score),
            "best": number(progress.best_score),
            measure: number(means.get(measure)),
        }
