"""The config keys that a learner reads. The defaults here are those of each method's paper."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from learners.field_types import ANY_CASE, Count, Fraction, NonNegative, Positive, Real, Whole


class LearnerSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    total_steps: Count = 80_000_000
    """Stop after this many steps, counted over all learners. The learning rate anneals towards it."""
    phi_length: Count = 4
    """Frames in a state."""
    async_update_step: Count = 5
    """Steps that each environment takes between gradient pushes."""
    reward_clip_vals: tuple[Real, Real] | None = (-1, 1)
    """Learn from rewards clipped to `[low, high]`, or `null` not to clip. Scores are never clipped."""
    reward_scale: Positive = 1
    """Learn from rewards times this, after any clipping."""
    discount: Fraction = 0.99
    """The weight of the next step's return."""
    learning_rate: Positive = 7e-4
    """The rate at step 0."""
    anneal_learning_rate: bool = True
    """Lower the rate in a straight line, to 0 at `total_steps`."""
    learning_rate_drop_steps: tuple[Count, ...] = Field((), examples=[(1_000_000, 2_000_000)])
    """A list of steps at each of which the rate drops, on top of any annealing."""
    learning_rate_drop_factor: Fraction = 0.5
    """What each drop multiplies the rate by."""
    max_gradient_norm: Positive | None = 40
    """Scale down a longer gradient to this length, or `null` not to."""
    loss_reduction: Annotated[Literal["mean", "sum"], ANY_CASE] = "sum"
    """`sum` the losses of a rollout's steps, as the paper does, or take their `mean`."""

    random_policy: bool = False
    """Explore through an ActionHandler for each environment, or act by the network alone."""
    epsilon_annealing_start: Fraction = 1
    """Epsilon at step 0."""
    epsilon_annealing_choices: Annotated[tuple[Fraction, ...], Field(min_length=1)] = (0.1, 0.01, 0.5)
    """The floors of epsilon. Each environment draws one."""
    epsilon_annealing_probabilities: tuple[Fraction, ...] = (0.4, 0.3, 0.3)
    """The chance of each floor."""
    epsilon_annealing_steps: Count = 1_000_000
    """Steps until epsilon is at its floor."""
    epsilon_annealing_shape: Annotated[Literal["linear", "exponential"], ANY_CASE] = "linear"
    """`linear`, or `exponential`: nine tenths of the way down after half the steps."""
    global_epsilon_annealing: bool = True
    """Anneal by the steps of all learners, or by each learner's own."""

    entropy_weight: NonNegative = 0.01
    """The weight of the policy's entropy bonus."""
    value_weight: NonNegative = 1
    """The weight of the critic's loss, which is half the squared error."""
    gae_lambda: Fraction = 1
    """λ of generalised advantage estimation; 1 gives the paper's n-step returns."""
    epochs: Count = 2
    """Passes over each rollout."""
    minibatches: Count = 4
    """Pushes in each pass."""
    normalise_advantages: bool = True
    """Standardise each rollout's advantages."""
    clip_range: Positive = 0.2
    """How far the ratio of new to old probabilities may move from 1 and still earn a gradient."""

    target_update_steps: Count | None = 10_000
    """Steps between copies to the shared target network, or `null` for no target network."""
    target_tau: Annotated[Positive, Field(le=1)] | None = None
    """A soft target network, in place of copies: each update moves it this share of the way to the weights."""
    double_q: bool = False
    """Let the learner's network choose the next action, and the target network value it."""
    q_lambda: Fraction = 1
    """λ of Peng's Q(λ); 1 gives the paper's n-step returns."""

    replay_size: Count = 1_000_000
    """Steps kept for replay. Each learner keeps its share."""
    min_replay_size: Whole = 50_000
    """Steps to collect before learning, also after a resume."""
    batch_size: Count = 32
    """Steps replayed in each update."""
    updates_per_step: Positive = 0.25
    """Updates for each step that a learner takes."""
    n_steps: Count = 1
    """Rewards in a replayed return, before it bootstraps."""
    q_loss: Annotated[Literal["huber", "squared"], ANY_CASE] = "huber"
    """`huber`, which clips the error to 1, or `squared`."""
    max_row_shift: Whole = 0
    """Move each replayed state up or down by up to this many rows. It suits images with a plain background."""
    prioritised_replay: bool = False
    """Replay steps with large errors more often."""
    priority_exponent: Fraction = 0.6
    """A step's priority is its last error to this power."""
    importance_exponent: Fraction = 0.4
    """How far importance weights undo the priorities at step 0. It rises to 1 at `total_steps`."""

    action_noise: Annotated[Literal["gaussian", "ornstein_uhlenbeck"], ANY_CASE] = "gaussian"
    """The noise that explores: `gaussian`, or `ornstein_uhlenbeck`, which keeps 0.85 of itself each step."""
    action_noise_std: NonNegative = 0.1
    """The deviation of each step's new noise. An action's bounds are −1 and 1 here."""
    policy_delay: Count = 2
    """Updates of the critics for each of the actor and the target network."""
    target_noise_std: NonNegative = 0.2
    """The deviation of the noise that smooths the target's action."""
    target_noise_clip: NonNegative = 0.5
    """The largest such noise."""
    target_entropy: Real | None = None
    """The entropy that the temperature steers towards, or `null` for minus the number of action dimensions."""

    device: Annotated[Literal["cpu", "cuda", "auto"], ANY_CASE] = "cpu"
    """Where learners run the torso: `cpu`, `cuda`, or `auto` for a GPU if there is one and the torso is large."""
    seed: Whole = 0
    """Seeds the first weights, the episodes and all sampling. One learner repeats bit for bit."""

    @model_validator(mode="after")
    def _check_learner_keys(self) -> Self:
        probabilities, floors = self.epsilon_annealing_probabilities, self.epsilon_annealing_choices
        if len(probabilities) != len(floors):
            raise ValueError(
                f"epsilon_annealing_probabilities: has {len(probabilities)} entries,"
                f" but epsilon_annealing_choices has {len(floors)}"
            )
        if not math.isclose(sum(probabilities), 1, abs_tol=1e-3):
            raise ValueError(f"epsilon_annealing_probabilities: should sum to 1, not {sum(probabilities):g}")
        if self.reward_clip_vals and self.reward_clip_vals[0] >= self.reward_clip_vals[1]:
            raise ValueError("reward_clip_vals: should be [low, high], with low below high")
        return self

    @property
    def lowest_final_epsilon(self) -> float:
        probabilities = zip(self.epsilon_annealing_choices, self.epsilon_annealing_probabilities, strict=True)
        return min(floor for floor, chance in probabilities if chance > 0)

    def learning_rate_at(self, step: int) -> float:
        left = max(0, 1 - step / self.total_steps) if self.anneal_learning_rate else 1
        drops = sum(step >= drop for drop in self.learning_rate_drop_steps)
        return self.learning_rate * left * self.learning_rate_drop_factor**drops

    def importance_exponent_at(self, step: int) -> float:
        return self.importance_exponent + (1 - self.importance_exponent) * min(1, step / self.total_steps)

    @property
    def replay_steps(self) -> int:
        return min(self.replay_size, self.total_steps)

    @property
    def wants_target_network(self) -> bool:
        return bool(self.target_tau or self.target_update_steps)
