"""The learner loop. Every algorithm runs in it, on every back end."""

from collections.abc import MutableMapping
from typing import Any

import numpy as np

from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm, Loss
from learners.env_runner import EnvRunner
from learners.environment import Environment
from learners.exploration import Exploration, draw_final_epsilons
from learners.meter import Meter
from learners.rollout import Rollout
from learners.settings import LearnerSettings
from networks.network import MAIN
from networks.shared import SharedNetwork

SECONDS_BETWEEN_REPORTS = 1.0


class Learner:
    """Plays its own environments, and pushes gradients into the shared network until `global_dict["done"]`.

    `global_dict` has `counter`, the steps of all learners; `done`; and `add_reward(score, **details)`, which is
    called for each finished episode. If it has `add_report`, that gets the learner's measurements now and then.

    `index` tells the learners of one network apart, and `state` continues from an earlier `state_dict()`.
    The other keywords are config keys; see `LearnerSettings`.
    """

    def __init__(
        self,
        environment: Environment,
        network: SharedNetwork,
        global_dict: MutableMapping[str, Any],
        *,
        algorithm: str | type[Algorithm] = "a3c",
        index: int = 0,
        state: dict[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        method = ALGORITHMS[algorithm] if isinstance(algorithm, str) else algorithm
        self.settings = LearnerSettings(**{"random_policy": method.head == "q", **settings})
        self.network, self.global_dict, self.index = network, global_dict, index
        self.steps: int = state["steps"] if state else 0
        rng = np.random.default_rng([self.settings.seed, index, self.steps])
        floors = state["floors"] if state else []
        if len(floors) != environment.num_envs:
            floors = draw_final_epsilons(self.settings, environment.num_envs, rng, first_learner=index == 0)
        self.exploration = Exploration(self.settings, floors, len(environment.action_names), rng)
        self.runner = EnvRunner(environment, self.settings.phi_length)
        action_size = len(environment.action_bounds) if environment.action_bounds else None
        self.rollout = Rollout(self.settings.async_update_step, self.runner.frame_buffer, action_size)
        self.meter = Meter()
        self.algorithm = method(network, self.settings, self.exploration, self.meter, rng)
        self._pushes_at_pull = 0
        self._preprocessing_seconds = environment.preprocessing_seconds

    def run(self) -> None:
        self._pull()
        self.meter.read()  # start-up is no stage of the loop
        self._report()
        while not self.global_dict["done"]:
            self._play_rollout()
            self._learn()
            if self.meter.seconds_unread > SECONDS_BETWEEN_REPORTS:
                self._report()
        self._report()

    def state_dict(self) -> dict[str, Any]:
        """What is this learner's own, for a checkpoint."""
        return {"steps": self.steps, "floors": self.exploration.floors}

    def _play_rollout(self) -> None:
        rollout, frame_buffer = self.rollout, self.runner.frame_buffer
        self._anneal()
        self.algorithm.prepare(self.global_dict["counter"])
        frame_buffer.get_buffer(out=rollout.states[0])
        for t in range(rollout.length):
            actions = self.algorithm.act(rollout, t)
            self.meter.lap("inference")
            step = self.runner.step(actions)
            self.meter.lap("emulation")
            self.steps += len(actions)
            self.global_dict["counter"] += len(actions)
            discounts = self.settings.discount * ~(step.terminal | step.done)
            rollout.record(t, actions, self._rewards_to_learn(step.rewards), discounts, step.done)
            frame_buffer.get_buffer(out=rollout.states[t + 1])
            self.algorithm.record(rollout, t, step)
            for episode in step.finished:
                self.algorithm.network.reset_state(episode.environment)
                details = self.exploration.details(episode.environment)
                self.global_dict["add_reward"](episode.score, length=episode.length, **details)
            self.meter.lap("preprocessing")
        self.network.observe(rollout.states[:-1])

    def _learn(self) -> None:
        loss = None
        for loss in self.algorithm.losses(self.rollout):
            self._push(loss if isinstance(loss, Loss) else Loss(loss))
            self._pull()
        if loss is None:  # other learners may have pushed all the same
            self._pull()

    def _rewards_to_learn(self, rewards: np.ndarray) -> np.ndarray:
        if self.settings.reward_clip_vals is not None:
            low, high = self.settings.reward_clip_vals
            rewards = np.minimum(np.maximum(rewards, low), high)  # `clip` costs several times as much
        return np.asarray(rewards * self.settings.reward_scale)

    def _anneal(self) -> None:
        if self.settings.random_policy:
            by_all = self.settings.global_epsilon_annealing
            self.exploration.anneal_to(self.global_dict["counter"] if by_all else self.steps)
            self.meter.note(epsilon=min(handler.curr_rand_val for handler in self.exploration.handlers))

    def _push(self, loss: Loss) -> None:
        total = loss.each.sum() if self.settings.loss_reduction == "sum" else loss.each.mean()
        gradient = self.algorithm.network.gradient(total, loss.group)
        self.meter.lap("learning")
        rate = self.settings.learning_rate_at(self.global_dict["counter"])
        lag = self.network.pushes.total() - self._pushes_at_pull
        norm = self.network.push(self.index, gradient, rate, self.settings.max_gradient_norm, loss.group)
        if loss.group == MAIN:
            self.meter.note(loss=total.item(), gradient_norm=norm, learning_rate=rate, policy_lag=lag)
        else:
            self.meter.note(**{f"{loss.group}_loss": total.item()})

    def _pull(self) -> None:
        self._pushes_at_pull = self.network.pushes.total()
        self.algorithm.network.pull()
        self.meter.lap("push")

    def _report(self) -> None:
        # The environment preprocesses each screen while it is in the cache, inside what was timed as emulation.
        inside_steps = self.runner.environment.preprocessing_seconds - self._preprocessing_seconds
        self._preprocessing_seconds += inside_steps
        self.meter.seconds["emulation"] -= inside_steps
        self.meter.seconds["preprocessing"] += inside_steps
        seconds, means = self.meter.read()
        if "add_report" in self.global_dict:
            self.global_dict["add_report"](seconds=seconds, means=means, state=self.state_dict())
