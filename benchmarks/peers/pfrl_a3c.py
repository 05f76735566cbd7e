"""PFRL's A3C on Breakout, with the settings of its reproduction of the 2016 paper, less the evaluation runs."""

import multiprocessing
import os
import tempfile
import warnings
from typing import Any

# OpenMP reads this once, when torch loads.
os.environ["OMP_NUM_THREADS"] = "1"

import ale_py
import gym
import numpy as np
import pfrl
from pfrl.utils.async_ import AbnormalExitWarning
from pfrl.wrappers import atari_wrappers
from torch import nn

from benchmarks.peers.timing import Stopwatch, option_parser, report

MAX_FRAMES_PER_GAME = 108_000


class OldApiBreakout(gym.Env):
    """Breakout, a frame at a time, behind the old Gym API that PFRL's wrappers expect."""

    def __init__(self, seed: int) -> None:
        self._env = ale_py.AtariEnv("breakout", frameskip=1, repeat_action_probability=0.0)
        self._env.reset(seed=seed)
        self.ale = self._env.ale
        self.get_action_meanings = self._env.get_action_meanings
        self.action_space = gym.spaces.Discrete(len(self.get_action_meanings()))
        self.observation_space = gym.spaces.Box(0, 255, self._env.observation_space.shape, np.uint8)

    def reset(self) -> np.ndarray:
        return self._env.reset()[0]

    def step(self, action: int) -> tuple[np.ndarray, float, bool, dict[str, Any]]:
        screen, reward, terminated, _, info = self._env.step(action)
        return screen, reward, terminated, info


def make_env(process_index: int, test: bool = False) -> gym.Env:
    frames = pfrl.wrappers.ContinuingTimeLimit(OldApiBreakout(seed=process_index), MAX_FRAMES_PER_GAME)
    return atari_wrappers.wrap_deepmind(atari_wrappers.MaxAndSkipEnv(atari_wrappers.NoopResetEnv(frames)))


def make_agent(num_actions: int) -> pfrl.agents.A3C:
    convolutions = [nn.Conv2d(4, 16, kernel_size=8, stride=4), nn.ReLU(), nn.Conv2d(16, 32, kernel_size=4, stride=2)]
    torso = nn.Sequential(*convolutions, nn.ReLU(), nn.Flatten(), nn.Linear(32 * 9 * 9, 256), nn.ReLU())
    policy = nn.Sequential(nn.Linear(256, num_actions), pfrl.policies.SoftmaxCategoricalHead())
    network = nn.Sequential(torso, pfrl.nn.Branched(policy, nn.Linear(256, 1)))
    optimizer = pfrl.optimizers.SharedRMSpropEpsInsideSqrt(network.parameters(), lr=7e-4, alpha=0.99, eps=0.1)
    return pfrl.agents.A3C(network, optimizer, t_max=5, gamma=0.99, beta=0.01, max_grad_norm=40.0, phi=to_unit_range)


def to_unit_range(frames: atari_wrappers.LazyFrames) -> np.ndarray:
    return np.asarray(frames, np.float32) / 255


def main() -> None:
    options = option_parser(__doc__).parse_args()
    # PFRL hands closures to its processes, which only a fork can carry.
    multiprocessing.set_start_method("fork")
    # A dead learner would otherwise pass for a slow library.
    warnings.simplefilter("error", AbnormalExitWarning)
    stopwatch = Stopwatch(options.seconds)
    steps_per_second = multiprocessing.Value("d", 0.0)
    stop = multiprocessing.Event()

    def time_from_first_learner(_env: gym.Env, agent: pfrl.agents.A3C, global_step: int) -> None:
        if agent.process_idx == 0 and stopwatch.record(global_step):
            steps_per_second.value = stopwatch.steps_per_second
            stop.set()

    with tempfile.TemporaryDirectory() as scratch:
        try:
            pfrl.experiments.train_agent_async(
                scratch,
                options.cores,
                make_env,
                agent=make_agent(make_env(0).action_space.n),
                eval_interval=None,
                global_step_hooks=[time_from_first_learner],
                random_seeds=list(range(options.cores)),
                stop_event=stop,
            )
        finally:
            stop.set()
    report(steps_per_second.value)


if __name__ == "__main__":
    main()
