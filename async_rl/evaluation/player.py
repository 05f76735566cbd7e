"""Plays episodes with a checkpoint's weights, without learning."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from async_rl.building import check_fit
from async_rl.config.resolve import amend
from async_rl.config.schema import Config
from async_rl.environments.factory import EnvironmentFactory
from async_rl.errors import BadInput, about_key
from async_rl.plugins import algorithm_class
from async_rl.seeding import borrowed_globals
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import checkpoint_path
from learners.algorithms.saved_state import load_state
from learners.env_runner import EnvRunner, Step
from learners.environment import Environment
from learners.exploration import Exploration
from learners.frame_buffer import FrameBuffer
from learners.meter import Meter
from learners.rewards import RewardTransform
from learners.rollout import Rollout
from networks.heads import Outputs
from networks.policies import Stochastic
from networks.shared import SharedNetwork

Q_EPSILON = 0.001  # enough to free an agent that is stuck in a loop
FRAME_CAP = 108_000  # half an hour of Atari; it also ends the episodes of environments that have no limit
_PLAY_STREAM = 2**31  # keeps these seeds apart from any learner's


def load_for_play(run: str | Path, overrides: Mapping[str, Any]) -> Checkpoint:
    checkpoint = Checkpoint.load(checkpoint_path(run))
    if not checkpoint.is_finite():
        raise BadInput(f"the weights in {run} are not finite")
    return replace(checkpoint, config=amend(without_emulator(checkpoint.config), overrides))


def without_emulator(config: Config) -> Config:
    """What a run trained on says nothing of what it is to be played on."""
    return config.model_copy(update={"emulator": "auto"})


def for_play(config: Config) -> Config:
    """Agents are scored and shown on ale-py, unless the compiled emulator is asked for by name."""
    return config if config.emulator == "compiled" else config.model_copy(update={"emulator": "ale"})


class Move(NamedTuple):
    action: np.ndarray
    outputs: Outputs | None
    extras: dict[str, torch.Tensor]  # what the algorithm stored as it acted
    step: Step


class Player:
    """Acts through the algorithm's own `act`, as a learner does."""

    def __init__(self, checkpoint: Checkpoint, make_environments: EnvironmentFactory | None = None) -> None:
        config, spec = self._config, self._spec = checkpoint.config, checkpoint.spec
        self._make_environments = make_environments or self.environment_factory(checkpoint)
        self.module, self._step = checkpoint.module().eval(), checkpoint.progress.steps
        self.plays_q_values = "discrete" in spec.kind and not issubclass(self.module.head.policy, Stochastic)
        changes = {"random_policy": self.plays_q_values, "epsilon_annealing_start": Q_EPSILON, "device": "cpu"}
        settings, self._rng = config.algorithm_settings().model_copy(update=changes), np.random.default_rng()
        exploration = Exploration(settings, [Q_EPSILON], spec.num_actions, self._rng)
        shared = SharedNetwork(self.module, None, target=False, num_learners=1)
        self._learner_state = checkpoint.progress.learners.get(0)
        with about_key("algorithm"):
            self.algorithm = algorithm_class(config.algorithm)(shared, settings, exploration, Meter(), self._rng)
            load_state(self.algorithm, self._learner_state)
        self._frames = FrameBuffer((1, config.phi_length, *spec.frame_shape), spec.frame_dtype)

    @staticmethod
    def environment_factory(checkpoint: Checkpoint) -> EnvironmentFactory:
        cap = checkpoint.config.max_game_frames or FRAME_CAP
        scoring = {"max_game_frames": cap, "life_loss_ends_return": False, "reward_ends_return": False}
        return EnvironmentFactory(for_play(checkpoint.config).model_copy(update=scoring))

    def reset(self, seed: Any = None) -> None:
        if seed is not None:
            self._rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state
        self.algorithm.meter.read(0)  # or what it notes would pile up
        self._rollout = Rollout(1, self._frames, self._spec)
        self.algorithm.reset_state(0)
        self.algorithm.begin_rollout(self._step)

    @torch.no_grad()
    def act(self, states: np.ndarray, greedy: bool) -> np.ndarray:
        """The action for a batch of one state."""
        self._rollout.states[0], self.algorithm.exploration.greedy = states, greedy
        actions = self.algorithm.act(self._rollout, 0)
        self._rollout.actions[0] = torch.as_tensor(actions)
        return np.asarray(actions[0])

    @contextmanager
    def new_episode(self, number: int, render: bool = False) -> Iterator[Environment]:
        """An episode that depends on the seed and its number alone, not on who plays it or when."""
        seed = (self._config.seed, _PLAY_STREAM, number)
        with borrowed_globals(seed):
            with about_key("env"):
                environment = self._make_environments(1, seed, render=render)
            with closing(environment):
                check_fit(self._spec, environment, self._config.env)
                self.reset(seed)
                yield environment

    def play(self, environment: Environment, greedy: bool, with_outputs: bool = False) -> Iterator[Move]:
        runner = EnvRunner(environment, self._config.phi_length)
        transform_rewards = RewardTransform(self.algorithm.settings, self._learner_state)
        while True:
            states = runner.frame_buffer.get_buffer()
            with torch.no_grad():
                outputs = self.algorithm.network(states) if with_outputs else None
            action = self.act(states, greedy)
            step = runner.step(action[None])
            discounts = ~step.done * self._config.discount
            self._rollout.record(0, action[None], transform_rewards(step.rewards), discounts, step.done)
            yield Move(action, outputs, {name: each[0, 0] for name, each in self._rollout.extras.items()}, step)
            if step.finished:
                return
