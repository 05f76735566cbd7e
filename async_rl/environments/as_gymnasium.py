"""One of our environments behind Gymnasium's interface, for a loop of the user's own."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from async_rl.environments.actions import offered_mask
from learners.environment import Environment
from learners.frame_buffer import FrameBuffer

Make = Callable[[Sequence[int]], Environment]


class AsGymnasium(gymnasium.Env[np.ndarray, Any]):
    """It shows frames or, with a `phi_length`, states. Actions are the network's, unless `actions` numbers them."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012

    def __init__(
        self, make: Make, seed: int, phi_length: int | None, actions: Sequence[int] | None, render_mode: str | None
    ) -> None:
        self._make, self._environment, self.render_mode = make, make((seed,)), render_mode
        spec, self._is_stacked = self._environment.spec, phi_length is not None
        self._frames = FrameBuffer((1, phi_length or 1, *spec.frame_shape), spec.frame_dtype)
        low, high = (0, 255) if spec.frame_dtype == "uint8" else (-np.inf, np.inf)
        self.observation_space = spaces.Box(low, high, self._observation().shape, self._frames.dtype.type)
        self._indices = actions and {number: index for index, number in enumerate(actions)}
        if spec.is_continuous:
            self.action_space = spaces.Box(-1, 1, (spec.num_actions,))
        elif spec.action_sizes:
            self.action_space = spaces.MultiDiscrete(list(spec.action_sizes))
        else:
            self.action_space = spaces.Discrete(max(actions) + 1 if actions else spec.num_actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._environment.close()
            self._environment = self._make((seed,))
        self._frames.fill(0, self._environment.reset(0))
        return self._observation(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._indices and int(action) not in self._indices:
            raise ValueError(f"the agent was trained with only the actions {[*self._indices]}, and not {action}")
        frames, rewards, terminal, done = self._environment.step(
            np.array([self._indices[int(action)] if self._indices else action])
        )
        self._frames.add_state_to_buffer(frames)
        return (
            self._observation(),
            float(rewards[0]),
            bool(done[0] and terminal[0]),
            bool(done[0] and not terminal[0]),
            {},
        )

    def render(self) -> Any:
        return self._environment.render(0)

    def close(self) -> None:
        self._environment.close()

    def _observation(self) -> np.ndarray:
        state: np.ndarray = self._frames.get_buffer()[0]
        return state if self._is_stacked else state[0]


class TellsItsMask(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Hands the legal actions to `tell` at every reset and step."""

    def __init__(self, env: gymnasium.Env[Any, Any], tell: Callable[[Any, Any], None]) -> None:
        super().__init__(env)
        self._tell = tell

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tell(observation, offered_mask(self.env, info))
        return observation, info

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._tell(result[0], offered_mask(self.env, result[4]))
        return result
