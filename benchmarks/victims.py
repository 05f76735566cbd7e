"""The runs and sweeps that `benchmarks.faults` strikes, and what must hold for them whatever happens."""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psutil

from async_rl.main import main
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import RunFolder
from benchmarks.program import PROGRAM

SECONDS_TO_VANISH, SECONDS_TO_STOP = 5, 10
SECONDS_TO_IMPORT = 20  # on top of those at start-up, where a fork server first ends its imports
_PRELOADED = multiprocessing.get_context("forkserver")
_PRELOADED.set_forkserver_preload(["async_rl.cli", "async_rl.sweeps.sweep", "async_rl.training.runs", __name__])


class Broken(Exception):
    pass


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Broken(complaint)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 120, pause: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        require(time.monotonic() < deadline, f"waited {seconds} s for {what}")
        time.sleep(pause)


def _enter(arguments: list[str], log: Path, from_scratch: bool) -> None:
    os.setsid()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # this script may be under nohup
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    if from_scratch:
        os.execv(PROGRAM[0], [*PROGRAM, *arguments])
    sys.argv = [PROGRAM[1], *arguments]
    with patch("async_rl.cli.processes"):  # with no imports to hide it behind, a fork server starts only when needed
        main()


class Launch:
    """The program, in a session of its own. Unless `from_scratch`, it is forked with its imports done, to save time."""

    def __init__(self, arguments: list[str], log: Path, from_scratch: bool) -> None:
        self._process = _PRELOADED.Process(target=_enter, args=(arguments, log, from_scratch))
        self._process.start()
        self.pid = int(self._process.pid or 0)
        wait_until(lambda: self.family() or self.status is not None, "the program to start", pause=0.005)

    @property
    def status(self) -> int | None:
        return self._process.exitcode

    def family(self) -> list[psutil.Process]:
        found = []
        for pid in psutil.pids():
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getsid(pid) == self.pid and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                    found.append(psutil.Process(pid))
        return found

    def workers(self) -> list[psutil.Process]:
        """Its learners; or a sweep's runs, and theirs."""
        found = []
        for each in self.family():
            with suppress(psutil.NoSuchProcess):
                if each.pid != self.pid and each.cmdline() == psutil.Process(each.ppid()).cmdline():  # a server's fork
                    found.append(each)
        return found

    def await_end(self, statuses: tuple[int, ...], patience: float = 0) -> None:
        wait_until(lambda: self.status is not None, "the program to end", SECONDS_TO_STOP + patience)
        require(self.status in statuses, f"the exit status is {self.status}, not one of {statuses}")
        wait_until(lambda: not self.family(), "its processes to end", SECONDS_TO_VANISH + patience)


@dataclass
class _Saved:
    """What a run must never lose again."""

    step: int = 0
    best_score: float | None = None
    rows: bytes = b""


class Victim:
    """A run or a sweep, over all its launches, each of which has the same command line but for `run_dir`."""

    def __init__(self, command: list[str], runs: list[str], folder: Path, log: Path) -> None:
        self._command, self.folder, self._log = command, folder, log
        self._saved = {name: _Saved() for name in runs}
        self.launch = self.start()

    def start(self, from_scratch: bool = False) -> Launch:
        return Launch([*self._command, f"run_dir={self.folder}"], self._log, from_scratch)

    @property
    def runs(self) -> list[RunFolder]:
        return [RunFolder(self.folder / name) for name in self._saved]

    def is_writing(self) -> bool:
        return any(any(run.latest.parent.glob(".*.partial")) for run in self.runs)

    def check(self) -> list[int]:
        """Returns the step that each run has saved."""
        for run, saved in zip(self.runs, self._saved.values(), strict=True):
            if saved.step or (run.best.exists() and run.episodes.exists()):
                _check(run, saved)
        return [saved.step for saved in self._saved.values()]

    def await_progress(self) -> None:
        before = self.check()

        def has_gone_on() -> bool:
            require(self.launch.status is None, f"the program has exited with {self.launch.status}")
            return all(now > then for now, then in zip(self.check(), before, strict=True))

        wait_until(has_gone_on, "every run to go on", pause=0.25)


def _check(run: RunFolder, saved: _Saved) -> None:
    latest, best = Checkpoint.load(run.latest), Checkpoint.load(run.best)  # in this order, which is the safe one
    require(latest.is_finite() and best.is_finite(), "a checkpoint is not finite")
    require(latest.progress.steps >= saved.step, f"the step fell from {saved.step} to {latest.progress.steps}")
    score = best.progress.best_score
    for earlier in (saved.best_score, latest.progress.best_score):
        require(earlier is None or (score is not None and score >= earlier), f"the best fell from {earlier} to {score}")
    log = run.episodes.read_bytes()
    require(log.startswith(saved.rows), "a row before the last checkpoint is gone or changed")
    header, *rows = log.splitlines(keepends=True)[: 1 + latest.progress.episodes]
    require(len(rows) == latest.progress.episodes, f"{len(rows)} of {latest.progress.episodes} rows are left")
    require(all(row.count(b",") == header.count(b",") for row in rows), "a row is torn")
    steps = [int(row.partition(b",")[0]) for row in rows]
    require(steps == sorted(steps), "a step is logged out of order")
    saved.step, saved.best_score, saved.rows = latest.progress.steps, score, b"".join([header, *rows])
