"""A new run's first weights: random ones, and whatever is fitted or taken from another run."""

from collections.abc import Mapping

from torch import Tensor

from async_rl.building import build_module, find_background, share, trial_environment
from async_rl.config.owners import fixed_keys
from async_rl.config.schema import Config
from async_rl.errors import BadInput, about_key
from async_rl.plugins import algorithm_class
from async_rl.seeding import borrowed_globals
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import checkpoint_path
from learners.environment import EnvSpec
from networks.network import Network
from networks.shared import SharedNetwork


def make_network(config: Config) -> SharedNetwork:
    """A shared network with fresh weights, for up to `num_learners` learners."""
    return share(config, new_module(config)[0])


def new_module(config: Config) -> tuple[Network, EnvSpec]:
    with borrowed_globals([config.seed]), trial_environment(config) as environment:
        module = build_module(config, environment.spec)
        if config.subtract_background:
            with about_key("env"):
                find_background(module, environment, config)
        with about_key("algorithm"):
            algorithm_class(config.algorithm).pretrain(config.algorithm_settings(), module, environment, _weights_of)
        return module, environment.spec


def _weights_of(run: str) -> Mapping[str, Tensor]:
    weights: Mapping[str, Tensor] = Checkpoint.load(checkpoint_path(run)).network["weights"]
    return weights


def warm_start(module: Network, config: Config, spec: EnvSpec, source: Checkpoint) -> str:
    """Copies what means the same in both runs, and says what that was."""
    theirs, ours, their_module = source.network["weights"], module.state_dict(), source.module()
    keys = fixed_keys(algorithm_class(config.algorithm))
    differing = ", ".join(key for key in keys if getattr(config, key) != getattr(source.config, key, None))
    builds = [{(name, repr(each)) for name, each in one.auxiliary.items()} for one in (module, their_module)]
    left = {f"auxiliary.{name}" for name, _ in builds[0] ^ builds[1]}
    if spec.action_names != source.spec.action_names or repr(module.head) != repr(their_module.head):
        left.add("head")
        if not any(each.requires_grad for each in module.torso.parameters()):
            raise BadInput(f"its head is for other actions or settings, and {config.network} has no other weights")
    if config.env != source.config.env:
        left |= {name for name in ours if name.endswith(".background")}
    taken = [name for name in sorted({*ours, *theirs}) if not any(f"{name}.".startswith(f"{each}.") for each in left)]
    for name in taken:
        if name not in ours or name not in theirs or ours[name].shape != theirs[name].shape:
            raise BadInput(f"its weights do not fit at {name}; the runs differ in {differing or 'env'}")
        ours[name].copy_(theirs[name])
    took = f"Took the {', '.join(sorted({name.partition('.')[0] for name in taken}))} from {config.warm_start}"
    parts = ", ".join(sorted(name.rpartition(".")[2] for name in left))
    return f"{took}, and left the {parts}: the runs differ in {differing or 'their actions'}" if left else took
