"""Dense layers with learned, factorised Gaussian noise on their weights (Fortunato et al. 2018)."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from networks.policies import normal_like

_SIGMA_ZERO = 0.5  # over the root of the number of inputs


class NoisyLinear(nn.Module):
    """Each row of a batch gets noise of its own from `rng`. Without one, as in evaluation, there is no noise."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        sigma = _SIGMA_ZERO / plain.in_features**0.5
        self.weight, self.bias = plain.weight, plain.bias
        self.weight_deviation = nn.Parameter(torch.full_like(plain.weight, sigma))
        self.bias_deviation = nn.Parameter(torch.full((plain.out_features,), sigma))
        self.rng: np.random.Generator | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = linear(inputs, self.weight, self.bias)
        if self.rng is None:
            return outputs
        # A weight's noise is a factor for its input times a factor for its output, so no noisy weights are formed.
        spread = linear(inputs * _factors(inputs, self.rng), self.weight_deviation, self.bias_deviation)
        return outputs + spread * _factors(outputs, self.rng)


def _factors(like: Tensor, rng: np.random.Generator) -> Tensor:
    noise = normal_like(like, rng).to(like.device)
    return noise.abs().sqrt().copysign(noise)


def make_noisy(*modules: nn.Module) -> None:
    for module in modules:
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, NoisyLinear(child))
            else:
                make_noisy(child)


def turn_noise_on(module: nn.Module, rng: np.random.Generator) -> None:
    for layer in module.modules():
        if isinstance(layer, NoisyLinear):
            layer.rng = rng
