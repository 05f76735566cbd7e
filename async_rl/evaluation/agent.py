"""A trained agent."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from async_rl.building import trial_environment
from async_rl.environments.as_gymnasium import AsGymnasium, TellsItsMask
from async_rl.environments.atari import Atari
from async_rl.environments.gym import Gym
from async_rl.environments.images import any_image_to_frame
from async_rl.errors import BadInput, about_key
from async_rl.evaluation.export import export
from async_rl.evaluation.player import Player, for_play, load_for_play
from async_rl.evaluation.scoring import evaluate
from async_rl.paths import user_path
from async_rl.storage.checkpoint import Checkpoint
from learners.frame_buffer import FrameBuffer


def load(run: str | Path, /, **overrides: Any) -> Agent:
    """The agent in a checkpoint file, or a run folder's best. Overrides are config keys, such as `sticky_actions`."""
    return Agent(load_for_play(run, overrides))


class Agent:
    """Plays one episode at a time, in a loop of the caller's own."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self.config, self._spec = checkpoint, checkpoint.config, checkpoint.spec
        self._player = Player(checkpoint)
        self._frames = FrameBuffer((1, self.config.phi_length, *self._spec.frame_shape), self._spec.frame_dtype)
        self._told: tuple[Any, Any] | None = None  # the last observation from `make_env`, and its mask
        self.reset(self.config.seed)

    def reset(self, seed: int | None = None) -> None:
        """Call this before each new episode."""
        self._player.reset(seed)
        self._is_first_frame = True

    def act(self, observation: Any, greedy: bool = False, action_mask: Any = None) -> Any:
        """The action to give the Gymnasium environment that this observation came from.

        Images of any size are turned grey and resized, and frames are stacked. Unless `greedy`, a policy is
        sampled, and Q values are played at epsilon 0.001.
        """
        to_frame, to_action = self._adapter
        frame = to_frame(observation, action_mask)
        if self._is_first_frame:
            self._frames.fill(0, frame)
        else:
            self._frames.add_state_to_buffer(frame)
        self._is_first_frame = False
        return to_action(self._player.act(self._frames.get_buffer(), greedy).tolist())

    def make_env(self, render_mode: str | None = None, preprocessed: bool = False) -> gymnasium.Env[Any, Any]:
        """The environment that `evaluate` plays in, for `act`; or if `preprocessed`, for an exported network."""
        if render_mode not in (None, "rgb_array"):
            raise BadInput("render_mode: should be rgb_array or None; gymnasium.wrappers.HumanRendering adds a window")
        factory = Player.environment_factory(self._checkpoint)
        make = partial(factory, 1, render=bool(render_mode))
        with about_key("env"):
            if preprocessed:
                return AsGymnasium(make, self.config.seed, self.config.phi_length, None, render_mode)
            if factory.recipe is None:
                numbers = [self._adapter[1](index) for index in range(self._spec.num_actions)]
                return AsGymnasium(make, self.config.seed, None, numbers, render_mode)
            env = factory.recipe.make(render=bool(render_mode))
            env = gymnasium.wrappers.AddRenderObservation(env) if self.config.pixels else env
        return TellsItsMask(env, self._remember_mask) if self._spec.mask_size else env

    def evaluate(self, episodes: int = 10, **options: Any) -> dict[str, Any]:
        """Scores the agent on its own environment. The options are `protocol`, `greedy`, `workers` and `record`."""
        return evaluate(self._checkpoint, episodes, **options)

    def export(self, path: str | Path) -> None:
        """Writes ONNX to a .onnx file. To any other, what `torch.export.load(path).module()` runs."""
        player = self._player
        export(player.module, type(player.algorithm), self._spec, self.config.phi_length, user_path(path))

    def _remember_mask(self, observation: Any, mask: Any) -> None:
        self._told = observation, mask

    @cached_property
    def _adapter(self) -> tuple[Callable[[Any, Any], np.ndarray], Callable[[Any], Any]]:
        """How an observation and its mask become a frame, and the player's actions the environment's."""
        with trial_environment(for_play(self.config)) as environment:
            if isinstance(environment, Gym):
                return partial(self._gymnasium_frame, environment), environment.actions.to_env
            assert isinstance(environment, Atari)
            return self._atari_frame, environment.game_actions.item

    def _gymnasium_frame(self, environment: Gym, observation: Any, mask: Any) -> np.ndarray:
        if not self._spec.mask_size:
            if mask is not None:
                raise BadInput("action_mask: the agent was trained without action_masks")
            return environment.observations.to_frame_leniently(observation)
        if mask is None:
            if self._told is None or self._told[0] is not observation:
                raise BadInput(
                    'the agent needs the legal actions: pass action_mask=info["action_mask"], or use make_env()'
                )
            mask = self._told[1]
        return environment.observations.to_frame_leniently(observation, environment.actions.legal(mask))

    def _atari_frame(self, observation: Any, _mask: Any) -> np.ndarray:
        image = np.asarray(observation)
        is_frame = image.shape == self._spec.frame_shape and image.dtype == np.uint8
        return image if is_frame else any_image_to_frame(image, self.config)
