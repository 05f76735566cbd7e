"""One launch of a run: starts the learners, keeps the books, and decides when to stop."""

import math
import shlex
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from typing import Any

from async_rl.config.schema import Config
from async_rl.errors import RunFailed
from async_rl.storage.atomic import write_atomically
from async_rl.storage.progress import Progress, shares
from async_rl.storage.recordings import BestEpisodes
from async_rl.storage.run_folder import RunFolder
from async_rl.storage.step_log import EPISODE_COLUMNS, StepLog
from async_rl.training.checkpointer import Checkpointer
from async_rl.training.cluster.worker_pool import RayWorkerPool
from async_rl.training.display import Display
from async_rl.training.emulation import emulator_for_run
from async_rl.training.evaluator import Evaluator
from async_rl.training.global_dict import RunState
from async_rl.training.interrupts import Interrupts
from async_rl.training.job import Job
from async_rl.training.messages import Differed, Episode, Event, Recorded, Warned
from async_rl.training.tensorboard_logger import TensorBoardLogger
from async_rl.training.worker_pool import Diverged, WorkerPool
from learners.environment import EnvSpec
from networks.shared import SharedNetwork

_SECONDS_TO_STOP = 4  # for learners to finish their rollouts
_SECONDS_BETWEEN_POINTS = 5


@dataclass(frozen=True)
class Launch:
    """The circumstances of one launch, which are no part of the run's config."""

    interrupts: Interrupts
    started: float = field(default_factory=time.monotonic)
    quiet: bool = False
    on_game: Callable[[dict[str, Any]], object] | None = None
    timed_seconds: float = math.inf  # stop after this long, not counting start-up


class _Every:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, time.monotonic()

    def is_due(self) -> bool:
        due = time.monotonic() - self._last >= self._seconds
        self._last = time.monotonic() if due else self._last
        return due


