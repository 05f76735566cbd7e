"""Optimizers whose statistics all learners share. A step is one pass over flat memory, without a lock."""

from networks.optimizers.adam import Adam
from networks.optimizers.base import Optimizer
from networks.optimizers.rmsprop import CentredRMSProp, RMSProp
from networks.optimizers.soap import SOAP

OPTIMIZERS: dict[str, type[Optimizer]] = {
    "adam": Adam,
    "soap": SOAP,
    "rmsprop": RMSProp,
    "centred_rmsprop": CentredRMSProp,
}
