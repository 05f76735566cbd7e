"""Asynchronous deep reinforcement learning for Atari, on CPUs. What is listed here is the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers, which cannot follow `__getattr__`
    from async_rl.api import resume as resume
    from async_rl.api import train as train
    from async_rl.building import make_environment as make_environment
    from async_rl.config.resolve import load_config as load_config
    from async_rl.errors import BadInput as BadInput
    from async_rl.errors import RunFailed as RunFailed
    from async_rl.errors import StopTraining as StopTraining
    from async_rl.evaluation.agent import load as load
    from async_rl.training.first_weights import make_network as make_network
    from learners.action_handler import ActionHandler as ActionHandler
    from learners.action_handler import ActionPolicy as ActionPolicy
    from learners.algorithms import A3C as A3C
    from learners.algorithms import APPO as APPO
    from learners.algorithms import C51 as C51
    from learners.algorithms import DDPG as DDPG
    from learners.algorithms import DQN as DQN
    from learners.algorithms import SAC as SAC
    from learners.algorithms import TD3 as TD3
    from learners.algorithms import NStepQ as NStepQ
    from learners.algorithms import OneStepQ as OneStepQ
    from learners.algorithms import OneStepSarsa as OneStepSarsa
    from learners.algorithms import OptionSAC as OptionSAC
    from learners.algorithms.base import Algorithm as Algorithm
    from learners.algorithms.base import Loss as Loss
    from learners.algorithms.off_policy import OffPolicyAlgorithm as OffPolicyAlgorithm
    from learners.algorithms.target import TargetNetwork as TargetNetwork
    from learners.environment import EnvSpec as EnvSpec
    from learners.frame_buffer import FrameBuffer as FrameBuffer
    from learners.learner import Learner as Learner
    from learners.losses import clipped_surrogate_loss as clipped_surrogate_loss
    from learners.losses import cross_entropy_loss as cross_entropy_loss
    from learners.losses import histogram_loss as histogram_loss
    from learners.losses import huber_loss as huber_loss
    from learners.losses import policy_gradient_loss as policy_gradient_loss
    from learners.losses import temperature_loss as temperature_loss
    from learners.losses import value_loss as value_loss
    from learners.replay import Batch as Batch
    from learners.replay import ReplayBuffer as ReplayBuffer
    from learners.returns import categorical_returns as categorical_returns
    from learners.returns import greedy_values as greedy_values
    from learners.returns import lambda_returns as lambda_returns
    from learners.returns import n_step_returns as n_step_returns
    from learners.returns import one_step_returns as one_step_returns
    from learners.returns import taken as taken
    from learners.rollout import Rollout as Rollout
    from learners.transitions import transitions as transitions
    from networks.field_types import Count as Count
    from networks.field_types import Fraction as Fraction
    from networks.field_types import NonNegative as NonNegative
    from networks.field_types import Positive as Positive
    from networks.heads import CategoricalHead as CategoricalHead
    from networks.heads import DistributionalHead as DistributionalHead
    from networks.heads import Head as Head
    from networks.heads import Outputs as Outputs
    from networks.heads import PolicyHead as PolicyHead
    from networks.heads import QHead as QHead
    from networks.policies import Categorical as Categorical
    from networks.policies import Deterministic as Deterministic
    from networks.policies import Gaussian as Gaussian
    from networks.policies import Greedy as Greedy
    from networks.policies import Policy as Policy
    from networks.policies import SquashedGaussian as SquashedGaussian
    from networks.settings import Defaults as Defaults
    from networks.settings import Fixed as Fixed
    from networks.settings import Needs as Needs

__version__ = "0.2.0"

# Imported on first use, so that the command line can catch Ctrl-C and show its help before torch has loaded.
_EXPORTS = {
    "async_rl.api": "train resume",
    "async_rl.building": "make_environment",
    "async_rl.config.resolve": "load_config",
    "async_rl.errors": "BadInput RunFailed StopTraining",
    "async_rl.evaluation.agent": "load",
    "async_rl.training.first_weights": "make_network",
    "learners.action_handler": "ActionHandler ActionPolicy",
    "learners.algorithms": "A3C APPO C51 DDPG DQN SAC TD3 NStepQ OneStepQ OneStepSarsa OptionSAC",
    "learners.algorithms.base": "Algorithm Loss",
    "learners.algorithms.off_policy": "OffPolicyAlgorithm",
    "learners.algorithms.target": "TargetNetwork",
    "learners.environment": "EnvSpec",
    "learners.frame_buffer": "FrameBuffer",
    "learners.learner": "Learner",
    "learners.losses": "clipped_surrogate_loss cross_entropy_loss histogram_loss huber_loss"
    " policy_gradient_loss temperature_loss value_loss",
    "learners.replay": "Batch ReplayBuffer",
    "learners.returns": "categorical_returns greedy_values lambda_returns n_step_returns one_step_returns taken",
    "learners.rollout": "Rollout",
    "learners.transitions": "transitions",
    "networks.field_types": "Count Fraction NonNegative Positive",
    "networks.heads": "CategoricalHead DistributionalHead Head Outputs PolicyHead QHead",
    "networks.policies": "Categorical Deterministic Gaussian Greedy Policy SquashedGaussian",
    "networks.settings": "Defaults Fixed Needs",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'async_rl' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
