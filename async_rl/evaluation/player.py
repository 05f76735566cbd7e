"""Plays episodes with a checkpoint's weights, without learning."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from async_rl.config.resolve import amend
from async_rl.config.schema import AGENT_KEYS, Config
from async_rl.environments.factory import EnvironmentFactory
from async_rl.errors import about_key
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import checkpoint_path
from learners.action_handler import ActionHandler
from learners.env_runner import EnvRunner, Step
from learners.environment import Environment
from networks.backends import fastest_backend
from networks.heads import Outputs
from networks.policies import Greedy

Q_EPSILON = 0.001  # enough to free an agent that is stuck in a loop
FRAME_CAP = 108_000  # half an hour of Atari; it also ends the episodes of environments that have no limit
_PLAY_STREAM = 2**31  # keeps these seeds apart from any learner's


def load_for_play(run: str | Path, overrides: Mapping[str, Any]) -> Checkpoint:
    checkpoint = Checkpoint.load(checkpoint_path(run))
    return replace(checkpoint, config=amend(without_emulator(checkpoint.config), overrides, fixed=AGENT_KEYS))


def without_emulator(config: Config) -> Config:
    """What a run trained on says nothing of what it is to be played on."""
    return config.model_copy(update={"emulator": "auto"})


def for_play(config: Config) -> Config:
    """Agents are scored and shown on ale-py, unless the compiled emulator is asked for by name."""
    return config if config.emulator == "compiled" else config.model_copy(update={"emulator": "ale"})


class Move(NamedTuple):
    action: np.ndarray
    outputs: Outputs
    step: Step


class Player:
    def __init__(self, checkpoint: Checkpoint, make_environments: EnvironmentFactory | None = None) -> None:
        self._config, self._spec = checkpoint.config, checkpoint.spec
        self._make_environments = make_environments or self.environment_factory(checkpoint)
        self.module = checkpoint.module().eval()
        self.plays_q_values = self.module.head.policy is Greedy
        self._torso = fastest_backend(self.module.torso)
        self._rng = np.random.default_rng()
        self.reset()

    @staticmethod
    def environment_factory(checkpoint: Checkpoint) -> EnvironmentFactory:
        cap = checkpoint.config.max_game_frames or FRAME_CAP
        return EnvironmentFactory(for_play(checkpoint.config).model_copy(update={"max_game_frames": cap}))

    def reset(self, seed: Any = None) -> None:
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self._handler = ActionHandler(len(self._spec.action_names), (Q_EPSILON, Q_EPSILON, 1), rng=self._rng)
        self._memory = torch.zeros(1, self.module.state_size)

    @torch.no_grad()
    def decide(self, states: np.ndarray, greedy: bool) -> tuple[np.ndarray, Outputs]:
        """An action for a batch of one state, and what the network thought."""
        outputs, self._memory = self.module.step(self._torso.features(states), self._memory)
        if self.plays_q_values:
            return np.asarray(self._handler.get_action(outputs.preferences[0].numpy(), random=not greedy)), outputs
        policy = self.module.head.policy(outputs.preferences[0])
        return (policy.best() if greedy else policy.sample(self._rng)).numpy(), outputs

    def new_episode(self, number: int, render: bool = False) -> Environment:
        """Sets up an episode that depends on the seed and its number alone, not on who plays it or when."""
        seed = (self._config.seed, _PLAY_STREAM, number)
        with about_key("env"):
            environment = self._make_environments(1, seed, render=render)
        self._spec.check(environment, self._config.env)
        self.reset(seed)
        return environment

    def play(self, environment: Environment, greedy: bool) -> Iterator[Move]:
        runner = EnvRunner(environment, self._config.phi_length)
        while True:
            action, outputs = self.decide(runner.frame_buffer.get_buffer(), greedy)
            step = runner.step(action[None])
            yield Move(action, outputs, step)
            if step.finished:
                return
