"""A trained agent."""

import copy
import io
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from async_rl.building import trial_environment
from async_rl.environments.atari import Atari
from async_rl.environments.gym import Gym, grey_frame, scaled_to
from async_rl.errors import BadInput
from async_rl.evaluation.player import Player, for_play, load_for_play
from async_rl.evaluation.scoring import evaluate
from async_rl.storage.atomic import write_atomically
from async_rl.storage.checkpoint import Checkpoint
from learners.environment import Bounds
from learners.frame_buffer import FrameBuffer
from networks.network import Network


def load(run: str | Path, /, **overrides: Any) -> "Agent":
    """The agent in a checkpoint file, or a run folder's best. Overrides are config keys, such as `sticky_actions`."""
    return Agent(load_for_play(run, overrides))


class Agent:
    """Plays one episode at a time, in a loop of the caller's own."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint, self.config = checkpoint, checkpoint.config
        self._player = Player(checkpoint)
        spec = checkpoint.spec
        self._frames = FrameBuffer((1, self.config.phi_length, *spec.frame_shape), spec.frame_dtype)
        self.reset(self.config.seed)

    def reset(self, seed: int | None = None) -> None:
        """Call this before each new episode."""
        self._player.reset(seed)
        self._is_first_frame = True

    def act(self, observation: Any, greedy: bool = False) -> Any:
        """The action to give the Gymnasium environment that this observation came from.

        Images of any size are turned grey and resized, and frames are stacked. Unless `greedy`, a policy is
        sampled, and Q values are played at epsilon 0.001.
        """
        to_frame, to_action = self._adapter
        frame, shape = to_frame(observation), self._frames.shape[2:]
        if frame.shape != shape:
            raise BadInput(f"the agent takes {shape[0]} numbers, and this observation has {frame.size}")
        if self._is_first_frame:
            self._frames.fill(0, frame)
        else:
            self._frames.add_state_to_buffer(frame)
        self._is_first_frame = False
        return to_action(self._player.act(self._frames.get_buffer(), greedy).tolist())

    def evaluate(self, episodes: int = 10, **options: Any) -> dict[str, Any]:
        """Scores the agent on its own environment. The options are `protocol`, `greedy`, `workers` and `record`."""
        return evaluate(self._checkpoint, episodes, **options)

    def export(self, path: str | Path) -> None:
        """Writes a file that `torch.export.load(path).module()` runs without this package."""
        # Batches of two, since torch would take a batch of one for a constant.
        states = torch.from_numpy(self._frames.get_buffer().repeat(2, axis=0))
        module, algorithm = copy.deepcopy(self._player.module), type(self._player.algorithm)
        module.auxiliary.clear()
        for hook in ("act", "choose"):
            if not getattr(algorithm, hook).__module__.startswith("learners."):
                message = f"{algorithm.__name__}.{hook} is Python, and is not in the file, which has only the network"
                warnings.warn(message, stacklevel=2)
        inputs = (states, torch.zeros(2, module.state_size)) if module.state_size else (states,)
        shapes = [{0: torch.export.Dim.DYNAMIC} for _ in inputs]
        plain, buffer = _PlainTensors(module, self._checkpoint.spec.action_bounds), io.BytesIO()
        with warnings.catch_warnings(action="ignore"):
            torch.export.save(torch.export.export(plain, inputs, dynamic_shapes=shapes), buffer)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(path), buffer.getvalue())

    @cached_property
    def _adapter(self) -> tuple[Callable[[Any], np.ndarray], Callable[[Any], Any]]:
        """How observations become frames, and the player's actions the environment's."""
        with trial_environment(for_play(self.config)) as environment:
            if isinstance(environment, Gym):
                return environment.to_frame, environment.to_action
            assert isinstance(environment, Atari)
            to_frame = partial(grey_frame, size=environment.frame_shape, rows=self.config.crop_rows)
            return to_frame, environment.game_actions.item


class _PlainTensors(nn.Module):
    """Returns a plain tuple, since loading one of our own types would need this package.

    For continuous actions, the best action within the bounds takes the place of the logits.
    """

    def __init__(self, network: Network, bounds: Bounds | None) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("bounds", torch.tensor(bounds) if bounds else None)

    def forward(self, states: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        """`memory` is the recurrent state. Callers of the file can give it by that name."""
        (outputs, values), next_state = self.network(states, memory)
        actions = self.network.head.policy(outputs).mode()
        if self.bounds is not None:
            outputs = scaled_to(self.bounds, actions)
        return (
            (outputs, values) if memory is None else (outputs, values, self.network.after_actions(next_state, actions))
        )
