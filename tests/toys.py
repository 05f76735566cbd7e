"""Tiny environments, each made to show one thing."""

import os
import signal
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete


class Toy(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space, action_space = Discrete(2), Discrete(2)
    length = 10

    def __init__(self, render_mode=None):
        self.render_mode, self.lifetime = render_mode, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.cue = 0, int(self.np_random.integers(2))
        return self.observe(), {}

    def step(self, action):
        assert self.t < self.length, "stepped after the end"
        self.t += 1
        self.lifetime += 1
        reward = self.play(action)
        return self.observe(), reward, self.t == self.length, False, {}

    def observe(self):
        return self.cue

    def render(self):
        image = np.zeros((40, 60, 3), np.uint8)
        image[:, 30 * self.cue : 30 * self.cue + 30] = 255
        return image


class Matching(Toy):
    """A point for naming the cue, which changes every step. Chance scores 5, and the best is 10."""

    def play(self, action):
        reward, self.cue = float(action == self.cue), int(self.np_random.integers(2))
        return reward


class MatchingFromThree(Matching):
    action_space = Discrete(3, start=-1)


class Chain(Toy):
    """Four steps right earn 1; a step left earns 0.1 at once, and ends the game. Only foresight scores 1."""

    observation_space, length = Discrete(5), 4

    def step(self, action):
        self.t += 1
        won = action == 1 and self.t == self.length
        return self.observe(), 1.0 if won else 0.1 * (action == 0), bool(won or action == 0), False, {}

    def observe(self):
        return self.t


class Recall(Toy):
    """The cue shows once, and is asked for three steps later."""

    observation_space, length = Discrete(3), 4

    def play(self, action):
        return float(self.t == self.length and action == self.cue)

    def observe(self):
        return self.cue if self.t == 0 else 2


class Mortal(Toy):
    """One state, and a reward of 1 for each of five steps."""

    observation_space, length = Discrete(1), 5

    def play(self, action):
        return 1.0

    def observe(self):
        return 0


class CutShort:
    """Ends by a time limit instead."""

    def step(self, action):
        observation, reward, ended, _, info = super().step(action)
        return observation, reward, False, ended, info


class TimeLimited(CutShort, Mortal):
    pass


class Endless(Mortal):
    length = np.inf


class Counting(Toy):
    """Shows the steps taken so far, and pays that number."""

    observation_space, length = Box(0, 3, (1,)), 3

    def play(self, action):
        return float(self.t)

    def observe(self):
        return np.array([self.t], np.float32)


class CountingToALimit(CutShort, Counting):
    pass


class Lottery(Toy):
    length = 3

    def play(self, action):
        return self.np_random.random()


class Echo(Toy):
    """Pays the action."""

    action_space = Box(2, 10, (1, 1))

    def play(self, action):
        assert self.action_space.contains(action)
        return action.item()


class Aiming(Echo):
    """The cue says whether to aim at 4 or at 8, and a miss costs by its distance."""

    def play(self, action):
        miss, self.cue = abs(super().play(action) - (4, 8)[self.cue]), int(self.np_random.integers(2))
        return -0.4 * miss


class ContinuousTimeLimited(TimeLimited):
    action_space = Box(-1, 1, (1,))


class Unbounded(Matching):
    action_space = Box(-np.inf, np.inf, (1,))


class Faulty(Matching):
    """Goes wrong after some steps of good play."""

    def play(self, action):
        return self.fault() if self.lifetime == 50 else super().play(action)


class Raising(Faulty):
    def fault(self):
        raise RuntimeError("the cartridge fell out")


class NotANumber(Faulty):
    def fault(self):
        return float("nan")


class Dying(Faulty):
    def fault(self):
        os.kill(os.getpid(), signal.SIGKILL)


class Hanging(Faulty):
    def fault(self):
        time.sleep(1000)


class Once:
    """Only the first environment to get here goes wrong."""

    def fault(self):
        try:
            Path("has gone wrong").touch(exist_ok=False)
        except FileExistsError:
            return 0.0
        return super().fault()


class DyingOnce(Once, Dying):
    pass


class HangingOnce(Once, Hanging):
    pass


class ThreadCounting(Toy):
    length = 1

    def play(self, action):
        import torch

        return float(torch.get_num_threads())


class Transparent(Matching):
    def render(self):
        return np.dstack([super().render(), np.full((40, 60), 255, np.uint8)])


class Gated(Matching):
    """Crawls after its first steps, until a file appears."""

    def play(self, action):
        if self.lifetime > 200 and not Path("gate").exists():
            time.sleep(0.05)
        return super().play(action)


class SwitchesByPlace(Toy):
    """Three linear systems, one for each third of the plane. `regime` is the one that made the last step."""

    observation_space, action_space, length = Box(-np.inf, np.inf, (2,)), Box(-1, 1, (1,)), 100
    turns, gains = (0.1, 0.25, 0.4), ((0.1, 0), (0, 0.1), (-0.07, -0.07))

    def reset(self, *, seed=None, options=None):
        gymnasium.Env.reset(self, seed=seed)
        self.t, self.regime, self.x = 0, 0, self.np_random.uniform(-2, 2, 2)
        self.regime = self.next_regime()
        return self.observe(), {}

    def next_regime(self):
        return int(3 * (np.arctan2(*self.x[::-1]) / (2 * np.pi) % 1))

    def play(self, action):
        self.regime = self.next_regime()
        cos, sin = np.cos(self.turns[self.regime]), np.sin(self.turns[self.regime])
        push = action.item() * np.array(self.gains[self.regime]) + 0.02 * self.np_random.standard_normal(2)
        self.x = np.array([[cos, -sin], [sin, cos]]) @ self.x + push
        return 0.0

    def observe(self):
        return self.x.astype(np.float32)


class SwitchesAtRandom(SwitchesByPlace):
    def next_regime(self):
        return int(self.np_random.integers(3)) if self.np_random.random() < 0.1 else self.regime
