"""The runs behind the learning results in docs/results.md."""

from typing import NamedTuple

from async_rl.evaluation.statistics import ATARI_5


class Experiment(NamedTuple):
    arguments: str
    goal: float | None  # the table says when this was first reached; or without one, what the last score was
    seeds: tuple[int, ...]
    figures: tuple[str, ...] = ()
    stops: int = 0  # times that the run gets a Ctrl-C and is resumed


TUNING_GAMES = (*ATARI_5, "breakout", "pong", "seaquest")

# About what a cost of 3,000,000 buys with a3c's defaults. Version 0.1's Adam is faster and gets more.
_MILLIONS_OF_STEPS: dict[str, dict[str, float]] = {
    "battle_zone": {"soap": 7.2, "adam": 8},
    "double_dunk": {"soap": 10.2, "adam": 11.2},
    "name_this_game": {"soap": 8.4, "adam": 9.2},
    "phoenix": {"soap": 12.4, "adam": 13.2},
    "qbert": {"soap": 8.6, "adam": 10.2},
    "breakout": {"soap": 14, "adam": 15},
    "pong": {"soap": 14.4, "adam": 15.5},
    "seaquest": {"soap": 7.2, "adam": 8},
}


def _seeds(first: int, count: int) -> tuple[int, ...]:
    return tuple(range(first, first + count))


EXPERIMENTS = {
    "fast_pong": Experiment("fast/pong target_score=18", 18, _seeds(1611, 10)),
    "fast_breakout": Experiment("fast/breakout target_score=400", 400, _seeds(1621, 3)),
    "fast_atari_pong": Experiment("fast/atari env=pong protocol=sticky target_score=18", 18, _seeds(1631, 5)),
    **{
        f"{optimizer}_{game}": Experiment(
            f"breakout env={game} protocol=sticky optimizer={optimizer} total_steps={millions}e6", None, (1701,)
        )
        for game in TUNING_GAMES
        for optimizer, millions in _MILLIONS_OF_STEPS[game].items()
    },
    **{
        f"plain_{game}": Experiment(f"breakout env={game} protocol=sticky total_steps=7.5e6", None, (3001, 3002))
        for game in TUNING_GAMES
    },
    "breakout": Experiment("breakout target_score=150", 150, _seeds(1641, 3), ("breakout",)),
    "breakout_q": Experiment("breakout_q target_score=75", 75, (1641,)),
    "breakout_16": Experiment("breakout num_learners=16 target_score=100", 100, _seeds(1641, 3)),
    "breakout_16_adam": Experiment("breakout num_learners=16 optimizer=adam target_score=100", 100, _seeds(1641, 3)),
    "paper": Experiment("paper/a3c env=pong num_learners=16 target_score=18", 18, (1651,), ("paper",)),
    "pong": Experiment("pong target_score=18", 18, _seeds(1651, 3), ("paper", "pong")),
    "pong_resumed": Experiment("pong target_score=18", 18, (1651,), stops=4),
    "pong_appo": Experiment("pong algorithm=appo target_score=18", 18, _seeds(1651, 3)),
    "pong_n_step_q": Experiment("pong algorithm=n_step_q target_score=18", 18, (1651,), ("pong",)),
    "pong_one_step_q": Experiment("pong algorithm=one_step_q target_score=0.05", 0.05, (1651,), ("pong",)),
    "pong_sarsa": Experiment("pong algorithm=one_step_sarsa target_score=0.05", 0.05, (1651,), ("pong",)),
    "pong_dqn": Experiment("dqn/fast target_score=18", 18, (1651,), ("pong",)),
    "pong_qr_dqn": Experiment(
        "dqn/fast algorithm=examples/qr_dqn.py:QRDQN total_steps=2e6 target_score=18", 18, (1301,)
    ),
    "option_sac": Experiment("control/pendulum algorithm=option_sac max_seconds=400", -200, (1301, 1302, 1303)),
    "option_sac_peer": Experiment("control/pendulum actor_units=35 max_seconds=400", -200, (1301, 1302, 1303)),
    "cartpole": Experiment("control/cartpole", 475, (11, 12, 13)),
    **{
        f"cartpole_{name}": Experiment(f"control/cartpole algorithm={name} target_score=195", 195, (11, 12))
        for name in ("a3c", "n_step_q", "one_step_q", "one_step_sarsa")
    },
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
