"""SAC over options: a small actor for each regime of the dynamics, and shared critics.

A switching model says which option is active, from the states and actions so far (Abdulsamad and Peters 2020).
"""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor, nn

from learners.algorithms.base import LoadWeights
from learners.algorithms.sac import SAC
from learners.algorithms.switching_model import Steps, SwitchingModel
from learners.env_runner import EnvRunner, Step
from learners.environment import Environment, EnvSpec
from learners.rollout import Rollout
from networks.continuous_heads import MLPSpec, SquashedGaussianHead
from networks.field_types import Count, at_most
from networks.heads import Head, Outputs, RecurrentHead
from networks.network import Network
from networks.policies import SquashedGaussian
from networks.settings import Defaults, Fixed, Unless


class OptionActors(nn.ModuleList):
    def forward(self, features: Tensor, options: Tensor) -> Tensor:
        every = torch.stack([actor(features) for actor in self], dim=1)
        return every.gather(1, options[:, None, None].expand(-1, 1, every.shape[2])).squeeze(1)


class OptionHead(SquashedGaussianHead, RecurrentHead):
    """Its recurrent state has the log belief in each option, the last state, the last action, and 1 once begun."""

    def __init__(self, mlp: MLPSpec, critics: int, options: int) -> None:
        super().__init__(mlp, critics, OptionActors(mlp.actor(2 * mlp.actions) for _ in range(options)))
        self.switching_model = SwitchingModel(options, mlp.features, mlp.actions)
        self._parts = [options, mlp.features, mlp.actions, 1]
        self.state_size = sum(self._parts)

    def step(self, features: Tensor, state: Tensor) -> tuple[Outputs, Tensor]:
        state = self.observe(features, state)
        return self.with_values(features, self.actor(features, self.option(state))), state

    def observe(self, features: Tensor, state: Tensor) -> Tensor:
        log_belief, last_features, last_actions, has_begun = state.split(self._parts, dim=1)
        log_belief = self.switching_model.filter(log_belief, last_features, last_actions, features)
        log_belief = torch.where(has_begun > 0, log_belief, self.switching_model.first_belief(features))
        return torch.cat([log_belief, features, last_actions, torch.ones_like(has_begun)], dim=1)

    def after_actions(self, state: Tensor, actions: Tensor) -> Tensor:
        log_belief, features, _, has_begun = state.split(self._parts, dim=1)
        return torch.cat([log_belief, features, actions, has_begun], dim=1)

    def option(self, state: Tensor) -> Tensor:
        return state[:, : self._parts[0]].argmax(1)


class OptionSAC(SAC):
    class Settings(SAC.Settings):
        """SAC over options"""

        options: Annotated[Count, Fixed, at_most(100)] = 5
        """Regimes in the switching model. Each has an actor."""
        switching_steps: Annotated[Count, Fixed, Unless("switching_model"), at_most(100_000)] = 1000
        """Random steps that the switching model is fitted to. They precede the learners', and are not counted."""
        switching_model: Annotated[str | None, Fixed] = None
        """A run or checkpoint to take the switching model from, in place of fitting one."""

        def check(self, config: Any) -> None:
            super().check(config)
            if self.switching_model and config.warm_start:
                raise ValueError("switching_model: warm_start brings the model that its actors were trained with")
            if config.network != "flat" or config.normalise_observations:
                raise ValueError("network: option_sac models vectors as they are; it needs flat, and no normalising")

    defaults = Defaults(actor_units=14)

    @classmethod
    def make_head(cls, settings: Any, features: int, spec: EnvSpec) -> Head:
        return OptionHead(cls.mlp_spec(settings, features, spec), 1 + settings.twin_critics, settings.options)

    @classmethod
    def pretrain(cls, settings: Any, network: Network, environment: Environment, load_weights: LoadWeights) -> None:
        assert isinstance(network.head, OptionHead)
        model, prefix = network.head.switching_model, "head.switching_model."
        if settings.switching_model is None:
            rng = np.random.default_rng(settings.seed)
            model.fit(random_steps(environment, settings.phi_length, settings.switching_steps, rng), rng)
            return
        weights = load_weights(settings.switching_model)
        theirs = {name.removeprefix(prefix): each for name, each in weights.items() if name.startswith(prefix)}
        if "dynamics" not in theirs or theirs["dynamics"].shape != model.dynamics.shape:
            raise ValueError(
                f"switching_model: {settings.switching_model} has none for {settings.options} options"
                " and this environment's sizes"
            )
        model.load_state_dict(theirs)

    @torch.no_grad()
    def act(self, rollout: Rollout, t: int) -> np.ndarray:
        network, features = self.network, self.network.features(rollout.states[t])
        state = network.head.observe(features, network.recurrent_state)
        options = network.head.option(state)
        actions = self.random_actions() if self.is_warming_up else self.choose(network.head.actor(features, options))
        network.recurrent_state = network.head.after_actions(state, torch.from_numpy(actions))
        rollout.store(t, option=options)
        return actions

    @torch.no_grad()
    def record(self, rollout: Rollout, t: int, step: Step) -> None:
        reached = self.network.features(rollout.states[t + 1] if step.final_states is None else step.final_states)
        head = self.network.head
        rollout.store(t, next_option=head.option(head.observe(reached, self.network.recurrent_state)))
        shares = np.bincount(rollout.extras["option"][t], minlength=self.settings.options) / self.num_envs
        self.meter.note(**{f"option_{option}_share": float(share) for option, share in enumerate(shares)})
        super().record(rollout, t, step)

    def policy(self, features: Tensor, extras: Mapping[str, Tensor]) -> SquashedGaussian:
        return SquashedGaussian(self.network.head.actor(features, extras["option"]))


def random_steps(environment: Environment, phi_length: int, count: int, rng: np.random.Generator) -> Steps:
    """From one environment."""
    runner, rows, is_first = EnvRunner(environment, phi_length), [], True
    for _ in range(count):
        actions = environment.random_actions(rng)
        rows.append((runner.frame_buffer.get_buffer()[0].ravel(), actions[0], is_first))
        is_first = bool(runner.step(actions).done[0])
    return Steps(*(torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True)))
