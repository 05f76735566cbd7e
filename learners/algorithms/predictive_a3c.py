"""A3C with a deeper head, whose features also learn to predict themselves.

Rewards are rare, and say little about what is on the screen. The prediction gives the torso a signal at every step. It
is a small form of self-predictive representations (Schwarzer et al. 2021), with no target network or augmentation.
"""

from collections.abc import Iterator
from typing import Annotated, Any

import torch
from torch import Tensor, nn

from learners.algorithms.a3c import A3C
from learners.algorithms.base import Loss
from learners.environment import EnvSpec
from learners.losses import policy_gradient_loss, prediction_loss, value_loss
from learners.rollout import Rollout
from networks.field_types import Count, NonNegative
from networks.heads import Head, ResidualPolicyHead, output_layer
from networks.settings import Needs


class PredictiveA3C(A3C):
    class Settings(A3C.Settings):
        """Predicting features"""

        prediction_steps: Annotated[Count, Needs("prediction_weight")] = 4
        """How many steps ahead the features are predicted. The default is less where a rollout is too short."""
        prediction_weight: NonNegative = 1.5
        """The weight of that loss, in standard deviations of each rollout's advantages. For one-step rollouts, 0."""

        def implied_defaults(self) -> dict[str, Any]:
            ahead = min(self.prediction_steps, self.async_update_step - 1)
            return super().implied_defaults() | ({"prediction_steps": ahead} if ahead else {"prediction_weight": 0})

        def check(self, config: Any) -> None:
            super().check(config)
            if self.prediction_weight and self.prediction_steps >= self.async_update_step:
                raise ValueError(f"prediction_steps: should be less than async_update_step ({self.async_update_step})")

    ignores = ("lstm",)
    action_spaces = ("discrete",)

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        return ResidualPolicyHead(features, spec.num_actions)

    @classmethod
    def make_auxiliary(cls, settings: Any, features: int, spec: EnvSpec) -> dict[str, nn.Module]:
        return {"predictor": output_layer(features + spec.num_actions, features, gain=0.1)}

    def losses(self, rollout: Rollout) -> Iterator[Tensor | Loss]:
        states, head = rollout.states[:-1], self.network.head
        features = head.deepen(self.network.rollout_features(states))
        logits, values = self.network.module.masked(head.read_out(features), torch.from_numpy(states))
        policy, returns = head.policy(logits), self.returns(rollout, values)
        actor_loss = policy_gradient_loss(policy.log_prob(rollout.actions), advantages=returns - values)
        loss = self.combine(actor_loss, value_loss(values, returns), policy.entropy())
        if self.settings.prediction_weight:
            errors = self.prediction_errors(rollout, features, num_actions=logits.shape[-1])
            loss = loss + self.settings.prediction_weight * self._advantage_std * errors
        yield loss

    def prediction_errors(self, rollout: Rollout, features: Tensor, num_actions: int) -> Tensor:
        """For each step. It is zero where the rollout or the episode ends too soon."""
        ahead = self.settings.prediction_steps
        actions = nn.functional.one_hot(rollout.actions[:-ahead], num_actions)
        predictions = self.network.auxiliary["predictor"](torch.cat([features[:-ahead], actions], dim=-1))
        errors = prediction_loss(predictions, features[ahead:])
        self.meter.note(prediction_loss=errors)
        has_ended = rollout.dones[:-1].unfold(0, ahead, 1).any(-1)
        return nn.functional.pad(errors * ~has_ended, (0, 0, 0, ahead))
