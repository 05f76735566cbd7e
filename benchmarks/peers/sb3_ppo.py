"""Stable-Baselines3's PPO on LunarLander-v3, as RL Baselines3 Zoo sets it, until 20 episodes average 200."""

import argparse
import json
import time
from statistics import fmean

STARTED = time.monotonic()
GOAL, WINDOW, MOST_SECONDS = 200, 20, 600


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    seed = options.seed

    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    torch.set_num_threads(options.threads)
    zoo = {"n_steps": 1024, "batch_size": 64, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01}
    model = PPO("MlpPolicy", make_vec_env("LunarLander-v3", 16, seed), seed=seed, stats_window_size=WINDOW, **zoo)

    def score() -> float:
        return fmean(each["r"] for each in model.ep_info_buffer) if len(model.ep_info_buffer) == WINDOW else -1e9

    model.learn(10**8, callback=lambda *_: score() < GOAL and time.monotonic() - STARTED < MOST_SECONDS)
    print(
        json.dumps(
            {"seed": seed, "score": score(), "steps": model.num_timesteps, "seconds": time.monotonic() - STARTED}
        )
    )


if __name__ == "__main__":
    main()
