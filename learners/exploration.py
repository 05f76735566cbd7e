"""ε-greedy exploration for a learner's environments."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from torch import Tensor

from learners.action_handler import ActionHandler
from networks.field_types import ANY_CASE, Count, Fraction
from networks.policies import ILLEGAL
from networks.settings import OnlyFor, Rule, Settings, Unused

_EXPONENTIAL_FALL = 0.01  # how much slower epsilon falls at the end of its schedule than at the start
_EPSILON = Unused(lambda values, _: not values["random_policy"], "on {algorithm} without random_policy")


class ExplorationSettings(Settings):
    """ε-greedy exploration"""

    random_policy: Annotated[bool, OnlyFor("discrete"), Rule] = False
    """Explore ε-greedily, through an ActionHandler for each environment, or act by the network alone."""
    epsilon_annealing_start: Annotated[Fraction, _EPSILON] = 1
    """Epsilon at step 0."""
    epsilon_annealing_choices: Annotated[tuple[Fraction, ...], Field(min_length=1), _EPSILON] = (0.1, 0.01, 0.5)
    """The final epsilons. Each environment draws one."""
    epsilon_annealing_probabilities: Annotated[tuple[Fraction, ...], _EPSILON] = (0.4, 0.3, 0.3)
    """The probability of each final epsilon."""
    epsilon_annealing_steps: Annotated[Count, _EPSILON] = 1_000_000
    """Steps until epsilon has its final value."""
    epsilon_annealing_shape: Annotated[Literal["linear", "exponential"], ANY_CASE, _EPSILON] = "linear"
    """`linear`, or `exponential`: nine tenths of the way down after half the steps."""
    global_epsilon_annealing: Annotated[bool, _EPSILON] = True
    """Anneal by the steps of all learners, or by each learner's own."""

    @model_validator(mode="after")
    def _check_final_epsilons(self) -> Self:
        probabilities, choices = self.epsilon_annealing_probabilities, self.epsilon_annealing_choices
        if self.random_policy and len(probabilities) != len(choices):
            raise ValueError(
                f"epsilon_annealing_probabilities: has {len(probabilities)} entries,"
                f" but epsilon_annealing_choices has {len(choices)}"
            )
        if not math.isclose(sum(probabilities), 1, abs_tol=1e-3):
            raise ValueError(f"epsilon_annealing_probabilities: should sum to 1, not {sum(probabilities):g}")
        return self

    @property
    def lowest_final_epsilon(self) -> float:
        pairs = zip(self.epsilon_annealing_choices, self.epsilon_annealing_probabilities, strict=True)
        return min(epsilon for epsilon, probability in pairs if probability > 0)


def draw_final_epsilons(
    settings: ExplorationSettings, count: int, rng: np.random.Generator, first_learner: bool
) -> list[float]:
    weights = np.array(settings.epsilon_annealing_probabilities)
    epsilons: list[float] = rng.choice(settings.epsilon_annealing_choices, count, p=weights / weights.sum()).tolist()
    if first_learner:
        epsilons[0] = settings.lowest_final_epsilon  # the run's score goes by these episodes, so there must be some
    return epsilons


class Exploration:
    """An ActionHandler for each environment, each with its own final epsilon, as each of the paper's threads has.

    While it is `greedy`, the agent takes its best action: there is no epsilon, and no policy is sampled.
    """

    def __init__(
        self, settings: ExplorationSettings, final_epsilons: list[float], num_actions: int, rng: np.random.Generator
    ) -> None:
        start, steps = settings.epsilon_annealing_start, settings.epsilon_annealing_steps
        self._settings, self.final_epsilons, self.greedy, self._rng = settings, final_epsilons, False, rng
        self.handlers = [ActionHandler(num_actions, (start, final, steps), rng=rng) for final in final_epsilons]

    def anneal_to(self, step: int) -> None:
        steps = self._settings.epsilon_annealing_steps
        if self._settings.epsilon_annealing_shape == "exponential":  # the same values, passed quickly and then slowly
            step = round(steps * (1 - _EXPONENTIAL_FALL ** (step / steps)) / (1 - _EXPONENTIAL_FALL))
        for handler in self.handlers:
            handler.anneal_to(step)

    def explore(self, actions: np.ndarray, logits: Tensor | None = None) -> np.ndarray:
        """Each environment's action or, with its epsilon, a random one; given the `logits`, a legal one."""
        if self.greedy or not self._settings.random_policy:
            return actions
        draws = (handler.get_random() for handler in self.handlers)
        actions = np.array(
            [other if is_random else own for (is_random, other), own in zip(draws, actions, strict=True)]
        )
        if logits is not None:
            legal = logits.numpy(force=True) != ILLEGAL
            for index in np.flatnonzero(~legal[np.arange(len(actions)), actions]):
                actions[index] = self._rng.choice(np.flatnonzero(legal[index]))
        return actions

    def details(self, environment: int) -> dict[str, float]:
        """What to report beside one environment's score."""
        if not self._settings.random_policy:
            return {}
        handler = self.handlers[environment]
        return {"epsilon": handler.curr_rand_val, "floor": handler.lowest_rand_val}
