"""Heads turn a torso's features into a policy and a value. These are for discrete actions."""

from functools import partial
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from networks.policies import Categorical, Greedy, MultiCategorical, Policy


class Outputs(NamedTuple):
    logits: Tensor  # [..., size]: what the policy is made from: logits, Q values, or a Gaussian's parameters
    values: Tensor  # [...]: the critic's value, or the best action's Q value

    @property
    def q_values(self) -> Tensor:
        """Another name for `logits`."""
        return self.logits

    @property
    def preferences(self) -> Tensor:
        """Another name for `logits`."""
        return self.logits


class Head(nn.Module):
    """Its `forward` maps features to Outputs, and `policy(logits)` says what to do."""

    policy: ClassVar[type[Policy]]


class RecurrentHead(Head):
    """Keeps a state for each environment, [batch, state_size], which is zero when an episode starts."""

    state_size: int

    def step(self, features: Tensor, state: Tensor) -> tuple[Outputs, Tensor]:
        """In place of `forward`."""
        raise NotImplementedError

    def after_actions(self, state: Tensor, actions: Tensor) -> Tensor:
        raise NotImplementedError


def output_layer(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class LinearHead(Head):
    """Combines a linear output for each action, and perhaps one for the state. Those layers may run compiled."""

    actions: nn.Linear
    value: nn.Linear | None

    def combine(self, per_action: Tensor, value: Tensor | None = None) -> Outputs:
        """From [..., actions] and [...]."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Outputs:
        return self.combine(self.actions(features), None if self.value is None else self.value(features).squeeze(-1))


class PolicyHead(LinearHead):
    """A logit for each action, and the state's value."""

    policy = Categorical

    def __init__(self, features: int, num_actions: int) -> None:
        super().__init__()
        self.actions = output_layer(features, num_actions, gain=0.01)  # so that the first policy is nearly uniform
        self.value = output_layer(features, 1, gain=0.1)  # or the first policy gradients would follow its noise

    def combine(self, per_action: Tensor, value: Tensor | None = None) -> Outputs:
        assert value is not None
        return Outputs(per_action, value)


class MultiPolicyHead(PolicyHead):
    def __init__(self, features: int, sizes: tuple[int, ...]) -> None:
        super().__init__(features, sum(sizes))
        self.policy = partial(MultiCategorical, sizes=sizes)  # type: ignore[misc, assignment]


class QHead(LinearHead):
    """Q values; if `dueling`, as a value plus centred advantages (Wang et al. 2016)."""

    policy = Greedy

    def __init__(self, features: int, num_actions: int, dueling: bool) -> None:
        super().__init__()
        self.actions = output_layer(features, num_actions, gain=0.01)
        self.value = output_layer(features, 1, gain=1) if dueling else None

    def combine(self, per_action: Tensor, value: Tensor | None = None) -> Outputs:
        q = per_action if value is None else value.unsqueeze(-1) + per_action - per_action.mean(-1, keepdim=True)
        return Outputs(q, q.amax(-1))


class DistributionalHead(Head):
    """`size` numbers for each action, which describe the distribution of its return. Write `q_values`."""

    policy = Greedy

    def __init__(self, features: int, num_actions: int, size: int, dueling: bool) -> None:
        super().__init__()
        self.size = size
        self.actions = output_layer(features, num_actions * size, gain=0.01)
        self.value = output_layer(features, size, gain=0.01) if dueling else None

    def distributions(self, features: Tensor) -> Tensor:
        """[..., actions, size]"""
        outputs: Tensor = self.actions(features).unflatten(-1, (-1, self.size))
        if self.value is not None:
            outputs = self.value(features).unsqueeze(-2) + outputs - outputs.mean(-2, keepdim=True)
        return outputs

    def q_values(self, distributions: Tensor) -> Tensor:
        """The means, from [..., size]."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Outputs:
        q = self.q_values(self.distributions(features))
        return Outputs(q, q.amax(-1))


class CategoricalHead(DistributionalHead):
    """Each distribution is the logits of the returns in `support`."""

    support: Tensor

    def __init__(self, features: int, num_actions: int, support: Tensor, dueling: bool) -> None:
        super().__init__(features, num_actions, len(support), dueling)
        self.register_buffer("support", support, persistent=False)

    def q_values(self, distributions: Tensor) -> Tensor:
        return distributions.softmax(-1) @ self.support

    def extra_repr(self) -> str:
        """A warm start compares heads by their text, and the weights mean other values on another support."""
        return f"support from {self.support[0]:g} to {self.support[-1]:g}"
