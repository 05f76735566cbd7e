"""Builds the environments and the network that a config describes."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from async_rl import plugins
from async_rl.config.resolve import algorithm_class
from async_rl.config.schema import Config
from async_rl.environments.factory import EnvironmentFactory
from async_rl.errors import BadInput, about_key
from learners.env_runner import EnvRunner
from learners.environment import Bounds, Environment
from networks import torsos
from networks.continuous_heads import DeterministicHead, GaussianHead, MLPSpec, SquashedGaussianHead
from networks.heads import Head, HistogramHead, PolicyHead, QHead
from networks.network import Network
from networks.noisy import make_noisy
from networks.normaliser import Normalised
from networks.optimizers import Adam, CentredRMSProp, Optimizer, RMSProp
from networks.shared import SharedNetwork

_BACKGROUND_STEPS = 200


@dataclass(frozen=True)
class EnvSpec:
    """What a network must fit: an environment's frames and actions."""

    frame_shape: tuple[int, ...]
    frame_dtype: str
    action_names: tuple[str, ...]
    action_bounds: Bounds | None = None

    @staticmethod
    def of(environment: Environment) -> "EnvSpec":
        shape = tuple(map(int, environment.frame_shape))
        return EnvSpec(shape, environment.frame_dtype.name, tuple(environment.action_names), environment.action_bounds)

    def check(self, environment: Environment, name: str) -> None:
        other = EnvSpec.of(environment)
        if other.action_names != self.action_names:
            trained, found = " ".join(self.action_names), " ".join(other.action_names)
            raise BadInput(f"the checkpoint's actions are {trained}, but those of {name} are {found}")
        if other.action_bounds != self.action_bounds:
            trained, found = (str(each.action_bounds) for each in (self, other))
            raise BadInput(f"the checkpoint's actions have the bounds {trained}, but those of {name} have {found}")
        if other != self:
            trained, found = (f"{each.frame_dtype} {list(each.frame_shape)}" for each in (self, other))
            raise BadInput(f"the checkpoint's frames are {trained}, but those of {name} are {found}")


def make_environment(config: Config, index: int = 0) -> Environment:
    """The `envs_per_learner` environments of learner `index`."""
    with about_key("env"):
        return EnvironmentFactory(config)(config.envs_per_learner, (config.seed, index))


def make_network(config: Config) -> SharedNetwork:
    """A shared network with fresh weights, for up to `num_learners` learners."""
    return share(config, new_module(config)[0])


def trial_environment(config: Config) -> closing[Environment]:
    with about_key("env"):
        return closing(EnvironmentFactory(config)(1, (config.seed,)))


def new_module(config: Config) -> tuple[Network, EnvSpec]:
    with trial_environment(config) as environment:
        spec = EnvSpec.of(environment)
        module = build_module(config, spec)
        if config.subtract_background and isinstance(module.torso, torsos.ConvolutionalTorso):
            with about_key("env"):
                module.torso.convolutions.background.copy_(_background(environment, config.seed))
    return module, spec


def build_module(config: Config, spec: EnvSpec) -> Network:
    shape = (config.phi_length, *spec.frame_shape)
    with torch.random.fork_rng(devices=[]), about_key("network"):
        torch.manual_seed(config.seed)
        if plugins.is_plugin(config.network):
            torso = plugins.load(config.network)(shape)
        else:
            torso = torsos.TORSOS[config.network](shape, config.layer_norm)
            if config.orthogonal_init:
                torsos.initialise_orthogonally(torso)
        with torch.no_grad():
            features = torso(torch.from_numpy(np.zeros((2, *shape), spec.frame_dtype)))
        if features.ndim != 2 or len(features) != 2:
            raise BadInput(f"should return [batch, features], but gave {list(features.shape)} for a batch of 2")
        size = features.shape[1]
        head = _head(config, spec, size)
        torso = Normalised(torso, shape) if config.normalise_observations else torso
        module = Network(torso, nn.LSTMCell(size, size) if config.lstm else None, head)
        if config.noisy:
            make_noisy(module)
        return module


def share(config: Config, module: Network) -> SharedNetwork:
    rmsprop = RMSProp if config.optimizer == "rmsprop" else CentredRMSProp
    optimizer: Optimizer = rmsprop(config.rmsprop_decay, config.rmsprop_epsilon)
    if config.optimizer in ("adam", "soap"):
        optimizer = Adam(config.adam_betas, config.adam_epsilon)
    target = "target_update_steps" in algorithm_class(config.algorithm).keys and config.wants_target_network
    return SharedNetwork(
        module, optimizer, target=target, num_learners=config.num_learners, rotate=config.optimizer == "soap"
    )


def _head(config: Config, spec: EnvSpec, features: int) -> Head:
    kind, actions = algorithm_class(config.algorithm).head, len(spec.action_names)
    if config.q_bins:
        return HistogramHead(features, actions, config.dueling, config.q_bins, config.q_range)
    if spec.action_bounds is None:
        return PolicyHead(features, actions) if kind == "policy" else QHead(features, actions, config.dueling)
    mlp, critics = MLPSpec(features, actions, config.head_units, config.layer_norm), 1 + config.twin_critics
    if kind == "policy":
        return GaussianHead(mlp)
    return DeterministicHead(mlp, critics) if kind == "deterministic" else SquashedGaussianHead(mlp, critics)


def _background(environment: Environment, seed: int) -> torch.Tensor:
    runner, rng, frames = EnvRunner(environment, phi_length=1), np.random.default_rng(seed), []
    for _ in range(_BACKGROUND_STEPS):
        runner.step(environment.random_actions(rng))
        frames.append(runner.frame_buffer.get_buffer()[0, 0])
    return torch.from_numpy(np.median(frames, axis=0))
