"""The config keys that a learner reads. The defaults here are the 2016 paper's."""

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
    discount: Fraction = 0.99
    """The weight of the next step's return."""
    learning_rate: Positive = 7e-4
    """The rate at step 0."""
    anneal_learning_rate: bool = True
    """Lower the rate in a straight line, to 0 at `total_steps`."""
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
    clip_range: Positive = 0.2
    """How far the ratio of new to old probabilities may move from 1 and still earn a gradient."""

    target_update_steps: Count | None = 10_000
    """Steps between copies to the shared target network, or `null` for no target network."""
    double_q: bool = False
    """Let the learner's network choose the next action, and the target network value it."""
    q_lambda: Fraction = 1
    """λ of Peng's Q(λ); 1 gives the paper's n-step returns."""

    seed: Whole = 0
    """Seeds the first weights, the games and all sampling. One learner repeats bit for bit."""

    @model_validator(mode="after")
    def _check_learner_keys(self) -> Self:
        chances, floors = self.epsilon_annealing_probabilities, self.epsilon_annealing_choices
        if len(chances) != len(floors):
            raise ValueError(
                f"epsilon_annealing_probabilities: has {len(chances)} entries,"
                f" but epsilon_annealing_choices has {len(floors)}"
            )
        if not math.isclose(sum(chances), 1, abs_tol=1e-3):
            raise ValueError(f"epsilon_annealing_probabilities: should sum to 1, not {sum(chances):g}")
        if self.reward_clip_vals and self.reward_clip_vals[0] >= self.reward_clip_vals[1]:
            raise ValueError("reward_clip_vals: should be [low, high], with low below high")
        return self

    @property
    def lowest_floor(self) -> float:
        chances = zip(self.epsilon_annealing_choices, self.epsilon_annealing_probabilities, strict=True)
        return min(floor for floor, chance in chances if chance > 0)

    def learning_rate_at(self, step: int) -> float:
        return self.learning_rate * (max(0, 1 - step / self.total_steps) if self.anneal_learning_rate else 1)
