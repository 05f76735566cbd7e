"""Exploration for one environment."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Schedule = tuple[float, float, int]  # (start, final, n): n evenly spaced values of epsilon


class ActionPolicy(Enum):
    eGreedy = 1  # with probability epsilon, a random action
    randVals = 2  # the best action after normal noise, scaled by epsilon, is added to the values


class ActionHandler:
    """Chooses actions from their values, with an epsilon that anneals to a final value.

    Make one as `ActionHandler(schedule, policy=ActionPolicy.eGreedy, actions=None)` or as
    `ActionHandler(num_actions, schedule)`. An *index* counts the network's outputs from 0; an *id* is the
    game's own number for the same action.
    """

    def __init__(self, *args: Any, rng: np.random.Generator | int | None = None, **keywords: Any) -> None:
        self._rng = np.random.default_rng(rng)
        if args and isinstance(args[0], int | np.integer):
            args, keywords = args[1:], {"num_actions": int(args[0]), **keywords}
        if not (args or "schedule" in keywords) or (len(args) > 1 and np.ndim(args[1]) > 0):
            raise TypeError("ActionHandler takes (schedule, policy, actions) or (num_actions, schedule)")
        self._set_up(*args, **keywords)

    def _set_up(
        self,
        schedule: Schedule,
        policy: ActionPolicy = ActionPolicy.eGreedy,
        actions: Sequence[int] | np.ndarray | None = None,
        *,
        num_actions: int = 0,
    ) -> None:
        self._start, self.lowest_rand_val, self._length = schedule
        if self._length < 1:
            raise ValueError("a schedule needs at least one value")
        self.policy = ActionPolicy(policy)
        self._ids = np.arange(num_actions)
        if actions is not None:
            self.set_legal_actions(actions)
        self.anneal_to(0)

    def anneal_to(self, position: int) -> None:
        """Sets epsilon, `curr_rand_val`, to the schedule's value at this position."""
        self._position = position
        if position >= self._length - 1:
            self.curr_rand_val = self.lowest_rand_val
        else:
            self.curr_rand_val = self._start + (self.lowest_rand_val - self._start) * position / (self._length - 1)

    def anneal(self) -> None:
        self.anneal_to(self._position + 1)

    def set_legal_actions(self, ids: Sequence[int] | np.ndarray) -> None:
        if any(np.ndim(action) for action in ids):
            raise AssertionError("legal actions must be a flat list of ids")
        self._ids = np.array([int(action) for action in ids], dtype=np.int64)

    @property
    def num_actions(self) -> int:
        return len(self._ids)

    @num_actions.setter
    def num_actions(self, count: int) -> None:
        if count != len(self._ids):
            self._ids = np.arange(count)

    numActions = num_actions

    def get_random(self) -> tuple[bool, np.integer | None]:
        """`(True, a legal id)` with probability epsilon, else `(False, None)`. It needs no network."""
        if self._rng.random() >= self.curr_rand_val:
            return False, None
        if not self.num_actions:
            raise ValueError("there are no actions yet: set num_actions, or call set_legal_actions")
        return True, self._ids[self._rng.integers(self.num_actions)]

    def get_action(self, values: ArrayLike, random: bool = True) -> np.integer:
        """The index of the chosen action; without `random`, of the best."""
        values = np.asarray(values)
        if random and self.policy is ActionPolicy.randVals:
            values = values + self.curr_rand_val * self._rng.standard_normal(values.shape)
        elif random and self._rng.random() < self.curr_rand_val:
            return np.int64(self._rng.integers(values.size))
        return values.argmax()

    def action_vect_to_game_action(self, values: ArrayLike, random: bool = True) -> np.integer:
        """The id of the chosen action."""
        index = self.get_action(values, random)
        return self._ids[index] if self.num_actions else index

    def game_action_to_action_ind(self, action_id: int | np.integer) -> np.integer:
        indices = np.flatnonzero(self._ids == int(action_id))
        if not len(indices):
            raise ValueError(f"{action_id} is not among the legal actions {self._ids.tolist()}")
        return np.int64(indices[0])
