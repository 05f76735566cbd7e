"""Each algorithm says how to act, and turns a rollout into losses."""

from learners.algorithms.a3c import A3C
from learners.algorithms.appo import APPO
from learners.algorithms.base import Algorithm
from learners.algorithms.q_methods import NStepQ, OneStepQ, OneStepSarsa

ALGORITHMS: dict[str, type[Algorithm]] = {
    "a3c": A3C,
    "appo": APPO,
    "one_step_q": OneStepQ,
    "one_step_sarsa": OneStepSarsa,
    "n_step_q": NStepQ,
}
