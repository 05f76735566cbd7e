"""The defaults that depend on the algorithm, the kind of environment and the learners. All were found by experiment."""

import math
from typing import Any, Literal, NamedTuple

Values = dict[str, Any]
FOLLOW_THE_COUNT = ("envs_per_learner", "learning_rate")


class Kind(NamedTuple):
    frames: Literal["atari", "images", "vectors"]
    actions: Literal["discrete", "continuous"]


_ALL: Values = {
    "optimizer": "adam",
    "loss_reduction": "mean",
    "max_gradient_norm": 0.5,
    "layer_norm": True,
    "orthogonal_init": True,
    "envs_per_learner": 16,
    "gae_lambda": 0.85,
    "value_weight": 1,
}
_IMAGES: Values = {"network": "small", "frame_size": (46, 46), "subtract_background": True, "total_steps": 10_000_000}
_GYMNASIUM: Values = {"skip_frame": 1, "reward_clip_vals": None}
_BY_FRAMES: dict[str, Values] = {
    "atari": {**_IMAGES, "max_game_frames": 108_000},
    "images": {**_IMAGES, **_GYMNASIUM},
    "vectors": {**_GYMNASIUM, "network": "mlp", "phi_length": 1, "total_steps": 1_000_000},
}

_Q: Values = {"random_policy": True, "learning_rate": 1e-3, "target_update_steps": 1000}
_DQN: Values = {
    **_Q,
    "envs_per_learner": 4,
    "async_update_step": 4,
    "epsilon_annealing_choices": (0.01,),
    "epsilon_annealing_probabilities": (1,),
    "double_q": True,
    "dueling": True,
    "n_steps": 5,
    "batch_size": 64,
    "max_gradient_norm": 10,
}
_IMAGE_Q: Values = {
    **_Q,
    "dueling": True,
    "epsilon_annealing_steps": 100_000,
    "epsilon_annealing_probabilities": (0.35, 0.6, 0.05),
}
_FOR_IMAGES: dict[str, Values] = {
    "a3c": {"async_update_step": 8, "learning_rate": 2e-3},
    "appo": {"async_update_step": 32, "learning_rate": 1.5e-3, "normalise_advantages": False},
    "one_step_q": _IMAGE_Q,
    "one_step_sarsa": _IMAGE_Q,
    "n_step_q": {**_IMAGE_Q, "envs_per_learner": 8},
    "dqn": {
        **_DQN,
        "epsilon_annealing_steps": 50_000,
        "min_replay_size": 10_000,
        "replay_size": 200_000,
        "updates_per_step": 1 / 16,
    },
}

_VECTOR_Q: Values = {**_Q, "epsilon_annealing_steps": 50_000}
_FOR_VECTORS: dict[str, Values] = {
    "a3c": {"async_update_step": 8, "learning_rate": 1e-3},
    "appo": {"async_update_step": 32, "learning_rate": 1e-3},
    "one_step_q": _VECTOR_Q,
    "one_step_sarsa": _VECTOR_Q,
    "n_step_q": _VECTOR_Q,
    "dqn": {
        **_DQN,
        "epsilon_annealing_steps": 10_000,
        "min_replay_size": 1000,
        "replay_size": 100_000,
        "target_update_steps": 500,
        "updates_per_step": 1 / 8,
    },
}

_GAUSSIAN: Values = {"head_units": 64, "entropy_weight": 0, "reward_scale": 0.1, "gae_lambda": 0.9}
_ACTOR_CRITIC: Values = {
    "envs_per_learner": 1,
    "async_update_step": 4,
    "learning_rate": 1e-3,
    "max_gradient_norm": None,
    "layer_norm": False,
    "target_tau": 0.005,
    "target_update_steps": None,
    "min_replay_size": 1000,
    "batch_size": 128,
    "updates_per_step": 1,
}
_FOR_CONTINUOUS_ACTIONS: dict[str, Values] = {
    "a3c": _GAUSSIAN,
    "appo": {**_GAUSSIAN, "epochs": 4},
    "ddpg": {**_ACTOR_CRITIC, "twin_critics": False},
    "td3": _ACTOR_CRITIC,
    "sac": _ACTOR_CRITIC,
}


def defaults(kind: Kind, algorithm: str, num_learners: int) -> Values:
    by_algorithm = _FOR_VECTORS if kind.frames == "vectors" else _FOR_IMAGES
    values = _ALL | _BY_FRAMES[kind.frames] | by_algorithm.get(algorithm, {})
    if kind.actions == "continuous":
        if kind.frames == "vectors":
            values |= {"network": "flat", "normalise_observations": algorithm in ("a3c", "appo")}
        values |= _FOR_CONTINUOUS_ACTIONS[algorithm]
    # Between a learner's pull and its push each of the others pushes once, and the weights must not move far. So more
    # learners make smaller pushes: they share 64 environments, and the rate falls with the root of their number.
    envs = min(values["envs_per_learner"], max(1, round(64 / num_learners)))
    rate = values["learning_rate"] * math.sqrt(2 / max(2, num_learners))
    return values | {"envs_per_learner": envs, "learning_rate": float(f"{rate:.2g}")}
