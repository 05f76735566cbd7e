"""Every config key. A learner's are in `learners/settings.py`, and `defaults.py` has the tuned defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from learners.field_types import ANY_CASE, Count, Decay, Fraction, Positive, Real, Whole
from learners.settings import LearnerSettings

# Trained weights fit only the network that these keys describe, and are of use only with the rest.
NETWORK_KEYS = (
    "network",
    "layer_norm",
    "lstm",
    "phi_length",
    "frame_size",
    "crop_rows",
    "pixels",
    "normalise_observations",
    "noisy",
)
AGENT_KEYS = (
    "env",
    "algorithm",
    "full_action_space",
    "actions",
    "dueling",
    "q_bins",
    "q_range",
    "head_units",
    "twin_critics",
    *NETWORK_KEYS,
)

ActionName = Annotated[str, StringConstraints(strip_whitespace=True, to_upper=True)]


def _square_if_one_number(size: Any) -> Any:
    return size if isinstance(size, list | tuple) else (size, size)


class Config(LearnerSettings):
    env: str
    """An Atari game (`breakout`, `ALE/Breakout-v5`, `BreakoutNoFrameskip-v4`), a Gymnasium id, or a plug-in."""
    algorithm: str = "a3c"
    """`a3c`, `appo`, `one_step_q`, `one_step_sarsa`, `n_step_q`, `dqn`, `ddpg`, `td3`, `sac`, or a plug-in."""

    backend: Annotated[Literal["process", "thread", "ray"], ANY_CASE] = "process"
    """Run each learner in a `process` or a `thread`; or with `ray`, in processes all over a cluster."""
    num_learners: Count
    """A number, or `auto` for the cores that this program may use: with `ray`, the whole cluster's."""
    envs_per_learner: Count = 1
    """Environments that a learner steps with one forward pass."""
    max_seconds: Positive | None = None
    """Stop after this long, start-up included, over all launches."""
    target_score: Real | None = None
    """Stop when the mean of the last 20 episodes reaches this."""
    run_dir: Annotated[str, Field(min_length=1)] | None = None
    """Where the run is kept; by default a new folder under `runs/`."""
    checkpoint_every_seconds: Positive = 60
    """Time between checkpoints."""
    eval_every_steps: Count | None = None
    """Score a copy of the network this often, in a process of its own, into `evaluations.csv`."""
    eval_episodes: Count = 10
    """Episodes in each such evaluation."""
    record_best_games: Whole = 0
    """Keep this many of the run's best episodes under `games/`."""
    record_observations: bool = False
    """Keep the frames that the agent saw in recorded episodes too."""
    hang_seconds: Positive = 120
    """A learner that takes no step for this long counts as hung."""
    max_restarts: Whole = 3
    """How many killed or hung process learners are replaced in one launch before the run fails."""

    ray_address: Annotated[str, Field(min_length=1)] | None = None
    """The head of a Ray cluster, as `host:port`. By default Ray joins a cluster on this machine, or starts one."""
    exchange_every_seconds: Positive = 0.2
    """Time between a node's exchanges with the parameter actor."""
    max_staleness: Positive = 10
    """Drop a node's update if the other nodes have merged more than this many each since its last exchange."""

    skip_frame: Count = 4
    """Frames in a step. The action is repeated, and the rewards are added up."""
    frame_size: Annotated[tuple[Count, Count], BeforeValidator(_square_if_one_number)] = (84, 84)
    """Images are turned grey and resized to `[height, width]`; one number means a square."""
    crop_rows: tuple[Whole, Whole] | None = Field(None, examples=[(34, 194)])
    """Keep only the rows `[from, to]` of each image, before it is resized. Row `to` is the first that is dropped."""
    max_game_frames: Count | None = None
    """Truncate an episode after this many frames, not counting the no-ops. Its last value is bootstrapped."""
    pixels: bool = False
    """Learn from the images that a Gymnasium environment renders, in place of its observations."""
    emulator: Annotated[Literal["auto", "compiled", "ale"], ANY_CASE] = "auto"
    """Atari: our `compiled` emulator, or `ale`-py. `auto` takes ours wherever it is known to give the same frames."""
    mode: Whole | None = None
    """Atari: the game's variation, as ale-py numbers them; `null` for its default."""
    difficulty: Whole | None = None
    """Atari: the difficulty switches, as ale-py numbers them; `null` for the default."""
    sticky_actions: Fraction = 0
    """Atari: the chance that a frame repeats the last frame's action. A `-v5` or `-v0` id makes the default 0.25."""
    full_action_space: bool = False
    """Atari: all 18 actions, or only those that the game uses."""
    actions: Annotated[tuple[ActionName, ...], Field(min_length=1)] | None = Field(None, examples=[("NOOP", "FIRE")])
    """Atari: the only actions that the agent may choose, as in `[NOOP, LEFT, RIGHT]`. `press_fire` still works."""
    noop_max: Whole = 30
    """Atari: each episode starts with up to this many frames of doing nothing."""
    press_fire: bool = True
    """Atari: the first step of each life is FIRE, if the game has that action."""
    life_loss_ends_return: bool = True
    """Atari: learn as if a lost life were the end. The episode, and its score, go on."""
    reward_ends_return: bool = False
    """Atari: learn as if every reward were the end. It suits games of separate points, like Pong."""

    network: str = "paper"
    """`small`, `paper`, `nature`, `mlp`, `flat` (no layers: for continuous actions), or a plug-in."""
    layer_norm: bool = False
    """Normalise the dense layers' outputs."""
    subtract_background: bool = False
    """Subtract the median frame of a little random play from every frame. It is kept with the weights."""
    orthogonal_init: bool = False
    """Start the torso from orthogonal weights, or from torch's defaults."""
    lstm: bool = False
    """Put an LSTM between the torso and the head."""
    dueling: bool = False
    """Split Q values into a value and advantages."""
    q_bins: Annotated[Whole, Field(ge=2)] | None = None
    """Learn each Q value as a histogram of this many bins, in place of `q_loss`; or `null` for one number."""
    q_range: tuple[Real, Real] = (-10, 10)
    """The values `[low, high]` that the bins cover. It must hold the discounted returns: Q values cannot leave it."""
    noisy: bool = False
    """Explore by learned noise in the dense layers. This makes the default of `random_policy` false."""
    normalise_observations: bool = False
    """Standardise vectors by the mean and variance of all seen so far. These are kept with the weights."""
    head_units: Count = 256
    """Continuous actions: the width of the two hidden layers that each actor and critic has."""
    twin_critics: bool = True
    """Train two critics, and go by the lower."""
    warm_start: str | None = None
    """A run or checkpoint to take the first weights from. The head is new if the actions or the kind of head differ."""

    optimizer: Annotated[Literal["adam", "soap", "rmsprop", "centred_rmsprop"], ANY_CASE] = "rmsprop"
    """`adam`; `soap`, which is Adam in rotated axes; the 2016 paper's `rmsprop`; or DQN's `centred_rmsprop`."""
    adam_betas: tuple[Decay, Decay] = (0.9, 0.999)
    """The decays of Adam's mean and mean square."""
    adam_epsilon: Positive = 1e-5
    """Added to the root of the mean square."""
    rmsprop_decay: Decay = 0.99
    """The decay of RMSProp's means."""
    rmsprop_epsilon: Positive = 0.1
    """Added to the mean square or variance, inside the root."""

    @model_validator(mode="after")
    def _check_minibatches(self) -> Self:
        steps = self.async_update_step * self.envs_per_learner
        if self.algorithm == "appo" and self.minibatches > steps:
            raise ValueError(f"minibatches: is more than the {steps} steps in a rollout")
        return self

    @model_validator(mode="after")
    def _check_replay(self) -> Self:
        if self.min_replay_size > self.replay_size:
            raise ValueError(f"min_replay_size: is more than replay_size ({self.replay_size})")
        return self

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        if self.actions and len(set(self.actions)) < len(self.actions):
            raise ValueError("actions: names an action twice")
        return self

    @model_validator(mode="after")
    def _check_q_range(self) -> Self:
        if self.q_range[0] >= self.q_range[1]:
            raise ValueError("q_range: should be [low, high], with low below high")
        return self

    @model_validator(mode="after")
    def _check_shift(self) -> Self:
        if self.max_row_shift >= self.frame_size[0]:
            raise ValueError(f"max_row_shift: should be less than a frame's {self.frame_size[0]} rows")
        return self

    def counts_towards_score(self, floor: float | None) -> bool:
        """Episodes full of random moves say little about a policy, so only those at the lowest floor count."""
        return floor is None or floor <= self.lowest_final_epsilon + 1e-6

    def learner_keywords(self) -> dict[str, Any]:
        return self.model_dump(include=set(LearnerSettings.model_fields))
