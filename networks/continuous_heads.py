"""Heads for continuous actions. Each actor and critic has two hidden layers of its own."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from networks.heads import Head, Outputs, output_layer
from networks.policies import Deterministic, Gaussian, SquashedGaussian
from networks.torsos import dense_layer


@dataclass(frozen=True)
class MLPSpec:
    """The sizes of a head's actor and critics."""

    features: int
    actions: int
    units: int
    layer_norm: bool
    actor_units: int | None = None  # if not `units`

    def actor(self, outputs: int) -> nn.Sequential:
        return self._build(self.features, self.actor_units or self.units, outputs, gain=0.01)

    def critic(self, inputs: int) -> nn.Sequential:
        return self._build(inputs, self.units, 1, gain=1)

    def _build(self, inputs: int, units: int, outputs: int, gain: float) -> nn.Sequential:
        hidden = [dense_layer(size, units, self.layer_norm) for size in (inputs, units)]
        return nn.Sequential(*hidden[0], *hidden[1], output_layer(units, outputs, gain))


class GaussianHead(Head):
    """A Gaussian policy whose standard deviations do not depend on the state, and the state's value."""

    policy = Gaussian

    def __init__(self, mlp: MLPSpec) -> None:
        super().__init__()
        self.means = mlp.actor(mlp.actions)
        self.log_deviations = nn.Parameter(torch.full((mlp.actions,), -0.5))  # `log_std`, as checkpoints name it
        self.value = mlp.critic(mlp.features)

    def forward(self, features: Tensor) -> Outputs:
        means = self.means(features)
        means_and_log_stds = torch.cat([means, self.log_deviations.expand_as(means)], dim=-1)
        return Outputs(means_and_log_stds, self.value(features).squeeze(-1))


class ActorCriticHead(Head):
    """An actor, and critics of a state and an action together."""

    def __init__(self, mlp: MLPSpec, actor: nn.Module, critics: int) -> None:
        super().__init__()
        self.action_size = mlp.actions
        self.actor = actor
        self.critics = nn.ModuleList(mlp.critic(mlp.features + mlp.actions) for _ in range(critics))

    def q(self, features: Tensor, actions: Tensor, critics: int | None = None) -> Tensor:
        """[critics, batch], from all the critics or the first few."""
        inputs = torch.cat([features, actions], dim=-1)
        return torch.stack([critic(inputs).squeeze(-1) for critic in list(self.critics)[:critics]])

    def forward(self, features: Tensor) -> Outputs:
        return self.with_values(features, self.actor(features))

    def with_values(self, features: Tensor, logits: Tensor) -> Outputs:
        return Outputs(logits, self.q(features, self.policy(logits).mode()).amin(0))


class DeterministicHead(ActorCriticHead):
    policy = Deterministic

    def __init__(self, mlp: MLPSpec, critics: int) -> None:
        super().__init__(mlp, mlp.actor(mlp.actions), critics)


class SquashedGaussianHead(ActorCriticHead):
    policy = SquashedGaussian

    def __init__(self, mlp: MLPSpec, critics: int, actor: nn.Module | None = None) -> None:
        super().__init__(mlp, mlp.actor(2 * mlp.actions) if actor is None else actor, critics)
        self.log_temperature = nn.Parameter(torch.zeros(()))
