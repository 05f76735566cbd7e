"""How a head's preferences, [..., size], become actions: indices, or vectors in which [-1, 1] spans the bounds."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
_LOG_STD_RANGE = (-10, 2)


@dataclass
class Policy(ABC):
    preferences: Tensor

    @abstractmethod
    def best(self) -> Tensor:
        """The action to take without chance."""

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self.best()


class Greedy(Policy):
    """The preferences are Q values."""

    def best(self) -> Tensor:
        return self.preferences.argmax(-1)


class Deterministic(Policy):
    def best(self) -> Tensor:
        return self.preferences.tanh()


class Stochastic(Policy):
    @abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor:
        """log π(a|s)"""

    @abstractmethod
    def entropy(self) -> Tensor:
        """−E log π(a|s)"""


class Categorical(Greedy, Stochastic):
    """The preferences are logits."""

    def sample(self, rng: np.random.Generator) -> Tensor:
        logits = self.preferences.numpy()
        noisy = logits + rng.gumbel(size=logits.shape)  # the Gumbel-max trick
        return torch.from_numpy(np.asarray(noisy.argmax(-1)))

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._log_probs.gather(-1, actions.unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self._log_probs.exp() * self._log_probs).sum(-1)

    @cached_property
    def _log_probs(self) -> Tensor:
        return self.preferences.log_softmax(-1)


class Gaussian(Stochastic):
    """The preferences are the means, and then the logarithms of the deviations. The environment clips a sample."""

    def __init__(self, preferences: Tensor) -> None:
        super().__init__(preferences)
        self._means, log_deviations = preferences.chunk(2, dim=-1)
        self._log_stds = log_deviations.clamp(*_LOG_STD_RANGE)

    def best(self) -> Tensor:
        return self._means

    def sample(self, rng: np.random.Generator) -> Tensor:
        """Reparameterised: a gradient flows through the sample."""
        return self._means + self._log_stds.exp() * normal_like(self._means, rng)

    def log_prob(self, actions: Tensor) -> Tensor:
        standardised = (actions - self._means) / self._log_stds.exp()
        return -(0.5 * standardised.square() + self._log_stds + _HALF_LOG_TAU).sum(-1)

    def entropy(self) -> Tensor:
        return (self._log_stds + _HALF_LOG_TAU + 0.5).sum(-1)


class SquashedGaussian(Policy):
    """The tanh of a Gaussian (Haarnoja et al. 2018, appendix C)."""

    def best(self) -> Tensor:
        return Gaussian(self.preferences).best().tanh()

    def sample(self, rng: np.random.Generator) -> Tensor:
        return Gaussian(self.preferences).sample(rng).tanh()

    def sample_with_log_prob(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        gaussian = Gaussian(self.preferences)
        raw = gaussian.sample(rng)
        log_slopes = 2 * (math.log(2) - raw - softplus(-2 * raw))  # log(1 − tanh²), finite where tanh rounds to 1
        return raw.tanh(), gaussian.log_prob(raw) - log_slopes.sum(-1)


def normal_like(tensor: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(tensor.shape, np.float32))
