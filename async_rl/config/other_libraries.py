"""Our names for the keys of Stable-Baselines3 and its zoo, CleanRL, and Sample Factory."""

from typing import NamedTuple


class Translation(NamedTuple):
    theirs: tuple[str, ...]
    ours: str
    note: str = ""


def _row(theirs: str, ours: str, note: str = "") -> Translation:
    return Translation(tuple(theirs.split()), ours, note)


TRANSLATIONS = (
    _row("env_id env_name", "env"),
    _row("algo", "algorithm", "PPO is appo, and A2C is a3c"),
    _row("env_wrapper", "wrappers"),
    _row(
        "policy policy_kwargs net_arch encoder_conv_architecture encoder_mlp_layers",
        "network",
        "by default it suits the observations",
    ),
    _row("n_timesteps total_timesteps train_for_env_steps", "total_steps"),
    _row("train_for_seconds", "max_seconds"),
    _row("n_envs num_envs num_envs_per_worker", "envs_per_learner", "each of num_learners has so many"),
    _row("num_workers", "num_learners"),
    _row(
        "n_steps num_steps rollout train_freq train_frequency",
        "async_update_step",
        "our n_steps is the length of a replayed return",
    ),
    _row("gamma", "discount"),
    _row("lr policy_lr q_lr", "learning_rate"),
    _row("anneal_lr lr_schedule", "anneal_learning_rate"),
    _row("ent_coef exploration_loss_coeff", "entropy_weight", "sac learns its own, towards target_entropy"),
    _row("alpha autotune", "target_entropy", "sac always learns its temperature"),
    _row(
        "vf_coef value_loss_coeff",
        "value_weight",
        "it weighs half the squared error, as in CleanRL, so double the others' values",
    ),
    _row("max_grad_norm", "max_gradient_norm"),
    _row("n_epochs update_epochs num_epochs", "epochs"),
    _row(
        "batch_size num_minibatches num_batches_per_epoch",
        "minibatches",
        "appo takes their number; our batch_size is for replay",
    ),
    _row("clip_coef ppo_clip_ratio", "clip_range"),
    _row("normalize_advantage norm_adv", "normalise_advantages"),
    _row("normalize normalize_input", "normalise_observations", "for rewards, see reward_scale and compress_rewards"),
    _row("frame_stack n_stack env_framestack", "phi_length"),
    _row("frame_skip frameskip env_frameskip", "skip_frame"),
    _row("screen_size", "frame_size"),
    _row("reward_clip clip_reward", "reward_clip_vals"),
    _row("repeat_action_probability action_repeat_probability", "sticky_actions"),
    _row("terminal_on_life_loss", "life_loss_ends_return"),
    _row("use_rnn", "lstm"),
    _row("ortho_init", "orthogonal_init"),
    _row("use_rms_prop optimizer_class", "optimizer"),
    _row("rms_prop_eps", "rmsprop_epsilon", "ours is inside the root"),
    _row("adam_eps", "adam_epsilon"),
    _row("adam_beta1 adam_beta2", "adam_betas"),
    _row("buffer_size", "replay_size"),
    _row("learning_starts", "min_replay_size"),
    _row("gradient_steps", "updates_per_step", "divide by train_freq"),
    _row("tau", "target_tau"),
    _row("target_update_interval target_network_frequency", "target_update_steps"),
    _row("exploration_initial_eps start_e", "epsilon_annealing_start"),
    _row("exploration_final_eps end_e", "epsilon_annealing_choices", "it is a list"),
    _row("exploration_fraction", "epsilon_annealing_steps", "it is in steps"),
    _row("policy_frequency", "policy_delay"),
    _row("target_policy_noise policy_noise", "target_noise_std"),
    _row("noise_clip", "target_noise_clip"),
    _row("noise_type", "action_noise"),
    _row("noise_std exploration_noise", "action_noise_std"),
    _row("n_atoms", "atoms"),
    _row("v_min v_max", "q_range"),
    _row("info_keywords", "info_keys"),
    _row("eval_freq", "eval_every_steps"),
    _row("n_eval_episodes", "eval_episodes"),
    _row("save_every_sec", "checkpoint_every_seconds"),
    _row("tensorboard_log exp_name experiment train_dir", "run_dir"),
    _row("cuda", "device"),
)
_BY_NAME = {name: row for row in TRANSLATIONS for name in row.theirs}


def our_name_for(key: str) -> str:
    """The end of a message about a key, or nothing if no other library uses it."""
    if not (row := _BY_NAME.get(key.lower().replace("-", "_"))):
        return ""
    return f"; other libraries' {key} is {row.ours} here" + (f" ({row.note})" if row.note else "")
