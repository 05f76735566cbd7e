"""One start or resume of a run: starts the learners, keeps the books, and decides when to stop."""

import math
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from async_rl.config.schema import Config
from async_rl.errors import BadInput, RunFailed, StopTraining
from async_rl.seeding import borrowed_globals
from async_rl.storage.atomic import write_atomically
from async_rl.storage.progress import Progress, shares
from async_rl.storage.provenance import record_provenance
from async_rl.storage.recordings import BestEpisodes
from async_rl.storage.run_folder import RunFolder
from async_rl.storage.step_log import EPISODE_COLUMNS, StepLog
from async_rl.training.checkpointer import Checkpointer, Earlier
from async_rl.training.cluster.worker_pool import RayWorkerPool
from async_rl.training.display import Display
from async_rl.training.emulation import emulator_for_run
from async_rl.training.evaluator import Evaluator
from async_rl.training.global_dict import RunState
from async_rl.training.interrupts import Interrupts
from async_rl.training.job import Job
from async_rl.training.messages import Differed, Episode, Event, Recorded, Warned
from async_rl.training.metrics import Metrics
from async_rl.training.tensorboard_logger import TensorBoardLogger
from async_rl.training.trackers import Tracker
from async_rl.training.worker_pool import Diverged, WorkerPool
from learners.environment import EnvSpec
from networks.shared import SharedNetwork

_SECONDS_TO_STOP = 4  # for learners to finish their rollouts
_SECONDS_BETWEEN_POINTS = 5
_SECONDS_ON_TRIAL = 10  # after which a resume's overrides count as having worked

Callback = Callable[[dict[str, Any]], object] | None


@dataclass(frozen=True)
class Launch:
    """The circumstances of one start or resume, which are no part of the run's config."""

    interrupts: Interrupts
    started: float = field(default_factory=time.monotonic)
    quiet: bool = False
    on_game: Callback = None
    on_metrics: Callback = None
    timed_seconds: float = math.inf  # stop after this long, not counting start-up


class _Every:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, time.monotonic()

    def is_due(self) -> bool:
        due = time.monotonic() - self._last >= self._seconds
        self._last = time.monotonic() if due else self._last
        return due


@contextmanager
def _lent_to_threads() -> Iterator[None]:
    """Thread learners set up torch and the global generators, which the caller's script shares with them."""
    threads = torch.get_num_threads()
    try:
        with borrowed_globals():
            yield
    finally:
        torch.set_num_threads(threads)


