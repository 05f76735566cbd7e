"""An algorithm's own state, on its way to and from a checkpoint."""

import io
import pickle
from collections.abc import Mapping
from typing import Any

import torch

from learners.algorithms.base import Algorithm


def saved_state(algorithm: Algorithm) -> dict[str, bytes]:
    """As bytes, since multiprocessing would move a tensor to named shared memory."""
    if not (state := algorithm.state_dict()):
        return {}
    if type(algorithm).load_state_dict is Algorithm.load_state_dict:
        raise TypeError("an algorithm that has a state_dict needs a load_state_dict")
    buffer = io.BytesIO()
    torch.save(state, buffer)
    try:
        _read(buffer.getvalue())  # now, and not when the run is to be resumed
    except pickle.UnpicklingError:
        raise TypeError("a state_dict may hold only tensors and plain Python values, and no NumPy ones") from None
    return {"algorithm": buffer.getvalue()}


def load_state(algorithm: Algorithm, learner_state: Mapping[str, Any] | None) -> None:
    if learner_state and "algorithm" in learner_state:
        algorithm.load_state_dict(_read(learner_state["algorithm"]))


def _read(content: bytes) -> Any:
    return torch.load(io.BytesIO(content), weights_only=True)
