"""From an environment's rewards to those that an agent learns from. Scores never pass through here."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from learners.settings import LearnerSettings


class RewardTransform:
    """Clips or compresses rewards, and then scales them. `learner_state` is from a checkpoint."""

    def __init__(self, settings: LearnerSettings, learner_state: Mapping[str, Any] | None) -> None:
        self._settings = settings
        self._sum_of_roots, self._count = (learner_state or {}).get("reward_roots", (0.0, 0))

    def __call__(self, rewards: np.ndarray) -> np.ndarray:
        if self._settings.compress_rewards:
            rewards = self._compressed(rewards)
        elif self._settings.reward_clip_vals is not None:
            low, high = self._settings.reward_clip_vals
            rewards = np.minimum(np.maximum(rewards, low), high)  # `clip` costs several times as much
        return rewards if self._settings.reward_scale == 1 else rewards * self._settings.reward_scale

    def state_dict(self) -> dict[str, Any]:
        return {"reward_roots": [self._sum_of_roots, self._count]} if self._count else {}

    def _compressed(self, rewards: np.ndarray) -> np.ndarray:
        """sign(r) √|r|, over the mean √|r| of all rewards so far that were not zero."""
        if not (count := int(np.count_nonzero(rewards))):
            return rewards
        roots = np.sqrt(np.abs(rewards))
        self._sum_of_roots += float(roots.sum())
        self._count += count
        compressed: np.ndarray = np.copysign(roots, rewards) * (self._count / self._sum_of_roots)
        return compressed
