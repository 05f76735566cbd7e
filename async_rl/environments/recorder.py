"""Records whole episodes as they are played."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from learners.environment import Environment, Outcome


@dataclass
class RecordedEpisode:
    start_state: bytes
    actions: list[int | list[float]] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    observations: list[np.ndarray] = field(default_factory=list)  # none, or the first and one after each action

    @property
    def score(self) -> float:
        return sum(self.rewards)


class Recorder(Environment):
    """Wraps an environment, and hands each finished episode to `keep`; with `best`, only one among the best so far."""

    def __init__(
        self, inner: Environment, keep: Callable[[RecordedEpisode], None], observations: bool, best: int | None = None
    ) -> None:
        self._inner, self._keep, self._observations, self._best = inner, keep, observations, best
        self.num_envs, self.action_names, self.action_bounds = inner.num_envs, inner.action_names, inner.action_bounds
        self.frame_shape, self.frame_dtype = inner.frame_shape, inner.frame_dtype
        self.action_sizes, self.parts, self.mask_size = inner.action_sizes, inner.parts, inner.mask_size
        self._episodes: dict[int, RecordedEpisode] = {}
        self._top_scores: list[float] = []

    def reset(self, index: int) -> np.ndarray:
        frame = self._inner.reset(index)
        episode = self._episodes[index] = RecordedEpisode(self._inner.clone_state(index))
        if self._observations or not episode.start_state:  # an episode that cannot be replayed has only these to show
            episode.observations.append(frame.copy())
        return frame

    def step(self, actions: np.ndarray) -> Outcome:
        outcome = self._inner.step(actions)
        self.preprocessing_seconds = self._inner.preprocessing_seconds
        for index, episode in self._episodes.items():
            episode.actions.append(actions[index].tolist())
            episode.rewards.append(float(outcome.rewards[index]))
            if episode.observations:
                episode.observations.append(outcome.frames[index].copy())
            if outcome.done[index] and self._is_worth_keeping(episode.score):
                self._keep(episode)
        return outcome

    def episode_info(self, index: int) -> dict[str, Any]:
        return self._inner.episode_info(index)

    def clone_state(self, index: int) -> bytes:
        return self._episodes[index].start_state

    def restore_state(self, index: int, start_state: bytes) -> None:
        self._inner.restore_state(index, start_state)

    def render(self, index: int) -> np.ndarray:
        return self._inner.render(index)

    def close(self) -> None:
        self._inner.close()

    def _is_worth_keeping(self, score: float) -> bool:
        if self._best is None or len(self._top_scores) < self._best:
            heapq.heappush(self._top_scores, score)
            return True
        return heapq.heappushpop(self._top_scores, score) < score
