"""Exploration for a learner's batch of environments."""

import numpy as np

from learners.action_handler import ActionHandler
from learners.settings import LearnerSettings


def draw_floors(settings: LearnerSettings, count: int, rng: np.random.Generator, first_learner: bool) -> list[float]:
    chances = np.array(settings.epsilon_annealing_probabilities)
    floors: list[float] = rng.choice(settings.epsilon_annealing_choices, count, p=chances / chances.sum()).tolist()
    if first_learner:
        floors[0] = settings.lowest_floor  # the run's score goes by these games, so there must be some
    return floors


class Exploration:
    """An ActionHandler for each environment, each with its own floor, as each of the paper's threads has."""

    def __init__(
        self, settings: LearnerSettings, floors: list[float], num_actions: int, rng: np.random.Generator
    ) -> None:
        start, steps = settings.epsilon_annealing_start, settings.epsilon_annealing_steps
        self._enabled = settings.random_policy
        self.floors = floors
        self.handlers = [ActionHandler(num_actions, (start, floor, steps), rng=rng) for floor in floors]

    def anneal_to(self, step: int) -> None:
        for handler in self.handlers:
            handler.anneal_to(step)

    def choose(self, values: np.ndarray) -> np.ndarray:
        """An action index for each row of values."""
        if not self._enabled:
            return np.asarray(values.argmax(axis=1))
        return np.array([handler.get_action(row) for handler, row in zip(self.handlers, values, strict=True)])

    def details(self, environment: int) -> dict[str, float]:
        """What to report beside one environment's score."""
        handler = self.handlers[environment]
        return {"epsilon": handler.curr_rand_val, "floor": handler.lowest_rand_val} if self._enabled else {}


def sample_by_argmax(logits: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noisy logits whose argmax is a draw from their softmax (the Gumbel-max trick)."""
    return np.asarray(logits + rng.gumbel(size=logits.shape))
