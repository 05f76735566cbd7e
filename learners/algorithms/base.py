"""What an algorithm is. The shipped ones and plug-ins keep the same contract."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from learners.env_runner import Step
from learners.environment import Environment, EnvSpec
from learners.exploration import Exploration
from learners.meter import Meter
from learners.rollout import Rollout
from learners.settings import LearnerSettings
from networks.heads import Head, Outputs, RecurrentHead
from networks.local import LocalNetwork
from networks.network import MAIN, Network
from networks.settings import Configurable, Defaults
from networks.shared import SharedNetwork

LoadWeights = Callable[[str], Mapping[str, Tensor]]  # from a run folder or checkpoint

_SHIPPED_MODULES = ("learners", "networks", "abc", "builtins")


class Loss(NamedTuple):
    elementwise: Tensor  # a number for each step
    group: str = MAIN  # the parameters that learn from it; see `Algorithm.groups`


def yielded(losses: Iterable[Tensor | Loss]) -> Iterable[Tensor | Loss]:
    if losses is None or isinstance(losses, Tensor | Loss):  # each of its rows would pass for a loss
        raise TypeError("losses and update should yield their losses, and not return one")
    return losses


class Algorithm(Configurable, ABC):
    """Each learner has an instance. So does evaluation, where `training` is false and only the acting hooks run."""

    Settings = LearnerSettings
    defaults = Defaults(
        optimizer="adam",
        loss_reduction="mean",
        max_gradient_norm=0.5,
        layer_norm=True,
        orthogonal_init=True,
        envs_per_learner=16,
    )
    ignores: ClassVar[Collection[str]] = ()  # keys that it inherits and has no use for
    action_spaces: ClassVar[tuple[Literal["discrete", "multi_discrete", "continuous"], ...]] = ("discrete",)
    groups: ClassVar[Mapping[str, str]] = {}  # as in {"head.actor": "actor"}: parts that a `Loss` of their own trains
    compiled: ClassVar[bool] = True  # false leaves every layer to torch, as second derivatives need

    # Two shorthands, which `shorthands.py` fills in: a shipped algorithm's head and defaults, and some of its keys.
    head: ClassVar[str | None] = None
    keys: ClassVar[Collection[str]] = frozenset()

    # The network. The launcher calls these once.

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        raise NotImplementedError

    @classmethod
    def make_auxiliary(cls, settings: Any, features: int, spec: EnvSpec) -> dict[str, nn.Module]:
        """Any other modules, by name. They are shared, trained and saved like the rest of the network."""
        return {}

    @classmethod
    def make_network(cls, settings: Any, torso: nn.Module, features: int, spec: EnvSpec) -> Network:
        head = cls.make_head(settings, features, spec)
        if not (isinstance(head, Head) and hasattr(head, "policy")):
            raise ValueError("make_head should return an async_rl.Head that has a policy")
        if not isinstance(head, RecurrentHead) and not isinstance(head(torch.zeros(2, features)), Outputs):
            raise ValueError("its head should return async_rl.Outputs(logits, values)")
        lstm = cls.make_lstm(settings, features)
        return Network(
            torso, lstm, head, cls.make_auxiliary(settings, features, spec), cls.groups, cls.compiled, spec.mask_size
        )

    @classmethod
    def make_lstm(cls, settings: Any, features: int) -> nn.LSTMCell | None:
        return None

    @classmethod
    def pretrain(cls, settings: Any, network: Network, environment: Environment, load_weights: LoadWeights) -> None:
        """May set a new run's first weights, from some steps of its own or from another run."""

    # One instance.

    def __init__(
        self, shared: SharedNetwork, settings: Any, exploration: Exploration, meter: Meter, rng: np.random.Generator
    ) -> None:
        self.shared, self.settings, self.exploration, self.meter, self.rng = shared, settings, exploration, meter, rng
        self.num_envs, self.training = len(exploration.handlers), shared.is_trainable
        self.network = LocalNetwork(shared, self.num_envs, rng=rng if self.training else None, device=settings.device)
        if all(each.__module__.partition(".")[0] in _SHIPPED_MODULES for each in type(self).mro()):
            self.network.expect_no_edits()
        self.global_step, self.has_recorded = 0, False  # the steps of all learners, when the rollout began
        self.setup()

    def setup(self) -> None:
        """Makes any state of this instance's own. Modules that are to learn belong in `make_auxiliary`."""

    def state_dict(self) -> dict[str, Any]:
        """What of that state goes into a checkpoint: tensors and plain Python values."""
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        raise NotImplementedError

    # Acting.

    def begin_rollout(self, step: int) -> None:
        self.global_step = step
        self.prepare(step)

    def prepare(self, step: int) -> None:
        """Called before each rollout, with the global counter."""

    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        """An action for each environment, in `rollout.states[t]`. It may `rollout.store` extras."""
        return self.choose(self.network.act(rollout.states[t], t).logits)

    def choose(self, logits: Tensor) -> np.ndarray:
        policy = self.network.head.policy(logits)
        actions = policy.mode() if self.exploration.greedy else policy.sample(self.rng)
        return self.exploration.explore(actions.numpy(), logits if self.network.module.mask_size else None)

    def reset_state(self, environment: int) -> None:
        """Called between one environment's episodes."""
        self.network.reset_state(environment)

    # Learning.

    def record(self, rollout: Rollout, t: int, step: Step) -> None:
        """Called when step t is in the rollout. An override calls this too."""
        self.has_recorded = True
        if step.final_states is not None and any(episode.truncated for episode in step.finished):
            truncated = torch.from_numpy(step.done & ~step.terminal)
            with torch.no_grad():
                rollout.rewards[t] += self.settings.discount * self.bootstrap(step.final_states) * truncated

    def bootstrap(self, states: np.ndarray) -> Tensor:
        """The value of each environment's state, where a rollout ends or an episode is truncated."""
        return self.network(states).values

    @abstractmethod
    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        """Yields any number of losses. After each, the learner pushes its gradient and pulls fresh weights."""
