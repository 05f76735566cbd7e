"""How an exchange travels through Ray.

Ray sends an object of under 100 kB straight to its receiver, and a larger one through its object store. For a small
network, pieces of that size cost a third as much CPU; for a large one, the store is the cheaper.
"""

import math
from typing import Any

import numpy as np

from async_rl.ray_cluster import import_ray
from async_rl.training.cluster.parameters import Parameters, Reply, Update

_PIECE_BYTES, _MOST_PIECES = 96_000, 24
_SENT_APART = np.empty(0)


class ParameterActor(Parameters):
    def exchange_in_pieces(self, update: Update, *pieces: np.ndarray) -> tuple[Reply | np.ndarray, ...]:
        reply = self.exchange(update._replace(change=np.concatenate(pieces)))
        return reply._replace(weights=_SENT_APART), *np.array_split(reply.weights, len(pieces))


def send(actor: Any, update: Update) -> Reply:
    count = math.ceil(update.change.nbytes / _PIECE_BYTES)
    pieces = np.array_split(update.change, count if count <= _MOST_PIECES else 1)
    call = actor.exchange_in_pieces.options(num_returns=1 + len(pieces))
    reply, *pieces = import_ray().get(call.remote(update._replace(change=_SENT_APART), *pieces))
    return Reply(np.concatenate(pieces), *reply[1:])
