"""Evaluation during training, in a process of its own, so that no learner waits for it."""

from collections.abc import Callable
from dataclasses import replace

from async_rl.config.schema import Config
from async_rl.errors import BadInput, RunFailed
from async_rl.evaluation.player import without_emulator
from async_rl.evaluation.scoring import Background, summarise
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import RunFolder
from async_rl.storage.step_log import StepLog
from async_rl.training.display import Display, number
from async_rl.training.metrics import Metrics

_COLUMNS = ("step", "seconds", "mean", "lowest", "highest", "games", "cut")


class Evaluator:
    """One evaluation runs at a time. Where the next falls due sooner, it starts late."""

    def __init__(self, folder: RunFolder, config: Config, step: int, metrics: Metrics, display: Display) -> None:
        self._period, self._episodes, self._last_step = config.eval_every_steps, range(config.eval_episodes), step
        self._metrics, self._display = metrics, display
        self._log = StepLog(folder.evaluations, _COLUMNS, step, display.warn) if self._period else None
        self._running: tuple[Checkpoint, Background] | None = None

    def tend(self, step: int, snapshot: Callable[[], Checkpoint]) -> None:
        self._collect(timeout=0)
        if self._period and not self._running and step // self._period > self._last_step // self._period:
            checkpoint, self._last_step = snapshot(), step
            checkpoint = replace(checkpoint, config=without_emulator(checkpoint.config))
            self._running = checkpoint, Background(checkpoint, self._episodes, greedy=False, record=None)

    def wait(self, unless: Callable[[], bool]) -> None:
        if self._running and not unless() and not self._running[1].is_done():
            step = self._running[0].progress.steps
            self._display.say(f"The run is saved. Waiting for the evaluation at step {step:,}; Ctrl-C skips it")
        while self._running and not unless():
            self._collect(timeout=0.1)

    def close(self) -> None:
        if self._running:
            self._running[1].close()
        if self._log:
            self._log.close()

    def _collect(self, timeout: float) -> None:
        if not (self._log and self._running and self._running[1].is_done(timeout)):
            return
        (checkpoint, background), self._running = self._running, None
        try:
            report = summarise(checkpoint, background.results())
        except (BadInput, RunFailed) as error:  # no reason to end the training
            self._display.warn(f"the evaluation at step {checkpoint.progress.steps:,} failed: {error}")
            return
        finally:
            background.close()
        scores, seconds = report["scores"], round(checkpoint.progress.seconds, 3)
        self._log.add(
            report | {"seconds": seconds, "lowest": min(scores), "highest": max(scores), "games": len(scores)}
        )
        self._metrics.write(report["step"], {"score/evaluation": report["mean"]})
        self._display.say(
            f"Evaluation at step {report['step']:,}: {number(report['mean'])} over {len(scores)} episodes"
        )
