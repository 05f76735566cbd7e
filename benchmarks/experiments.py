"""The runs behind the learning results in docs/results.md."""

from typing import NamedTuple

from async_rl.evaluation.statistics import ATARI_5


class Experiment(NamedTuple):
    arguments: str
    goal: float | None  # the table says when this was first reached; or without one, what the last score was
    seeds: tuple[int, ...]
    figure: str | None = None
    stops: int = 0  # times that the run gets a Ctrl-C and is resumed
    has_cost: bool = False  # bare emulation is then timed before and after the run


TUNING_GAMES = (*ATARI_5, "breakout", "pong", "seaquest")

EXPERIMENTS = {
    "fast_pong": Experiment("fast/pong target_score=18", 18, (51, 52, 53, 54, 55), "fast_pong", has_cost=True),
    "fast_pong_with_sticky": Experiment("fast/pong sticky_actions=0.25 target_score=18", 18, (51,)),
    "fast_pong_sticky": Experiment("fast/pong_sticky target_score=18", 18, (51, 52), "fast_pong_sticky"),
    "fast_breakout": Experiment("fast/breakout target_score=400", 400, (11,), "fast_breakout"),
    **{
        f"atari_{game}": Experiment(f"fast/atari env={game}", None, (11,), f"fast_atari_{game}")
        for game in ("beam_rider", "breakout", "pong", "qbert", "seaquest", "space_invaders")
    },
    "breakout": Experiment("breakout target_score=150", 150, (1201, 1202, 1203), "breakout", has_cost=True),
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
