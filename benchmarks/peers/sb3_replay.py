"""Stable-Baselines3's DQN on Breakout or SAC on Pendulum, doing the work of our rows in benchmarks/speed.py."""

import ale_py
import gymnasium
import torch
from stable_baselines3 import DQN, SAC
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from benchmarks.peers.sb3_a2c import StopWhenTimed
from benchmarks.peers.timing import Stopwatch, option_parser, report


def main() -> None:
    parser = option_parser(__doc__)
    parser.add_argument("algorithm", choices=["dqn", "sac"])
    options = parser.parse_args()

    torch.set_num_threads(options.cores)
    both = {"buffer_size": 100_000, "learning_starts": 100, "device": "cpu"}
    if options.algorithm == "dqn":
        gymnasium.register_envs(ale_py)
        envs = VecFrameStack(make_atari_env("BreakoutNoFrameskip-v4", seed=0), n_stack=4)
        greedy = {"exploration_initial_eps": 0.01, "exploration_final_eps": 0.01}
        model = DQN("CnnPolicy", envs, batch_size=32, train_freq=4, target_update_interval=1000, **greedy, **both)
    else:
        model = SAC("MlpPolicy", "Pendulum-v1", batch_size=256, train_freq=1, **both)
    stopwatch = Stopwatch(options.seconds)
    model.learn(total_timesteps=10_000_000, callback=StopWhenTimed(stopwatch))
    report(stopwatch.steps_per_second)


if __name__ == "__main__":
    main()
