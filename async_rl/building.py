"""Builds the environments and the network that a config describes."""

from contextlib import closing

import numpy as np
import torch
from torch import nn

from async_rl import plugins
from async_rl.config.schema import Config
from async_rl.environments.factory import EnvironmentFactory
from async_rl.errors import BadInput, about_key
from learners.env_runner import EnvRunner
from learners.environment import Environment, EnvSpec
from networks import torsos
from networks.network import Network
from networks.normaliser import Normalised
from networks.optimizers import OPTIMIZERS
from networks.settings import Fixed
from networks.shared import SharedNetwork

_BACKGROUND_STEPS = 200


def make_environment(config: Config, index: int = 0) -> Environment:
    """The `envs_per_learner` environments of learner `index`."""
    with about_key("env"):
        return EnvironmentFactory(config)(config.envs_per_learner, (config.seed, index))


def trial_environment(config: Config) -> closing[Environment]:
    with about_key("env"):
        return closing(EnvironmentFactory(config)(1, (config.seed,)))


def check_fit(trained: EnvSpec, environment: Environment, name: str) -> None:
    found = environment.spec
    if found.action_names != trained.action_names:
        theirs, ours = (" ".join(each.action_names) for each in (trained, found))
        raise BadInput(f"the checkpoint's actions are {theirs}, but those of {name} are {ours}")
    if found.action_bounds != trained.action_bounds:
        theirs, ours = (str(each.action_bounds) for each in (trained, found))
        raise BadInput(f"the checkpoint's actions have the bounds {theirs}, but those of {name} have {ours}")
    if found != trained:
        theirs, ours = (f"{each.frame_dtype} {list(each.frame_shape)}" for each in (trained, found))
        raise BadInput(f"the checkpoint's frames are {theirs}, but those of {name} are {ours}")


def build_module(config: Config, spec: EnvSpec) -> Network:
    """With random weights, which depend on the seed alone."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        with about_key("network"):
            torso, features = _torso(config, spec)
        with about_key("algorithm"):
            algorithm = plugins.algorithm_class(config.algorithm)
            return algorithm.make_network(config.algorithm_settings(), torso, features, spec)


def find_background(module: Network, environment: Environment, seed: int) -> None:
    if isinstance(module.torso, torsos.ConvolutionalTorso):
        runner, rng, frames = EnvRunner(environment, phi_length=1), np.random.default_rng(seed), []
        for _ in range(_BACKGROUND_STEPS):
            runner.step(environment.random_actions(rng))
            frames.append(runner.frame_buffer.get_buffer()[0, 0])
        module.torso.convolutions.background.copy_(torch.from_numpy(np.median(frames, axis=0)))


def share(config: Config, module: Network) -> SharedNetwork:
    optimizer, settings = OPTIMIZERS[config.optimizer], config.algorithm_settings()
    return SharedNetwork(
        module,
        optimizer(optimizer.Settings.pick(dict(config))),
        target=settings.has_target_network,
        num_learners=config.num_learners,
        built_with={key: getattr(config, key) for key in settings.marked(Fixed)},
    )


def _torso(config: Config, spec: EnvSpec) -> tuple[nn.Module, int]:
    """And the number of its features."""
    shape = (config.phi_length, *spec.frame_shape)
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
    return Normalised(torso, shape) if config.normalise_observations else torso, features.shape[1]
