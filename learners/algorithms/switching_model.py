"""A recurrent autoregressive hidden Markov model of the dynamics (Abdulsamad and Peters 2020, arXiv:2005.01432).

A hidden regime z picks linear-Gaussian dynamics, x' ~ N(A_z x + B_z u + c_z, Σ_z). The next regime is a softmax of the
last regime, state and action. The model is fitted by expectation-maximisation, and is then frozen.
"""

from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

_RESTARTS, _FIRST_ITERATIONS, _MORE_ITERATIONS = 8, 8, 25  # EM finds local optima, so only the best start goes on
_RIDGE, _VARIANCE_FLOOR, _WEIGHT_DECAY = 1e-3, 1e-4, 0.05  # all in standardised units


class Steps(NamedTuple):
    """Consecutive states, and the action taken in each. Where `is_first`, an episode begins."""

    states: Tensor
    actions: Tensor
    is_first: Tensor


class SwitchingModel(nn.Module):
    """Its numbers are parameters without a gradient, so they are shared and saved as weights are."""

    def __init__(self, regimes: int, state_size: int, action_size: int) -> None:
        super().__init__()
        inputs = state_size + action_size + 1

        def frozen(values: Tensor) -> nn.Parameter:
            return nn.Parameter(values, requires_grad=False)

        self.regimes = regimes
        self.state_mean, self.state_std = frozen(torch.zeros(state_size)), frozen(torch.ones(state_size))
        self.delta_std = frozen(torch.ones(state_size))
        self.dynamics = frozen(torch.zeros(regimes, inputs, state_size))  # [A − I, B, c], transposed
        self.whitening = frozen(torch.eye(state_size).repeat(regimes, 1, 1))  # the Cholesky factor of Σ⁻¹
        self.transition_from_regime = frozen(3 * torch.eye(regimes))  # at first, regimes last a while
        self.transition_from_inputs = frozen(torch.zeros(inputs, regimes))
        self.first_regime = frozen(torch.zeros(inputs, regimes))  # from an episode's first state

    def filter(self, log_belief: Tensor, last_states: Tensor, last_actions: Tensor, states: Tensor) -> Tensor:
        """log p(z | all so far), from the same a step ago."""
        inputs = self._inputs(last_states, last_actions)
        log_prior = (log_belief[..., None] + self._log_transitions(inputs)).logsumexp(-2)
        return (log_prior + self._log_likelihoods(inputs, states - last_states)).log_softmax(-1)

    def first_belief(self, states: Tensor) -> Tensor:
        no_actions = states.new_zeros(states.shape[0], self.dynamics.shape[1] - states.shape[1] - 1)
        return (self._inputs(states, no_actions) @ self.first_regime).log_softmax(-1)

    def fit(self, steps: Steps, rng: np.random.Generator) -> None:
        follows = ~steps.is_first[1:]
        if follows.sum() < 2 * self.regimes:
            raise ValueError("the switching model needs more steps to fit, in episodes of more than one step")
        deltas = steps.states.diff(dim=0)[follows]
        self.state_mean.copy_(steps.states.mean(0))
        for std, values in ((self.state_std, steps.states), (self.delta_std, deltas)):
            std.copy_(torch.where(values.std(0) > 0, values.std(0), 1))
        candidates = [deepcopy(self).double() for _ in range(_RESTARTS)]
        steps = Steps(steps.states.double(), steps.actions.double(), steps.is_first)
        for each in candidates:
            each._fit_dynamics(steps, self._random_windows(len(steps.states), rng))
        best = max(candidates, key=lambda each: each._run_em(steps, _FIRST_ITERATIONS))
        best._run_em(steps, _MORE_ITERATIONS)
        self.load_state_dict(best.state_dict())

    def _inputs(self, states: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([(states - self.state_mean) / self.state_std, actions, torch.ones_like(states[:, :1])], dim=1)

    def _log_transitions(self, inputs: Tensor) -> Tensor:
        """[batch, from, to]"""
        return (self.transition_from_regime + (inputs @ self.transition_from_inputs)[:, None]).log_softmax(-1)

    def _log_likelihoods(self, inputs: Tensor, deltas: Tensor) -> Tensor:
        """[batch, regimes], up to a constant."""
        whitened = (deltas / self.delta_std - inputs @ self.dynamics) @ self.whitening
        return self.whitening.diagonal(dim1=1, dim2=2).log().sum(-1) - 0.5 * whitened.square().sum(-1).T

    def _random_windows(self, count: int, rng: np.random.Generator) -> Tensor:
        """Responsibilities that give each regime one short stretch of the steps."""
        length, weights = 2 * self.dynamics.shape[1], torch.full((count, self.regimes), 1e-2 / count).double()
        for regime, start in enumerate(rng.integers(max(1, count - length), size=self.regimes)):
            weights[start : start + length, regime] = 1
        return weights

    def _run_em(self, steps: Steps, iterations: int) -> float:
        """Returns the last log likelihood."""
        inputs = self._inputs(steps.states[:-1], steps.actions[:-1])
        for _ in range(iterations):
            log_likelihoods = self._log_likelihoods(inputs, steps.states.diff(dim=0))
            log_likelihoods = torch.cat([log_likelihoods[:1], log_likelihoods]) * ~steps.is_first[:, None]
            transitions = torch.cat([self._log_transitions(inputs[:1]), self._log_transitions(inputs)])
            transitions[steps.is_first] = self.first_belief(steps.states[steps.is_first])[:, None]
            posterior, pair_posterior, evidence = _forward_backward(transitions.exp().numpy(), log_likelihoods.numpy())
            self._fit_dynamics(steps, posterior)
            self._fit_transitions(steps, posterior, pair_posterior)
        return evidence

    def _fit_dynamics(self, steps: Steps, posterior: Tensor) -> None:
        """Weighted least squares for each regime."""
        inputs = self._inputs(steps.states[:-1], steps.actions[:-1])
        deltas, weights = steps.states.diff(dim=0) / self.delta_std, (posterior * ~steps.is_first[:, None])[1:].T
        weighted = inputs.T * weights[:, None]
        self.dynamics.copy_(
            torch.linalg.solve(weighted @ inputs + _RIDGE * torch.eye(len(inputs.T)), weighted @ deltas)
        )
        errors, identity = deltas - inputs @ self.dynamics, torch.eye(deltas.shape[1])
        # A regime with few steps would fit them exactly; a prior, worth one step, keeps its variance up.
        scatter = (errors.mT * weights[:, None]) @ errors + 100 * _VARIANCE_FLOOR * identity
        covariance = scatter / (weights.sum(1)[:, None, None] + 1) + _VARIANCE_FLOOR * identity
        self.whitening.copy_(torch.linalg.cholesky(torch.linalg.inv(covariance)))

    @torch.enable_grad()
    def _fit_transitions(self, steps: Steps, posterior: Tensor, pair_posterior: Tensor) -> None:
        """Logistic regression. Episodes begin too seldom to fit the first regime on, so every state serves for that."""
        follows = ~steps.is_first[1:]
        inputs, pair_posterior = (
            self._inputs(steps.states[:-1], steps.actions[:-1])[follows],
            pair_posterior[1:][follows],
        )
        parameters = [self.transition_from_regime, self.transition_from_inputs, self.first_regime]
        optimizer = torch.optim.LBFGS(
            [each.requires_grad_() for each in parameters], max_iter=5, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            fit = (pair_posterior * self._log_transitions(inputs)).sum() + (
                posterior * self.first_belief(steps.states)
            ).sum()
            total = (_WEIGHT_DECAY * sum(each.square().sum() for each in parameters) - fit) / len(inputs)
            total.backward()
            return total

        optimizer.step(loss)
        self.requires_grad_(False)


def _forward_backward(transitions: np.ndarray, log_likelihoods: np.ndarray) -> tuple[Tensor, Tensor, float]:
    """p(z_t), p(z_t−1, z_t) and the log evidence, given all steps. `transitions[t]` leads into step t."""
    peaks = log_likelihoods.max(1, keepdims=True)
    joint = transitions * np.exp(log_likelihoods - peaks)[:, None] + 1e-100
    forward, backward = np.ones((2, len(joint) + 1, joint.shape[1])) / joint.shape[1]
    totals = np.empty(len(joint))
    for t, each in enumerate(joint):
        forward[t + 1] = forward[t] @ each
        totals[t] = forward[t + 1].sum()
        forward[t + 1] /= totals[t]
    for t in reversed(range(len(joint))):
        backward[t] = joint[t] @ backward[t + 1] / totals[t]
    pair_posterior = forward[:-1, :, None] * joint * backward[1:, None]
    pair_posterior /= pair_posterior.sum((1, 2), keepdims=True)
    return (
        torch.from_numpy(pair_posterior.sum(1)),
        torch.from_numpy(pair_posterior),
        float(np.log(totals).sum() + peaks.sum()),
    )
