"""Episodes in progress. Training, evaluation and watching all step their environments through this."""

from typing import Any, NamedTuple

import numpy as np

from learners.environment import Environment
from learners.frame_buffer import FrameBuffer


class FinishedEpisode(NamedTuple):
    environment: int
    score: float  # raw, over all lives
    length: int  # in steps
    truncated: bool
    info: dict[str, Any]


class Step(NamedTuple):
    rewards: np.ndarray  # raw
    terminal: np.ndarray
    done: np.ndarray
    finished: list[FinishedEpisode]
    final_states: np.ndarray | None  # if any episode finished, every environment's state before the resets


class EnvRunner:
    """Stacks frames into states, keeps the scores, and starts a new episode wherever one ends."""

    def __init__(self, environment: Environment, phi_length: int) -> None:
        self.environment = environment
        count = environment.num_envs
        self.frame_buffer = FrameBuffer((count, phi_length, *environment.frame_shape), environment.frame_dtype)
        self.scores, self.lengths = np.zeros(count), np.zeros(count, np.int64)
        for index in range(count):
            self._reset(index)

    def step(self, actions: np.ndarray) -> Step:
        frames, rewards, terminal, done = self.environment.step(actions)
        self.frame_buffer.add_state_to_buffer(frames)
        self.scores += rewards
        self.lengths += 1
        finished = [
            FinishedEpisode(
                index,
                float(self.scores[index]),
                int(self.lengths[index]),
                not terminal[index],
                self.environment.episode_info(index),
            )
            for index in done.nonzero()[0].tolist()
        ]
        final_states = self.frame_buffer.get_buffer() if finished else None
        for episode in finished:
            self._reset(episode.environment)
        return Step(rewards, terminal, done, finished, final_states)

    def _reset(self, index: int) -> None:
        self.frame_buffer.fill(index, self.environment.reset(index))
        self.scores[index] = self.lengths[index] = 0
