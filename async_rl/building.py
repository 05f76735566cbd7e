"""Builds the environments and the network that a config describes."""

from contextlib import closing
from functools import partial

import numpy as np
import torch
from torch import nn

from async_rl import plugins
from async_rl.config.schema import Config
from async_rl.environments.factory import EnvironmentFactory
from async_rl.errors import BadInput, about_key
from async_rl.seeding import borrowed_globals
from learners.env_runner import EnvRunner
from learners.environment import Environment, EnvSpec
from networks import torsos
from networks.network import Network
from networks.normaliser import Normalised
from networks.optimizers import OPTIMIZERS
from networks.parts import Part, Parts, Select
from networks.settings import Fixed
from networks.shared import SharedNetwork

_BACKGROUND_STEPS = 200


def make_environment(config: Config, index: int = 0) -> Environment:
    """The `envs_per_learner` environments of learner `index`."""
    with about_key("env"):
        return EnvironmentFactory(config)(config.envs_per_learner, (config.seed, index))


def trial_environment(config: Config) -> closing[Environment]:
    with about_key("env"):
        return closing(EnvironmentFactory(config)(1, (config.seed,), warn=lambda _: None))


def check_fit(trained: EnvSpec, environment: Environment, name: str) -> None:
    found = environment.spec
    if found.action_names != trained.action_names:
        theirs, ours = (" ".join(each.action_names) for each in (trained, found))
        raise BadInput(f"the checkpoint's actions are {theirs}, but those of {name} are {ours}")
    if found.action_bounds != trained.action_bounds:
        theirs, ours = (str(each.action_bounds) for each in (trained, found))
        raise BadInput(f"the checkpoint's actions have the bounds {theirs}, but those of {name} have {ours}")
    if found != trained:
        theirs, ours = (
            f"{each.frame_dtype} {list(each.frame_shape)}"
            + "".join(f", {part.name} {list(part.shape)}" for part in each.parts)
            for each in (trained, found)
        )
        raise BadInput(f"the checkpoint's frames are {theirs}, but those of {name} are {ours}")


def build_module(config: Config, spec: EnvSpec) -> Network:
    """With random weights, which depend on the seed alone."""
    with borrowed_globals([config.seed]):
        torch.manual_seed(config.seed)
        with about_key("network"):
            torso, features = _torso(config, spec)
        with about_key("algorithm"):
            algorithm = plugins.algorithm_class(config.algorithm)
            return algorithm.make_network(config.algorithm_settings(), torso, features, spec)


def find_background(module: Network, environment: Environment, config: Config) -> None:
    """The median of what each convolutional torso sees in a little random play."""
    convolutions = [each for each in module.torso.modules() if isinstance(each, torsos.Convolutions)]
    if not convolutions:
        return
    runner, rng, states = EnvRunner(environment, config.phi_length), np.random.default_rng(config.seed), []
    for _ in range(_BACKGROUND_STEPS):
        runner.step(environment.random_actions(rng))
        states.append(runner.frame_buffer.get_buffer()[0])
    branches = [
        each for each in module.torso.modules() if isinstance(each, nn.Sequential) and isinstance(each[0], Select)
    ]
    for each in convolutions:
        select = next((branch[0] for branch in branches if each in branch.modules()), nn.Identity())
        frames = select(torch.from_numpy(np.array(states)))[:, -1]
        each.background.copy_(torch.from_numpy(np.median(frames.numpy(), axis=0)))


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
    parts = spec.parts
    if len(parts) > 1 and config.network not in torsos.SPATIAL_TORSOS:
        parts = (Part("", "vector", (sum(part.size for part in parts),)),)
    torso = (
        Parts(parts, config.phi_length, partial(_part_torso, config, len(parts)), config.layer_norm)
        if parts
        else _new_torso(config, config.network, shape)
    )
    with torch.no_grad():
        features = torso(torch.from_numpy(np.zeros((2, *shape), spec.frame_dtype)))
    if features.ndim != 2 or len(features) != 2:
        raise BadInput(f"should return [batch, features], but gave {list(features.shape)} for a batch of 2")
    return Normalised(torso, shape) if config.normalise_observations else torso, features.shape[1]


def _part_torso(config: Config, count: int, kind: str, shape: torsos.Shape) -> nn.Module:
    """Among several parts, `network` is for the images."""
    for_images = "small" if config.network == "grid" else config.network
    name = config.network if count == 1 else {"image": for_images, "grid": "grid", "vector": "mlp"}[kind]
    return _new_torso(config, name, shape)


def _new_torso(config: Config, name: str, shape: torsos.Shape) -> nn.Module:
    if plugins.is_plugin(name):
        plugin: nn.Module = plugins.load(name)(shape)
        return plugin
    torso = torsos.TORSOS[name](shape, config.layer_norm)
    if config.orthogonal_init:
        torsos.initialise_orthogonally(torso)
    return torso


def describe_network(config: Config, spec: EnvSpec, weights: int) -> str:
    parts = [
        f"{part.name} {part.kind} {[*part.shape]}{' with channels last' * part.channels_last}".strip()
        for part in spec.parts
    ]
    held = f", holding {', '.join([*parts, *['the action mask'] * bool(spec.mask_size)])}" if parts else ""
    state = f"{spec.frame_dtype} {[config.phi_length, *spec.frame_shape]}{held}"
    return f"Input: {state}. Network: {config.network}, {weights:,} weights"
