"""Experience as an iterator, for people who write a loop of their own."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from learners.env_runner import EnvRunner
from learners.environment import Environment
from learners.returns import n_step_returns


class Transition(NamedTuple):
    """The value of `state` and `action` is `reward + discount * value(next_state)`."""

    state: np.ndarray
    action: int | list[float]
    reward: float  # the discounted sum over up to n steps
    discount: float  # zero if the return ended; truncation does not end it
    next_state: np.ndarray


def transitions(
    environment: Environment,
    policy: Callable[[np.ndarray], ArrayLike],
    *,
    n_steps: int = 1,
    discount: float = 0.99,
    phi_length: int = 1,
    reward_clip_vals: tuple[float, float] | None = None,
    on_game: Callable[[float], object] | None = None,
) -> Iterator[Transition]:
    """Plays for ever, and yields a transition from every step. None reaches into the next episode.

    `policy` maps states, [environments, phi_length, *frame_shape], to an action each: an index, or a vector in
    [-1, 1]. `on_game` gets the score of each finished episode.
    """
    if n_steps < 1:
        raise ValueError("n_steps should be at least 1")
    runner = EnvRunner(environment, phi_length)
    waiting: list[deque[tuple[np.ndarray, int | list[float], float]]] = [deque() for _ in range(environment.num_envs)]
    observed = slice(-environment.mask_size or None)  # a frame without any action mask
    states = runner.frame_buffer.get_buffer()[..., observed]
    shape = (environment.num_envs, -1) if environment.spec.action_size else (environment.num_envs,)
    while True:
        actions = np.asarray(policy(states)).reshape(shape)
        step = runner.step(actions)
        rewards = step.rewards if reward_clip_vals is None else step.rewards.clip(*reward_clip_vals)
        next_states = runner.frame_buffer.get_buffer()[..., observed]
        reached = next_states if step.final_states is None else step.final_states[..., observed]
        for episode in step.finished:
            if on_game:
                on_game(episode.score)
        for index, queue in enumerate(waiting):
            queue.append((states[index], actions[index].tolist(), float(rewards[index])))
            while len(queue) == n_steps or (queue and (step.terminal[index] or step.done[index])):
                later = torch.tensor([reward for _, _, reward in queue], dtype=torch.float64)
                total = n_step_returns(later, torch.full_like(later, discount), later.new_zeros(()))[0].item()
                weight = 0.0 if step.terminal[index] else discount ** len(queue)
                state, action, _ = queue.popleft()
                yield Transition(state, action, total, weight, reached[index])
        states = next_states
