"""Action distributions. An action is an index, or a vector in which [-1, 1] spans the bounds."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

_HALF_LOG_TAU = 0.5 * math.log(math.tau)
_LOG_STD_RANGE = (-10, 2)
ILLEGAL = -(2.0**30)  # a masked logit or Q value. It is finite, so that a probability of 0 times its logarithm is 0


class Policy(ABC):
    """Made from a head's `Outputs.logits`, [..., size]."""

    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    @abstractmethod
    def mode(self) -> Tensor:
        """The greedy action."""

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self.mode()


class Greedy(Policy):
    """Takes the action with the highest Q value."""

    def mode(self) -> Tensor:
        return self.logits.argmax(-1)


class Deterministic(Policy):
    def mode(self) -> Tensor:
        return self.logits.tanh()


class Stochastic(Policy):
    @abstractmethod
    def log_prob(self, actions: Tensor) -> Tensor:
        """log π(a|s)"""

    @abstractmethod
    def entropy(self) -> Tensor:
        """−E log π(a|s)"""


class Categorical(Stochastic):
    def mode(self) -> Tensor:
        return self.logits.argmax(-1)

    def sample(self, rng: np.random.Generator) -> Tensor:
        logits = self.logits.numpy(force=True)
        noisy = logits + rng.gumbel(size=logits.shape)  # the Gumbel-max trick
        return torch.from_numpy(np.asarray(noisy.argmax(-1)))

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._log_probs.gather(-1, actions.unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        return -(self._log_probs.exp() * self._log_probs).sum(-1)

    @cached_property
    def _log_probs(self) -> Tensor:
        with torch.set_grad_enabled(True):  # the first use may be under `no_grad`, and a later one in a loss
            return self.logits.log_softmax(-1)


class MultiCategorical(Stochastic):
    """Several independent choices, whose logits lie side by side. An action has an index for each."""

    def __init__(self, logits: Tensor, sizes: tuple[int, ...]) -> None:
        super().__init__(logits)
        self._choices = [Categorical(each) for each in logits.split(sizes, dim=-1)]

    def mode(self) -> Tensor:
        return torch.stack([each.mode() for each in self._choices], dim=-1)

    def sample(self, rng: np.random.Generator) -> Tensor:
        return torch.stack([each.sample(rng) for each in self._choices], dim=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return torch.stack([each.log_prob(actions[..., index]) for index, each in enumerate(self._choices)]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([each.entropy() for each in self._choices]).sum(0)


class Gaussian(Stochastic):
    """Made from the means and then the log standard deviations. The environment clips a sample."""

    def __init__(self, logits: Tensor) -> None:
        super().__init__(logits)
        self._means, log_stds = logits.chunk(2, dim=-1)
        self._log_stds = log_stds.clamp(*_LOG_STD_RANGE)

    def mode(self) -> Tensor:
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

    def mode(self) -> Tensor:
        return Gaussian(self.logits).mode().tanh()

    def sample(self, rng: np.random.Generator) -> Tensor:
        return Gaussian(self.logits).sample(rng).tanh()

    def sample_with_log_prob(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        gaussian = Gaussian(self.logits)
        raw = gaussian.sample(rng)
        log_slopes = 2 * (math.log(2) - raw - softplus(-2 * raw))  # log(1 − tanh²), finite where tanh rounds to 1
        return raw.tanh(), gaussian.log_prob(raw) - log_slopes.sum(-1)


def normal_like(tensor: Tensor, rng: np.random.Generator) -> Tensor:
    return torch.from_numpy(rng.standard_normal(tensor.shape, np.float32))
