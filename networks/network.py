"""An agent's network, as an ordinary torch module."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from networks.heads import Head, LinearHead, Outputs, RecurrentHead
from networks.policies import ILLEGAL, Greedy

MAIN, FROZEN = "main", "frozen"


class Network(nn.Module):
    """A torso, an optional LSTM and a head; and any `auxiliary` modules that an algorithm needs for learning.

    The recurrent state, [batch, state_size], is the LSTM's hidden state and cell side by side, or a recurrent head's.
    It is zero at the start of an episode, and has no columns in a feed-forward network.

    `groups` maps a module's or parameter's name to a group that learns from a loss of its own. With a `mask_size`,
    each frame ends in a mask of the legal actions, which the outputs keep to.
    """

    def __init__(
        self,
        torso: nn.Module,
        lstm: nn.LSTMCell | None,
        head: Head,
        auxiliary: Mapping[str, nn.Module] | None = None,
        groups: Mapping[str, str] | None = None,
        may_compile: bool = True,
        mask_size: int = 0,
    ) -> None:
        super().__init__()
        self.torso, self.lstm, self.head, self.auxiliary = torso, lstm, head, nn.ModuleDict(auxiliary)
        self._groups, self.may_compile, self.mask_size = dict(groups or {}), may_compile, mask_size
        self.state_size = 2 * lstm.hidden_size if lstm else head.state_size if isinstance(head, RecurrentHead) else 0
        for owner in self._groups:
            if not any(_belongs(name, owner) for name, _ in self.named_parameters()):
                raise ValueError(f"its groups name {owner}, which is no module or parameter of the network")

    def groups(self) -> dict[str, dict[str, nn.Parameter]]:
        """The parameters by group and name. Most networks have only MAIN."""
        groups: dict[str, dict[str, nn.Parameter]] = {MAIN: {}}
        for name, parameter in self.named_parameters():
            group = next((group for owner, group in self._groups.items() if _belongs(name, owner)), MAIN)
            groups.setdefault(group if parameter.requires_grad else FROZEN, {})[name] = parameter
        return groups

    def linear_head(self) -> LinearHead | None:
        """The head, if it does no more than a `LinearHead` says, and does it to the torso's own features."""
        head = self.head
        if self.lstm is not None or not isinstance(head, LinearHead) or type(head).forward is not LinearHead.forward:
            return None
        layers = (layer for layer in (head.actions, head.value) if layer is not None)
        return head if all(type(layer) is nn.Linear and layer.bias is not None for layer in layers) else None

    def forward(self, states: Tensor, recurrent_state: Tensor | None = None) -> tuple[Outputs, Tensor]:
        features = self.torso(states)
        if recurrent_state is None:
            recurrent_state = features.new_zeros(features.shape[0], self.state_size)
        outputs, recurrent_state = self.step(features, recurrent_state)
        return self.masked(outputs, states), recurrent_state

    def masked(self, outputs: Outputs, states: Tensor) -> Outputs:
        if not self.mask_size:
            return outputs
        logits = self.masked_logits(outputs.logits, states)
        return Outputs(logits, logits.amax(-1) if self.head.policy is Greedy else outputs.values)

    def masked_logits(self, logits: Tensor, states: Tensor) -> Tensor:
        return logits.masked_fill(states[..., -1, -self.mask_size :] == 0, ILLEGAL) if self.mask_size else logits

    def step(self, features: Tensor, recurrent_state: Tensor) -> tuple[Outputs, Tensor]:
        """The outputs for one step's features, and the recurrent state after it."""
        if self.lstm is not None:
            features, cell = self.lstm(features, recurrent_state.chunk(2, dim=1))
            recurrent_state = torch.cat([features, cell], dim=1)
        elif isinstance(self.head, RecurrentHead):
            return self.head.step(features, recurrent_state)
        return self.head(features), recurrent_state

    def after_actions(self, recurrent_state: Tensor, actions: Tensor) -> Tensor:
        head = self.head
        return head.after_actions(recurrent_state, actions) if isinstance(head, RecurrentHead) else recurrent_state

    def unroll(self, features: Tensor, recurrent_state: Tensor, dones: Tensor) -> Outputs:
        """The outputs for features [time, batch, size]. The LSTM's state is reset after each step in `dones`."""
        if isinstance(self.head, RecurrentHead):
            raise ValueError("a recurrent head needs the actions too, and cannot be unrolled")
        if self.lstm is None:
            return self.step(features, recurrent_state)[0]
        steps = []
        for step_features, done in zip(features, dones, strict=True):
            outputs, recurrent_state = self.step(step_features, recurrent_state)
            recurrent_state = recurrent_state * ~done[:, None]
            steps.append(outputs)
        return Outputs(*map(torch.stack, zip(*steps, strict=True)))


def _belongs(name: str, owner: str) -> bool:
    return f"{name}.".startswith(f"{owner}.")
