"""Games in progress. Training, evaluation and watching all step their environments through this."""

from typing import NamedTuple

import numpy as np

from learners.environment import Environment
from learners.frame_buffer import FrameBuffer


class FinishedGame(NamedTuple):
    environment: int
    score: float  # raw, over all lives
    length: int  # in steps
    truncated: bool


class Step(NamedTuple):
    rewards: np.ndarray  # raw
    terminal: np.ndarray
    game_over: np.ndarray
    finished: list[FinishedGame]
    final_states: np.ndarray | None  # if any game finished, every environment's state before the restarts


class Games:
    """Stacks frames into states, keeps the scores, and starts a new game wherever one ends."""

    def __init__(self, environment: Environment, phi_length: int) -> None:
        self.environment = environment
        count = environment.num_envs
        self.frame_buffer = FrameBuffer((count, phi_length, *environment.frame_shape), environment.frame_dtype)
        self.scores, self.lengths = np.zeros(count), np.zeros(count, np.int64)
        for index in range(count):
            self._restart(index)

    def step(self, actions: np.ndarray) -> Step:
        frames, rewards, terminal, game_over = self.environment.step(actions)
        self.frame_buffer.add_state_to_buffer(frames)
        self.scores += rewards
        self.lengths += 1
        finished = [
            FinishedGame(index, float(self.scores[index]), int(self.lengths[index]), not terminal[index])
            for index in game_over.nonzero()[0].tolist()
        ]
        final_states = self.frame_buffer.get_buffer() if finished else None
        for game in finished:
            self._restart(game.environment)
        return Step(rewards, terminal, game_over, finished, final_states)

    def _restart(self, index: int) -> None:
        self.frame_buffer.fill(index, self.environment.restart(index))
        self.scores[index] = self.lengths[index] = 0
