"""Algorithms with tables for networks, so that their losses can be worked out by hand."""

import numpy as np
import torch
from torch import nn

from learners.algorithms import ALGORITHMS
from learners.exploration import Exploration
from learners.meter import Meter
from learners.settings import LearnerSettings
from networks.heads import Head, Outputs
from networks.network import Network
from networks.optimizers import RMSProp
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


def on_tables(name, table=ONLINE, **keys):
    method, settings, rng = ALGORITHMS[name], LearnerSettings(**keys), np.random.default_rng(0)
    module = Network(Table(table), None, AsQ() if method.head == "q" else AsPolicy())
    shared = SharedNetwork(module, RMSProp(0.99, 0.1), target=method.head == "q", num_learners=1)
    if method.head == "q":
        shared.arrays["target"][:] = np.ravel(TARGET)
    return method(shared, settings, Exploration(settings, [0.0], 2, rng), Meter(), rng)
