"""Takes a run's checkpoints."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from async_rl.config.schema import Config
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.progress import Progress
from async_rl.storage.run_folder import RunFolder
from async_rl.training.worker_pool import Diverged
from learners.environment import EnvSpec


class Checkpointer:
    def __init__(
        self, folder: RunFolder, config: Config, spec: EnvSpec, network_state: Callable[[], dict[str, Any]]
    ) -> None:
        self._folder, self._config, self._spec, self._network_state = folder, config, spec, network_state
        self._unsaved_best: Checkpoint | None = None

    def remember_best(self, progress: Progress) -> None:
        """New bests come in quick runs, so they wait in memory for the next save."""
        self._unsaved_best = self.snapshot(progress)

    def save(self, progress: Progress) -> None:
        self.save_best()  # first, so that latest.pt never boasts a best score that best.pt lacks
        latest = self.snapshot(progress)
        latest.save(self._folder.latest)
        if progress.best_score is None:
            latest.save(self._folder.best)

    def save_best(self) -> None:
        if self._unsaved_best:
            self._unsaved_best.save(self._folder.best)
            self._unsaved_best = None

    def snapshot(self, progress: Progress) -> Checkpoint:
        # The copy is what gets checked, because the learners go on writing to the original.
        checkpoint = Checkpoint(self._config, self._spec, self._network_state(), deepcopy(progress))
        if not checkpoint.is_finite():
            raise Diverged("the weights are not finite; a lower learning_rate may help")
        return checkpoint
