"""Stable-Baselines3's A2C on Breakout, with the Atari settings of RL Baselines3 Zoo."""

import ale_py
import gymnasium
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

from benchmarks.peers.timing import Stopwatch, option_parser, report


class StopWhenTimed(BaseCallback):
    def __init__(self, stopwatch: Stopwatch) -> None:
        super().__init__()
        self._stopwatch = stopwatch
        self._timed = False

    def _on_rollout_start(self) -> None:
        self._timed = self._stopwatch.record(self.model.num_timesteps)

    def _on_step(self) -> bool:
        return not self._timed


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("--subprocesses", action="store_true", help="give each environment a process")
    options = parser.parse_args()

    gymnasium.register_envs(ale_py)
    envs = make_atari_env(
        "BreakoutNoFrameskip-v4",
        n_envs=16,
        seed=0,
        vec_env_cls=SubprocVecEnv if options.subprocesses else DummyVecEnv,
        # Forked workers inherit the registered games, and need not import torch again.
        vec_env_kwargs={"start_method": "fork"} if options.subprocesses else None,
    )
    # The network and the environments take turns, so the network may have every core.
    torch.set_num_threads(options.cores)
    model = A2C(
        "CnnPolicy",
        VecFrameStack(envs, n_stack=4),
        ent_coef=0.01,
        vf_coef=0.25,
        policy_kwargs={"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}},
        device="cpu",
    )
    stopwatch = Stopwatch(options.seconds)
    model.learn(total_timesteps=10_000_000, callback=StopWhenTimed(stopwatch))
    envs.close()
    report(stopwatch.steps_per_second)


if __name__ == "__main__":
    main()
