"""Each algorithm has its own keys, defaults and head, says how to act, and turns experience into losses."""

from learners.algorithms.a3c import A3C
from learners.algorithms.appo import APPO
from learners.algorithms.base import Algorithm
from learners.algorithms.c51 import C51
from learners.algorithms.ddpg import DDPG, TD3
from learners.algorithms.dqn import DQN
from learners.algorithms.option_sac import OptionSAC
from learners.algorithms.q_methods import NStepQ, OneStepQ, OneStepSarsa
from learners.algorithms.sac import SAC

ALGORITHMS: dict[str, type[Algorithm]] = {
    "a3c": A3C,
    "appo": APPO,
    "one_step_q": OneStepQ,
    "one_step_sarsa": OneStepSarsa,
    "n_step_q": NStepQ,
    "dqn": DQN,
    "c51": C51,
    "ddpg": DDPG,
    "td3": TD3,
    "sac": SAC,
    "option_sac": OptionSAC,
}
