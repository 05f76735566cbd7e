"""A network of your own.

python run.py examples/catch.yaml network=examples/networks.py:Shallow
"""

import math

from torch import Tensor, nn


class Shallow(nn.Module):
    """Turns states, [batch, *shape], into features, [batch, 64]. The algorithm's head is put on top."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.layer = nn.Linear(math.prod(shape), 64)

    def forward(self, states: Tensor) -> Tensor:
        features: Tensor = self.layer(states.flatten(1).float()).tanh()
        return features
