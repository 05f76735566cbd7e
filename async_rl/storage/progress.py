"""How far a run has come: all that a resume needs beside the network and the config."""

from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

SCORE_WINDOW = 20


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0  # with start-up
    episodes: int = 0  # rows in episodes.csv
    recent_scores: list[float] = field(default_factory=list)
    best_score: float | None = None  # the highest mean of a full window
    timed_steps: int = 0  # these two leave start-up out
    timed_seconds: float = 0.0
    stage_seconds: dict[str, float] = field(default_factory=dict)
    lag_sum: float = 0.0  # over the learners' reports
    lag_count: int = 0
    learners: dict[int, dict[str, Any]] = field(default_factory=dict)  # each one's `state_dict()`

    def to_dict(self) -> dict[str, Any]:
        """As a checkpoint stores it."""
        return {"games" if name == "episodes" else name: value for name, value in asdict(self).items()}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> Progress:
        return Progress(**{"episodes" if name == "games" else name: value for name, value in stored.items()})

    @property
    def score(self) -> float | None:
        """The mean of the last 20 episodes that count, or of as many as there are."""
        return fmean(self.recent_scores) if self.recent_scores else None

    @property
    def has_full_window(self) -> bool:
        return len(self.recent_scores) == SCORE_WINDOW

    @property
    def steps_per_second(self) -> float:
        return self.timed_steps / self.timed_seconds if self.timed_seconds else 0.0

    @property
    def policy_lag(self) -> float | None:
        """How many pushes by others a gradient was behind when it was pushed, on average."""
        return self.lag_sum / self.lag_count if self.lag_count else None

    def add_measurements(self, stage_seconds: dict[str, float], policy_lag: float | None) -> None:
        for stage, seconds in stage_seconds.items():
            self.stage_seconds[stage] = self.stage_seconds.get(stage, 0.0) + seconds
        if policy_lag is not None:
            self.lag_sum += policy_lag
            self.lag_count += 1

    def has_reached(self, target: float | None) -> bool:
        return target is not None and self.has_full_window and fmean(self.recent_scores) >= target

    def add_score(self, score: float) -> bool:
        """Counts an episode. True if that makes a new best."""
        self.recent_scores = [*self.recent_scores, score][-SCORE_WINDOW:]
        is_best = self.has_full_window and (self.best_score is None or fmean(self.recent_scores) > self.best_score)
        if is_best:
            self.best_score = self.score
        return is_best


def shares(seconds: dict[str, float]) -> dict[str, float]:
    total = sum(seconds.values())
    return {stage: each / total for stage, each in seconds.items()} if total > 0 else {}
