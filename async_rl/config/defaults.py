"""The defaults that depend on the algorithm and the kind of environment. All were found by experiment."""

from typing import Any, Literal

Kind = Literal["atari", "pictures", "vectors"]
Values = dict[str, Any]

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
_PICTURES: Values = {"network": "small", "frame_size": (46, 46), "subtract_background": True, "total_steps": 10_000_000}
_GYMNASIUM: Values = {"skip_frame": 1, "reward_clip_vals": None}
_BY_KIND: dict[Kind, Values] = {
    "atari": {**_PICTURES, "max_game_frames": 108_000},
    "pictures": {**_PICTURES, **_GYMNASIUM},
    "vectors": {**_GYMNASIUM, "network": "mlp", "phi_length": 1, "total_steps": 1_000_000},
}

_Q: Values = {
    "random_policy": True,
    "learning_rate": 5e-4,
    "target_update_steps": 4000,
    "epsilon_annealing_steps": 100_000,
}
_FOR_PICTURES: dict[str, Values] = {
    "a3c": {"async_update_step": 8, "learning_rate": 2e-3},
    "appo": {"async_update_step": 32, "learning_rate": 1.5e-3},
    "one_step_q": _Q,
    "one_step_sarsa": _Q,
    "n_step_q": _Q,
}

_VECTOR_Q: Values = {**_Q, "learning_rate": 1e-3, "target_update_steps": 1000, "epsilon_annealing_steps": 50_000}
_FOR_VECTORS: dict[str, Values] = {
    "a3c": {"async_update_step": 8, "learning_rate": 1e-3},
    "appo": {"async_update_step": 32, "learning_rate": 1e-3},
    "one_step_q": _VECTOR_Q,
    "one_step_sarsa": _VECTOR_Q,
    "n_step_q": _VECTOR_Q,
}


def defaults(kind: Kind, algorithm: str, num_learners: int) -> Values:
    by_algorithm = _FOR_VECTORS if kind == "vectors" else _FOR_PICTURES
    return {**_ALL, **_BY_KIND[kind], **by_algorithm[algorithm]}
