"""An agent's network, as an ordinary torch module."""

import torch
from torch import Tensor, nn

from networks.heads import Head, LinearHead, Outputs

MAIN, FROZEN = "main", "frozen"
_SEPARATE = {"head.actor.": "actor", "head.log_temperature": "temperature"}


class Network(nn.Module):
    """A torso, an optional LSTM and a head.

    `memory` is the LSTM's hidden state and cell side by side, [batch, state_size]. It is zero at the start of
    an episode, and has no columns without an LSTM.
    """

    def __init__(self, torso: nn.Module, lstm: nn.LSTMCell | None, head: Head) -> None:
        super().__init__()
        self.torso, self.lstm, self.head = torso, lstm, head
        self.state_size = 2 * lstm.hidden_size if lstm else 0

    def groups(self) -> dict[str, dict[str, nn.Parameter]]:
        """The parameters by name, in groups that each learn from a loss of their own. Most networks have only MAIN."""
        groups: dict[str, dict[str, nn.Parameter]] = {MAIN: {}}
        for name, parameter in self.named_parameters():
            group = next((group for start, group in _SEPARATE.items() if name.startswith(start)), MAIN)
            groups.setdefault(group if parameter.requires_grad else FROZEN, {})[name] = parameter
        return groups

    def linear_head(self) -> LinearHead | None:
        """The head, if it does no more than a `LinearHead` says, and does it to the torso's own features."""
        head = self.head
        if self.lstm is not None or not isinstance(head, LinearHead) or type(head).forward is not LinearHead.forward:
            return None
        layers = (layer for layer in (head.actions, head.value) if layer is not None)
        return head if all(type(layer) is nn.Linear and layer.bias is not None for layer in layers) else None

    def forward(self, states: Tensor, memory: Tensor | None = None) -> tuple[Outputs, Tensor]:
        features = self.torso(states)
        return self.step(features, features.new_zeros(features.shape[0], self.state_size) if memory is None else memory)

    def step(self, features: Tensor, memory: Tensor) -> tuple[Outputs, Tensor]:
        """The outputs for one step's features, and the memory after it."""
        if self.lstm is not None:
            features, cell = self.lstm(features, memory.chunk(2, dim=1))
            memory = torch.cat([features, cell], dim=1)
        return self.head(features), memory

    def unroll(self, features: Tensor, memory: Tensor, done: Tensor) -> Outputs:
        """The outputs for features [time, batch, size]; memory is wiped after each step that is `done`."""
        if self.lstm is None:
            return self.step(features, memory)[0]
        steps = []
        for step_features, over in zip(features, done, strict=True):
            outputs, memory = self.step(step_features, memory)
            memory = memory * ~over[:, None]
            steps.append(outputs)
        return Outputs(*map(torch.stack, zip(*steps, strict=True)))
