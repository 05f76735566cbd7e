"""Algorithms with tables for networks, so that their losses can be worked out by hand."""

import numpy as np
import torch
from torch import nn

from learners.algorithms import ALGORITHMS
from learners.exploration import Exploration
from learners.meter import Meter
from networks.heads import Head, Outputs
from networks.network import Network
from networks.optimizers import OPTIMIZERS
from networks.policies import Categorical, Greedy
from networks.shared import SharedNetwork

# A row for each of three states. The two networks disagree on the best action in each.
ONLINE, TARGET = [[1.0, 2], [4, 3], [5, 6]], [[99.0, 99], [10, 20], [40, 30]]


class Table(nn.Module):
    def __init__(self, values):
        super().__init__()
        self.values = nn.Parameter(torch.tensor(values))

    def forward(self, states):
        return self.values[states.flatten().long()]


class AsQ(Head):
    policy = Greedy

    def forward(self, q):
        return Outputs(q, q.amax(-1))


class AsPolicy(Head):
    policy = Categorical

    def forward(self, columns):
        return Outputs(columns[..., :-1], columns[..., -1])


def optimizer(name, **keys):
    return OPTIMIZERS[name](OPTIMIZERS[name].Settings(**keys))


def on_tables(name, table=ONLINE, head=None, target=TARGET, **keys):
    algorithm, rng = ALGORITHMS[name], np.random.default_rng(0)
    settings = algorithm.Settings(**{"random_policy": False, **keys})
    has_q = "double_q" in algorithm.Settings.model_fields
    module = Network(Table(table), None, head or (AsQ() if has_q else AsPolicy()))
    shared = SharedNetwork(module, optimizer("rmsprop"), target=has_q, num_learners=1)
    if has_q:
        shared.arrays["target"][:] = np.ravel(target)
    return algorithm(shared, settings, Exploration(settings, [0.0], 2, rng), Meter(), rng)