class Launcher:
    def __init__(
        self,
        folder: RunFolder,
        config: Config,
        spec: EnvSpec,
        network: SharedNetwork,
        progress: Progress,
        launch: Launch,
    ) -> None:
        self._folder, self._config, self._progress, self._launch = folder, config, progress, launch
        self._warnings: set[str] = set()
        self._state = RunState(config.num_learners, progress.steps, config.total_steps)
        self.display = Display(config, launch.quiet)
        self.emulator, self.why_not_compiled = emulator_for_run(config, folder)
        job = Job(config.model_copy(update={"emulator": self.emulator or "auto"}), network, self._state)
        self._workers: WorkerPool | RayWorkerPool = (
            RayWorkerPool(job, spec, progress.learners, self.display.warn)
            if config.backend == "ray"
            else WorkerPool(job, range(config.num_learners), progress.learners, self.display.warn)
        )
        self._checkpointer = Checkpointer(folder, config, spec, self._workers.network_state)
        self._origin = launch.started - progress.seconds
        self._last_logged_step = progress.steps
        self._means: dict[str, float] = {}
        self._winning_score: float | None = progress.score if progress.has_reached(config.target_score) else None

    def run(self) -> dict[str, Any]:
        """Returns the summary. Whatever happens, no learner is left, and all that is worth saving is saved."""
        try:
            with ExitStack() as stack:
                self._open_files(stack)
                stack.enter_context(closing(self.display))
                stack.enter_context(closing(self._workers))
                status = self._supervise()
                for message in self._workers.finish(_SECONDS_TO_STOP):
                    self._record(message)
                self._advance(timed=False)
                self._evaluator.wait(unless=lambda: self._launch.interrupts.requested)
                self._tensorboard.write(self._progress)
                self.display.update(self._progress, self._means)
            self._checkpointer.save(self._progress)
            return self._write_summary(status)
        except BaseException as error:
            self._salvage(error)
            if isinstance(error, OSError):
                raise RunFailed(f"cannot write to {self._folder.path}: {error.strerror or error}") from error
            raise

    def warn_once(self, text: str) -> None:
        """For what every learner may find."""
        if text not in self._warnings:
            self._warnings.add(text)
            self.display.warn(text)

    def _open_files(self, stack: ExitStack) -> None:
        self._advance(timed=False)
        self._checkpointer.save(
            self._progress
        )  # before any other file, so that a folder that counts as used can be resumed
        self._folder.write_config(self._config)
        self._folder.summary.unlink(missing_ok=True)
        self._episodes = stack.enter_context(
            closing(
                StepLog(
                    self._folder.episodes,
                    [*EPISODE_COLUMNS, *self._config.info_columns],
                    self._progress.steps,
                    self.display.warn,
                )
            )
        )
        self._tensorboard = stack.enter_context(closing(TensorBoardLogger(self._folder.path, self._progress)))
        self._best_episodes = BestEpisodes(self._folder.recordings, self._config)
        evaluator = Evaluator(self._folder, self._config, self._progress.steps, self._tensorboard, self.display)
        self._evaluator = stack.enter_context(closing(evaluator))

    def _supervise(self) -> str:
        redraw, chart = _Every(0.5), _Every(_SECONDS_BETWEEN_POINTS)
        checkpoint = _Every(self._config.checkpoint_every_seconds)
        while not (status := self._reason_to_stop()):
            timed = self._workers.all_ready
            for message in self._workers.poll():
                self._record(message)
            self._advance(timed)
            self._evaluator.tend(self._progress.steps, lambda: self._checkpointer.snapshot(self._progress))
            if redraw.is_due():
                self.display.update(self._progress, self._means)
            if chart.is_due():
                self._tensorboard.write(self._progress)
            if checkpoint.is_due():
                self._checkpointer.save(self._progress)
        return status

    def _reason_to_stop(self) -> str | None:
        if self._winning_score is not None:
            return "target_reached"
        if self._launch.interrupts.requested:
            return "interrupted"
        out_of_time = self._progress.seconds >= (self._config.max_seconds or math.inf)
        out_of_time |= self._progress.timed_seconds >= self._launch.timed_seconds
        return "finished" if self._state.done or out_of_time else None

    def _advance(self, timed: bool) -> None:
        """Brings the steps and seconds up to date; if `timed`, they count towards the speed."""
        progress, steps, seconds = self._progress, self._state.counter.total(), time.monotonic() - self._origin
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
            self._tensorboard.add_report(message)
            self._progress.add_measurements(message.seconds, message.means.get("policy_lag"))

    def _record_episode(self, episode: Episode) -> None:
        config, progress = self._config, self._progress
        # Episodes from different learners can arrive slightly out of turn.
        self._last_logged_step = max(self._last_logged_step, episode.step)
        seconds = round(time.monotonic() - self._origin, 3)
        row = {"step": self._last_logged_step, "seconds": seconds, "learner": episode.learner, "score": episode.score}
        self._episodes.add(row | episode.details)
        progress.episodes += 1
        if config.counts_towards_score(episode.details.get("floor")):
            self._tensorboard.add("score/game", episode.score)
            for column in config.info_columns:
                if isinstance(value := episode.details.get(column), int | float):
                    self._tensorboard.add(f"info/{column}", value)
            if progress.add_score(episode.score):
                self._advance(timed=self._workers.all_ready and not self._state.done)
                self._checkpointer.remember_best(progress)
            if self._winning_score is None and progress.has_reached(config.target_score):
                self._winning_score = progress.score
        if self._launch.on_game:
            self._launch.on_game(row | episode.details)

    def _leave_compiled_emulator(self, message: Differed) -> None:
        if self.emulator == "compiled":
            self.emulator = "ale"
            write_atomically(self._folder.difference, message.difference.to_npz())
            self.display.warn(
                f"the compiled emulator differed from ale-py at step {len(message.difference.actions):,} of one of"
                f" learner {message.learner}'s episodes, so new episodes are played on ale-py. To reproduce it:"
                f" python -m async_rl.emulator {shlex.quote(str(self._folder.difference))}"
            )

    def _salvage(self, error: BaseException) -> None:
        self._advance(timed=False)
        with suppress(OSError, RunFailed):  # the first error is the one to report
            if isinstance(error, Diverged):
                self._checkpointer.save_best()
            else:
                self._checkpointer.save(self._progress)
        with suppress(OSError):
            self._write_summary("failed", error=str(error).partition("\n")[0])

    def _write_summary(self, status: str, **details: str) -> dict[str, Any]:
        progress = self._progress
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
            "run_dir": self._config.run_dir,
            **details,
        }
        self._folder.write_summary(summary)
        return summary
