"""One score for each run, or the reason why it is left out."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from async_rl.environments.names import atari_games
from async_rl.errors import BadInput, RunFailed
from async_rl.evaluation.agent import load
from async_rl.visualization.curves import Run

LAST_EPISODES = 100


@dataclass(eq=False)
class Result:
    run: Run
    status: str
    steps: float
    seconds: float
    score: float = math.nan
    episodes: int = 0  # that the score is the mean of
    source: str = "training episodes"
    left_out: str = ""  # the reason

    @staticmethod
    def of_training(run: Run) -> Result:
        summary, episodes = run.folder.read_summary(), run.episodes
        steps, seconds = (float(column.max(initial=0)) for column in (episodes.steps, episodes.seconds))
        status = summary.get("status", "running or killed")
        result = Result(run, status, summary.get("steps", steps), summary.get("seconds", seconds))
        if len(scores := episodes.scores[episodes.counts]):
            result.episodes = _window(len(scores))
            result.score = float(scores[-result.episodes :].mean())
        return result

    @property
    def env(self) -> str:
        return self.run.config.env

    @property
    def frames(self) -> float:
        return self.steps * self.run.config.skip_frame

    @property
    def is_finished(self) -> bool:
        return self.status in ("finished", "target_reached")

    def length(self, by_time: bool) -> float:
        return self.seconds if by_time else self.frames

    def episode_ends(self, by_time: bool) -> np.ndarray:
        """In frames or seconds, of the episodes that count."""
        episodes = self.run.episodes
        ends = episodes.seconds if by_time else episodes.steps * self.run.config.skip_frame
        return np.asarray(ends[episodes.counts])

    def training_scores(self, points: np.ndarray, by_time: bool) -> np.ndarray:
        """The score that the run would have had if it had stopped at each point, from its first episode on."""
        scores = self.run.episodes.scores[self.run.episodes.counts]
        played = np.searchsorted(self.episode_ends(by_time), points, side="right")
        return np.array([scores[count - _window(count) : count].mean() for count in played])

    def evaluate(self, episodes: int, protocol: str) -> None:
        """The last checkpoint, since picking the best one by its score would bias the result upwards."""
        protocol = protocol if self.env in atari_games() else "training"
        self.score, self.episodes, self.source = math.nan, 0, f"evaluation of latest.pt, {protocol} protocol"
        if self.left_out:
            return
        print(f"Evaluating {self.run.folder.latest}", file=sys.stderr)
        try:
            evaluation = load(self.run.folder.latest).evaluate(episodes, protocol=protocol)
        except (BadInput, RunFailed) as error:
            self.left_out = f"it cannot be evaluated: {error}"
        else:
            self.score, self.episodes, self.steps = evaluation["mean"], episodes, evaluation["step"]


def _window(episodes: int) -> int:
    """A tenth keeps the untrained start out of a short run's score."""
    return min(LAST_EPISODES, math.ceil(episodes / 10))


def score_runs(runs: Sequence[Run], episodes: int | None, protocol: str) -> list[Result]:
    """Unfinished runs have had less training than their method's, so they count only while no run has finished."""
    results = [Result.of_training(run) for run in runs]
    any_finished = any(result.is_finished for result in results)
    for result in results:
        if result.status == "failed" or (any_finished and not result.is_finished):
            result.left_out = f"{result.status} at step {result.steps:,.0f} of {result.run.config.total_steps:,}"
        if episodes is not None:
            result.evaluate(episodes, protocol)
        if not result.left_out and not math.isfinite(result.score):
            result.left_out = "its score is not finite" if result.episodes else "no episode that counts has ended"
    if all(result.left_out for result in results):
        raise BadInput(f"no run has a score to report; {runs[0].folder.path}: {results[0].left_out}")
    return results
