"""Takes a run's checkpoints. It never puts a worse one in the place of a better."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from async_rl.config.schema import Config
from async_rl.storage.atomic import is_stored
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.progress import Progress
from async_rl.storage.run_folder import RunFolder
from async_rl.training.worker_pool import Diverged
from learners.environment import EnvSpec


@dataclass(frozen=True)
class Earlier:
    """What a resume found in the folder."""

    latest: Checkpoint
    changed_keys: list[str]
    best_is_outdated: bool  # its score was made under other rules


class Checkpointer:
    """A resume's overrides reach the folder with the first save, so those that fail at once leave no trace."""

    def __init__(
        self,
        folder: RunFolder,
        config: Config,
        spec: EnvSpec,
        network_state: Callable[[], dict[str, Any]],
        progress: Progress,
        earlier: Earlier | None,
    ) -> None:
        self._folder, self._config, self._spec, self._network_state = folder, config, spec, network_state
        self._earlier, self._last_kept_step = earlier, progress.steps
        self._unsaved_best: Checkpoint | None = None
        self.has_saved = self.has_replaced_latest = False

    def remember_best(self, progress: Progress) -> None:
        """New bests come in quick runs, so they wait in memory for the next save."""
        self._unsaved_best = self.snapshot(progress)

    def save(self, progress: Progress) -> None:
        latest = self.snapshot(progress)
        if self._earlier and not self.has_saved:
            if progress.steps == self._earlier.latest.progress.steps:  # its overrides have had no part in the weights
                return
            self._make_way(self._earlier)
        self._save_best()  # first, so that latest.pt never boasts a best score that best.pt lacks
        latest.save(self._folder.latest)
        self.has_replaced_latest = True
        if progress.best_score is None:
            latest.save(self._folder.best)
        if not self.has_saved:
            self._folder.write_config(self._config)
        self.has_saved = True

    def keep_if_due(self, progress: Progress) -> None:
        period = self._config.keep_checkpoint_every_steps
        if period and progress.steps // period > self._last_kept_step // period:
            self._last_kept_step = progress.steps
            self.snapshot(progress).save(self._folder.kept(progress.steps))

    def salvage(self, progress: Progress, diverged: bool) -> None:
        """Saves what is worth it after a failure."""
        if self._earlier is None or self.has_saved:
            self._save_best() if diverged else self.save(progress)
        elif not self._earlier.best_is_outdated:
            self._save_best()
            if not diverged and progress.steps > self._earlier.latest.progress.steps:
                self._keep_previous(self._earlier)
                replace(self.snapshot(progress), config=self._earlier.latest.config).save(self._folder.latest)
                self.has_replaced_latest = True

    def snapshot(self, progress: Progress) -> Checkpoint:
        # The copy is what gets checked, because the learners go on writing to the original.
        checkpoint = Checkpoint(self._config, self._spec, self._network_state(), deepcopy(progress))
        if not checkpoint.is_finite() or checkpoint.has_exploded():
            raise Diverged("the weights are huge or not finite; a lower learning_rate may help")
        return checkpoint

    def _save_best(self) -> None:
        if self._unsaved_best:
            self._unsaved_best.save(self._folder.best)
            self._unsaved_best = None

    def _make_way(self, earlier: Earlier) -> None:
        if earlier.best_is_outdated and is_stored(self._folder.best):
            self._folder.best.rename(self._folder.unused_name(self._folder.best.with_stem("best_under_earlier_rules")))
        self._keep_previous(earlier)

    def _keep_previous(self, earlier: Earlier) -> None:
        """A bad override can ruin the weights and leave them finite."""
        if earlier.changed_keys:
            earlier.latest.save(self._folder.before_change(earlier.latest.progress.steps))
