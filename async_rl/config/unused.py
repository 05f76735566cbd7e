"""Which keys make no difference to a run."""

from async_rl.config.defaults import Kind
from async_rl.config.schema import Config
from learners.algorithms import ALGORITHMS
from learners.algorithms.base import Algorithm

_ATARI_KEYS = {"sticky_actions", "full_action_space", "actions", "noop_max", "press_fire"}
_ATARI_KEYS |= {"life_loss_ends_return", "reward_ends_return", "emulator", "mode", "difficulty"}
_SWITCHES = {
    "q_range": "q_bins",
    "priority_exponent": "prioritised_replay",
    "importance_exponent": "prioritised_replay",
    "learning_rate_drop_factor": "learning_rate_drop_steps",
}


class UnusedKeyWarning(UserWarning):
    pass


def unused_keys(config: Config, method: type[Algorithm], kind: Kind) -> dict[str, str]:
    """Each with the reason."""
    special = {key for algorithm in ALGORITHMS.values() for key in algorithm.keys}
    unused = dict.fromkeys(sorted(special - method.keys), f"on {config.algorithm}")
    for key in Config.model_fields:
        if (key in _ATARI_KEYS and kind.frames != "atari") or (key == "pixels" and kind.frames == "atari"):
            unused[key] = f"on {config.env}"
        elif key in ("frame_size", "crop_rows", "subtract_background", "max_row_shift") and kind.frames == "vectors":
            unused[key] = "without images"
        elif key == "normalise_observations" and kind.frames != "vectors":
            unused[key] = "on images"
        elif (key, kind.actions) in (("random_policy", "continuous"), ("head_units", "discrete")):
            unused[key] = f"on {kind.actions} actions"
        elif "epsilon_annealing" in key and not config.random_policy:
            unused[key] = f"on {config.algorithm} without random_policy"
        elif key.startswith("adam_" if "rmsprop" in config.optimizer else "rmsprop_"):
            unused[key] = f"on {config.optimizer}"
        elif key in ("ray_address", "exchange_every_seconds", "max_staleness") and config.backend != "ray":
            unused[key] = f"on the {config.backend} back end"
        elif key == "device" and config.network == "flat" and config.device == "cuda":
            unused[key] = "on the flat network, since only a torso's layers run on a GPU"
        elif key == "target_update_steps" and config.target_tau:
            unused.setdefault(key, "beside target_tau")
        elif key == "q_loss" and config.q_bins:
            unused.setdefault(key, "beside q_bins")
        elif key in _SWITCHES and not getattr(config, _SWITCHES[key]):
            unused.setdefault(key, f"without {_SWITCHES[key]}")
    return unused
