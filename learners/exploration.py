"""Exploration for a learner's batch of environments."""

import numpy as np

from learners.action_handler import ActionHandler
from learners.settings import LearnerSettings

_EXPONENTIAL_FALL = 0.01  # how much slower epsilon falls at the end of its schedule than at the start
_PULL_TO_ZERO = 0.15  # θ of Lillicrap et al. 2016


def draw_final_epsilons(
    settings: LearnerSettings, count: int, rng: np.random.Generator, first_learner: bool
) -> list[float]:
    probabilities = np.array(settings.epsilon_annealing_probabilities)
    floors: list[float] = rng.choice(
        settings.epsilon_annealing_choices, count, p=probabilities / probabilities.sum()
    ).tolist()
    if first_learner:
        floors[0] = settings.lowest_final_epsilon  # the run's score goes by these episodes, so there must be some
    return floors


class Exploration:
    """An ActionHandler for each environment, each with its own floor, as each of the paper's threads has."""

    def __init__(
        self, settings: LearnerSettings, floors: list[float], num_actions: int, rng: np.random.Generator
    ) -> None:
        start, steps = settings.epsilon_annealing_start, settings.epsilon_annealing_steps
        self._settings = settings
        self.floors = floors
        self.handlers = [ActionHandler(num_actions, (start, floor, steps), rng=rng) for floor in floors]

    def anneal_to(self, step: int) -> None:
        steps = self._settings.epsilon_annealing_steps
        if self._settings.epsilon_annealing_shape == "exponential":  # the same values, passed quickly and then slowly
            step = round(steps * (1 - _EXPONENTIAL_FALL ** (step / steps)) / (1 - _EXPONENTIAL_FALL))
        for handler in self.handlers:
            handler.anneal_to(step)

    def explore(self, actions: np.ndarray) -> np.ndarray:
        """Each environment's action or, with its epsilon, a random one."""
        if not self._settings.random_policy:
            return actions
        draws = (handler.get_random() for handler in self.handlers)
        return np.array([other if is_random else own for (is_random, other), own in zip(draws, actions, strict=True)])

    def details(self, environment: int) -> dict[str, float]:
        """What to report beside one environment's score."""
        if not self._settings.random_policy:
            return {}
        handler = self.handlers[environment]
        return {"epsilon": handler.curr_rand_val, "floor": handler.lowest_rand_val}


class ActionNoise:
    """Noise to add to continuous actions, [environments, size].

    Each draw keeps a share of the one before: none makes Gaussian noise, and some an Ornstein–Uhlenbeck process.
    """

    def __init__(self, settings: LearnerSettings, shape: tuple[int, ...], rng: np.random.Generator) -> None:
        self._deviation, self._rng = settings.action_noise_std, rng
        self._kept = 1 - _PULL_TO_ZERO if settings.action_noise == "ornstein_uhlenbeck" else 0
        self._noise = np.zeros(shape, np.float32)

    def draw(self) -> np.ndarray:
        self._noise = self._kept * self._noise + self._deviation * self._rng.standard_normal(self._noise.shape, "f")
        return self._noise

    def reset_state(self, environments: np.ndarray) -> None:
        self._noise[environments] = 0
