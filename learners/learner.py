"""The loop of one actor-learner. Every algorithm runs in it, on every back end."""

from collections.abc import MutableMapping
from typing import Any

import numpy as np
from torch import Tensor

from learners.algorithms.base import Algorithm, Loss, yielded
from learners.algorithms.diagnostics import Diagnostics
from learners.algorithms.keywords import algorithm_and_settings
from learners.algorithms.saved_state import load_state, saved_state
from learners.env_runner import EnvRunner, Step
from learners.environment import Environment
from learners.exploration import Exploration, draw_final_epsilons
from learners.meter import Meter, timed
from learners.rewards import RewardTransform
from learners.rollout import Rollout
from networks.network import MAIN
from networks.shared import SharedNetwork

SECONDS_BETWEEN_REPORTS = 1.0


class Learner:
    """Steps its own environments, and pushes gradients into the shared network until `global_dict["done"]`.

    `global_dict` has `counter`, the steps of all learners; `done`; and `add_reward(score, **details)`, which is
    called for each finished episode. It may have `add_report`, for the learner's measurements, and `add_warning`.

    `index` tells the learners of one network apart, and `state` continues from an earlier `state_dict()`.
    The other keywords are config keys; see the algorithm's `Settings`.
    """

    def __init__(
        self,
        environment: Environment,
        network: SharedNetwork,
        global_dict: MutableMapping[str, Any],
        *,
        algorithm: str | type[Algorithm] | None = None,
        index: int = 0,
        state: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        algorithm_class, self.settings = algorithm_and_settings(algorithm, settings, network.built_with)
        self.network, self.global_dict, self.index = network, global_dict, index
        self.steps: int = state["steps"] if state else 0
        rng = np.random.default_rng([self.settings.seed, index, self.steps])
        final_epsilons = state["floors"] if state else []  # as checkpoints name them
        if len(final_epsilons) != environment.num_envs:
            final_epsilons = draw_final_epsilons(self.settings, environment.num_envs, rng, first_learner=index == 0)
        self.exploration = Exploration(self.settings, final_epsilons, len(environment.action_names), rng)
        self.runner = EnvRunner(environment, self.settings.phi_length)
        self.rollout = Rollout(self.settings.async_update_step, self.runner.frame_buffer, environment.spec)
        self._transform_rewards = RewardTransform(self.settings, state)
        self.meter = Meter()
        self.algorithm = algorithm_class(network, self.settings, self.exploration, self.meter, rng)
        load_state(self.algorithm, state)
        self._diagnostics = Diagnostics(self.algorithm, global_dict.get("add_warning"))
        self._pushes_at_pull = 0

    def run(self) -> None:
        self._pull()
        self._report()
        while not self.global_dict["done"]:
            self._collect_rollout()
            self._learn()
            if self.meter.seconds_unread > SECONDS_BETWEEN_REPORTS:
                self._report()
        self._report()

    def state_dict(self) -> dict[str, Any]:
        """What is this learner's own, for a checkpoint."""
        own = {"steps": self.steps, "floors": self.exploration.final_epsilons}
        return own | self._transform_rewards.state_dict() | saved_state(self.algorithm)

    @timed("preprocessing")
    def _collect_rollout(self) -> None:
        rollout, frame_buffer = self.rollout, self.runner.frame_buffer
        self._anneal()
        self._prepare()
        frame_buffer.get_buffer(out=rollout.states[0])
        for t in range(rollout.length):
            actions = self._act(t)
            step = self._step(actions)
            discounts = self.settings.discount * ~(step.terminal | step.done)
            rollout.record(t, actions, self._transform_rewards(step.rewards), discounts, step.done)
            frame_buffer.get_buffer(out=rollout.states[t + 1])
            self.algorithm.record(rollout, t, step)
            for episode in step.finished:
                self.algorithm.reset_state(episode.environment)
                details = self.exploration.details(episode.environment)
                self.global_dict["add_reward"](episode.score, length=episode.length, **details, **episode.info)
        self.network.observe(rollout.states[:-1])

    @timed("learning")
    def _learn(self) -> None:
        loss = None
        for loss in yielded(self.algorithm.losses(self.rollout)):
            elementwise, group = loss if isinstance(loss, Loss) else Loss(loss)
            total = elementwise.sum() if self.settings.loss_reduction == "sum" else elementwise.mean()
            self._diagnostics.inspect(total, group)
            self._push(self.algorithm.network.gradient(total, group), group, total)
            self._pull()
        if loss is None:  # other learners may have pushed all the same
            self._pull()

    @timed("inference")
    def _prepare(self) -> None:
        self.algorithm.begin_rollout(self.global_dict["counter"])

    @timed("inference")
    def _act(self, t: int) -> np.ndarray:
        return self.algorithm.act(self.rollout, t)

    @timed("emulation")
    def _step(self, actions: np.ndarray) -> Step:
        step = self.runner.step(actions)
        self.steps += len(actions)
        self.global_dict["counter"] += len(actions)
        return step

    @timed("push")
    def _push(self, gradient: np.ndarray, group: str, loss: Tensor) -> None:
        learning_rate = self.settings.learning_rate_at(self.global_dict["counter"])
        lag = self.network.pushes.total() - self._pushes_at_pull
        norm = self.network.push(self.index, gradient, learning_rate, self.settings.max_gradient_norm, group)
        if group == MAIN:
            self.meter.note(loss=loss.item(), gradient_norm=norm, learning_rate=learning_rate, policy_lag=float(lag))
        else:
            self.meter.note(**{f"{group}_loss": loss.item()})

    @timed("push")
    def _pull(self) -> None:
        self._pushes_at_pull = self.network.pushes.total()
        self.algorithm.network.pull()

    def _anneal(self) -> None:
        if self.settings.random_policy:
            by_all = self.settings.global_epsilon_annealing
            self.exploration.anneal_to(self.global_dict["counter"] if by_all else self.steps)
            self.meter.note(epsilon=min(handler.curr_rand_val for handler in self.exploration.handlers))

    def _report(self) -> None:
        seconds, means = self.meter.read(self.runner.environment.preprocessing_seconds)
        if "add_report" in self.global_dict:
            self.global_dict["add_report"](seconds=seconds, means=means, state=self.state_dict())
