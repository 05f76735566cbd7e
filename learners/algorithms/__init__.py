"""Each algorithm says how to act, and turns a rollout into losses."""

from learners.algorithms.a3c import A3C
from learners.algorithms.appo import APPO
from learners.algorithms.base import Algorithm
from learners.algorithms.ddpg import DDPG, TD3
from learners.algorithms.dqn import DQN
from learners.algorithms.q_methods import NStepQ, OneStepQ, OneStepSarsa
from learners.algorithms.sac import SAC

ALGORITHMS: dict[str, type[Algorithm]] = {
    "a3c": A3C,
    "appo": APPO,
    "one_step_q": OneStepQ,
    "one_step_sarsa": OneStepSarsa,
    "n_step_q": NStepQ,
    "dqn": DQN,
    "ddpg": DDPG,
    "td3": TD3,
    "sac": SAC,
}
