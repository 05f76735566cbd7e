"""The runs behind the learning results in docs/results.md, and the published scores to draw beside them."""

from typing import NamedTuple


class Experiment(NamedTuple):
    arguments: str
    score: float  # the table says when this was first reached
    seeds: tuple[int, ...]
    figure: str | None = None
    stops: int = 0  # times that the run gets a Ctrl-C and is resumed
    beside_emulation: str | None = None  # a game whose bare emulation is timed before and after the run


# Stable-Baselines3's scores after 10M steps, from the benchmark of RL Baselines3 Zoo.
A2C = {"breakout": 280, "pong": 17.3, "beam_rider": 2890, "qbert": 3882, "seaquest": 1721, "space_invaders": 627}
PPO = {"breakout": 398, "pong": 21, "beam_rider": 3397, "qbert": 15627, "seaquest": 1784, "space_invaders": 960}
PUBLISHED = {game: {"SB3 A2C at 10M": A2C[game], "SB3 PPO at 10M": PPO[game]} for game in A2C}

EXPERIMENTS = {
    "fast_pong": Experiment(
        "fast/pong target_score=18", 18, (51, 52, 53, 54, 55), "fast_pong", beside_emulation="pong"
    ),
    "fast_pong_with_sticky": Experiment("fast/pong sticky_actions=0.25 target_score=18", 18, (51,)),
    "fast_pong_sticky": Experiment("fast/pong_sticky target_score=18", 18, (51, 52), "fast_pong_sticky"),
    "fast_breakout": Experiment("fast/breakout target_score=400", 400, (11,), "fast_breakout"),
    **{
        f"atari_{game}": Experiment(f"fast/atari env={game}", score, (11,), f"fast_atari_{game}")
        for game, score in A2C.items()
    },
    "breakout": Experiment(
        "breakout target_score=150", 150, (1201, 1202, 1203), "breakout", beside_emulation="breakout"
    ),
    "breakout_q": Experiment("breakout_q target_score=75", 75, (1,)),
    "breakout_16": Experiment("breakout num_learners=16 target_score=100", 100, (1,)),
    "pong": Experiment("pong target_score=18", 18, (1,), "pong"),
    "pong_resumed": Experiment("pong target_score=18", 18, (1,), stops=5),
    "pong_n_step_q": Experiment("pong algorithm=n_step_q target_score=18", 18, (1,), "pong"),
    "pong_one_step_q": Experiment("pong algorithm=one_step_q target_score=0.05", 0.05, (1,), "pong"),
    "pong_sarsa": Experiment("pong algorithm=one_step_sarsa target_score=0.05", 0.05, (1,), "pong"),
    "pong_dqn": Experiment("dqn/fast target_score=18", 18, (1,), "pong"),
    "pong_qr_dqn": Experiment(
        "dqn/fast algorithm=examples/qr_dqn.py:QRDQN total_steps=2e6 target_score=18", 18, (1301,)
    ),
    "option_sac": Experiment("control/pendulum algorithm=option_sac max_seconds=400", -200, (1301, 1302, 1303)),
    "option_sac_peer": Experiment("control/pendulum actor_units=35 max_seconds=400", -200, (1301, 1302, 1303)),
    "cartpole": Experiment("control/cartpole", 475, (11, 12, 13)),
    **{
        f"pendulum_{name}": Experiment(f"control/pendulum algorithm={name} target_score={goal}", goal, (11, 12))
        for name, goal in {"ddpg": -200, "td3": -200, "sac": -200, "a3c": -300, "appo": -300}.items()
    },
    **{
        name: Experiment(f"gymnasium/{name} max_seconds=600", goal, (1401, 1402, 1403))
        for name, goal in {"minatar_breakout": 10, "minigrid_doorkey": 0.9, "lunar_lander": 200, "taxi": 5}.items()
    },
    "half_cheetah": Experiment("control/half_cheetah target_score=4000", 4000, (1,)),
}