class Launcher:
    """`folder` must be claimed. `earlier` is for a run that goes on in its own folder."""

    def __init__(
        self,
        folder: RunFolder,
        config: Config,
        spec: EnvSpec,
        network: SharedNetwork,
        progress: Progress,
        launch: Launch,
        earlier: Earlier | None = None,
    ) -> None:
        config = config.model_copy(update={"run_dir": str(folder.location)})
        self._folder, self.config, self.spec, self.progress, self._launch = folder, config, spec, progress, launch
        self.display, self.num_weights = Display(config, launch.quiet), len(network.arrays["weights"])
        self.emulator, self.why_not_compiled = emulator_for_run(config, folder)
        self.saved_buffers = folder.count_replays() * config.saves_replay
        self._state = RunState(config.num_learners, progress.steps, config.total_steps)
        on_this_emulator = config.model_copy(update={"emulator": self.emulator or "auto"})
        job = Job(on_this_emulator, network, self._state, folder=folder if config.saves_replay else None)
        self._workers: WorkerPool | RayWorkerPool = (
            RayWorkerPool(job, spec, progress.learners, self.display.warn)
            if config.backend == "ray"
            else WorkerPool(job, range(config.num_learners), progress.learners, self.display.warn)
        )
        self._checkpointer = Checkpointer(folder, config, spec, self._workers.network_state, progress, earlier)
        self._earlier, self._last_logged_step = earlier, progress.steps
        self._earlier_summary = folder.read_summary() if folder.is_finished else None
        self._origin = launch.started - progress.seconds
        self._means: dict[str, float] = {}
        self._warnings: set[str] = set()
        self._has_begun = self._is_stopped = False
        self._winning_score: float | None = progress.score if progress.has_reached(config.target_score) else None

    def run(self) -> dict[str, Any]:
        """Returns the summary. Whatever happens, no learner is left, and all that is worth saving is saved."""
        try:
            with ExitStack() as stack:
                self._open_files(stack)
                stack.enter_context(closing(self.display))
                if self.config.backend == "thread":
                    stack.enter_context(_lent_to_threads())
                stack.enter_context(closing(self._workers))
                status = self._supervise()
                if self.config.saves_replay:  # the buffers may take longer than a scheduler waits
                    self._state.stop()
                    self._save()
                patience = self.config.hang_seconds if self.config.saves_replay else _SECONDS_TO_STOP
                for message in self._workers.finish(patience):
                    self._record(message)
                self._advance(timed=False)
                self._checkpointer.keep_if_due(self.progress)
                self._save()
                self._metrics.write_averages(self.progress)
                self.display.update(self.progress, self._means)
                self._evaluator.wait(unless=lambda: self._launch.interrupts.requested or self._is_stopped)
            return self._write_summary(status)
        except BaseException as error:
            if isinstance(error, BadInput) and not self._has_begun:  # a log that cannot be read; nothing has changed
                raise BadInput(str(error).replace(str(self._folder.path), str(self._folder.location))) from error
            self._salvage(error)
            if isinstance(error, Diverged):
                raise Diverged(f"{error}. latest.pt is from before that{self._folder.other_checkpoints()}") from error
            if isinstance(error, OSError):
                raise RunFailed(f"cannot write to {self._folder.location}: {error.strerror or error}") from error
            raise

    def warn_once(self, text: str) -> None:
        """For what every learner may find."""
        if text not in self._warnings:
            self._warnings.add(text)
            self.display.warn(text)

    def _open_files(self, stack: ExitStack) -> None:
        folder, config, step = self._folder, self.config, self.progress.steps
        self._advance(timed=False)
        if not self._earlier:  # before any other file, so that a folder that counts as used can be resumed
            self._checkpointer.save(self.progress)
        log = StepLog(folder.episodes, [*EPISODE_COLUMNS, *config.info_columns], step, self.display.warn)
        self._episodes = stack.enter_context(closing(log))
        for name in record_provenance(
            folder.provenance, config, step, self._earlier.changed_keys if self._earlier else None
        ):
            self.display.warn(f"{name} has changed since this run last started")
        tensorboard = stack.enter_context(closing(TensorBoardLogger(folder.path, step)))
        tracker = Tracker(folder, config, self.display.warn)
        stack.push(lambda kind, *_: tracker.finish(failed=kind is not None))
        self._metrics = Metrics([tensorboard.log, tracker.log, self._tell_metrics], self.progress)
        self._evaluator = stack.enter_context(closing(Evaluator(folder, config, step, self._metrics, self.display)))
        self._best_episodes = BestEpisodes(folder.recordings, config)
        folder.summary.unlink(missing_ok=True)
        self._has_begun = True

    def _supervise(self) -> str:
        redraw, chart = _Every(0.5), _Every(_SECONDS_BETWEEN_POINTS)
        checkpoint = _Every(self.config.checkpoint_every_seconds)
        trial_ends = self.progress.timed_seconds + _SECONDS_ON_TRIAL
        while not (status := self._reason_to_stop()):
            timed = self._workers.all_ready
            for message in self._workers.poll():
                self._record(message)
            self._advance(timed)
            self._evaluator.tend(self.progress.steps, lambda: self._checkpointer.snapshot(self.progress))
            self._checkpointer.keep_if_due(self.progress)
            if redraw.is_due():
                self.display.update(self.progress, self._means)
            if chart.is_due():
                self._metrics.write_averages(self.progress)
            has_passed_trial = not self._checkpointer.has_saved and self.progress.timed_seconds > trial_ends
            if (checkpoint.is_due() and self._workers.all_ready) or has_passed_trial:
                self._save()
        return status

    def _save(self) -> None:
        self._episodes.sync()
        self._checkpointer.save(self.progress)

    def _reason_to_stop(self) -> str | None:
        if self._winning_score is not None:
            return "target_reached"
        if self._launch.interrupts.requested:
            return "interrupted"
        if self._is_stopped:
            return "stopped"
        out_of_time = self.progress.seconds >= (self.config.max_seconds or math.inf)
        out_of_time |= self.progress.timed_seconds >= self._launch.timed_seconds
        return "finished" if self._state.done or out_of_time else None

    def _tell_metrics(self, step: int, metrics: dict[str, float]) -> None:
        self._call(self._launch.on_metrics, {"step": step, **metrics})

    def _call(self, callback: Callback, values: dict[str, Any]) -> None:
        try:
            if callback:
                callback(values)
        except StopTraining:
            self._is_stopped = True
            self._state.stop()

    def _advance(self, timed: bool) -> None:
        """Brings the steps and seconds up to date; if `timed`, they count towards the speed."""
        progress, steps, seconds = self.progress, self._state.counter.total(), time.monotonic() - self._origin
        if timed:
            progress.timed_steps += steps - progress.steps
            progress.timed_seconds += seconds - progress.seconds
        progress.steps, progress.seconds = steps, seconds

    def _record(self, message: Event) -> None:
        if isinstance(message, Episode):
            self._record_episode(message)
        elif isinstance(message, Recorded):
            self._best_episodes.offer(message.step, message.episode)
        elif isinstance(message, Differed):
            self._leave_compiled_emulator(message)
        elif isinstance(message, Warned):
            self.warn_once(message.text)
        else:
            self._means |= message.means
            self._metrics.add_report(message)
            self.progress.add_measurements(message.seconds, message.means.get("policy_lag"))

    def _record_episode(self, episode: Episode) -> None:
        config, progress = self.config, self.progress
        # Episodes from different learners can arrive slightly out of turn.
        self._last_logged_step = max(self._last_logged_step, episode.step)
        seconds = round(time.monotonic() - self._origin, 3)
        row = {"step": self._last_logged_step, "seconds": seconds, "learner": episode.learner, "score": episode.score}
        self._episodes.add(row | episode.details)
        progress.episodes += 1
        if config.counts_towards_score(episode.details.get("floor")):
            self._metrics.add("score/game", episode.score)
            self._metrics.add("score/episode_length", episode.details["length"])
            for column in config.info_columns:
                if isinstance(value := episode.details.get(column), int | float):
                    self._metrics.add(f"info/{column}", value)
            if progress.add_score(episode.score):
                self._advance(timed=self._workers.all_ready and not self._state.done)
                self._checkpointer.remember_best(progress)
            if self._winning_score is None and progress.has_reached(config.target_score):
                self._winning_score = progress.score
        self._call(self._launch.on_game, row | episode.details)

    def _leave_compiled_emulator(self, message: Differed) -> None:
        if self.emulator == "compiled":
            self.emulator = "ale"
            write_atomically(self._folder.difference, message.difference.to_npz())
            self.display.warn(
                f"the compiled emulator differed from ale-py at step {len(message.difference.actions):,} of one of"
                f" learner {message.learner}'s episodes, so new episodes are played on ale-py. To reproduce it:"
                f" python -m async_rl.emulator {shlex.quote(str(self._folder.difference.resolve()))}"
            )

    def _salvage(self, error: BaseException) -> None:
        self._advance(timed=False)
        with suppress(OSError, RunFailed):  # the first error is the one to report
            self._checkpointer.salvage(self.progress, diverged=isinstance(error, Diverged))
        with suppress(OSError):
            self._write_summary("failed", error=str(error).partition("\n")[0])

    def _write_summary(self, status: str, **details: str) -> dict[str, Any]:
        progress = self.progress
        summary = {
            "status": status,
            "score": self._winning_score if status == "target_reached" else progress.score,
            "best_score": progress.best_score,
            "steps": progress.steps,
            "games": progress.episodes,
            "seconds": progress.seconds,
            "steps_per_second": progress.steps_per_second,
            "time_shares": shares(progress.stage_seconds),
            "policy_lag": progress.policy_lag,
            "emulator": self.emulator,
            **self._workers.summary(),
            "run_dir": str(self._folder.location),
            **details,
        }
        # A finished run stays so after a resume that came to nothing.
        unchanged = None if self._checkpointer.has_replaced_latest else self._earlier_summary
        self._folder.write_summary(unchanged or summary)
        return summary
