"""The global generators of Python, NumPy and torch, which environments and plug-ins may draw from."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch

_GLOBAL_STREAM = 2**30  # keeps these apart from the generators that take the same seed


def seed_globals(seed: Sequence[int]) -> None:
    for_python, for_numpy, for_torch = np.random.SeedSequence([*seed, _GLOBAL_STREAM]).generate_state(3).tolist()
    random.seed(for_python)
    np.random.seed(for_numpy)
    torch.manual_seed(for_torch)


@contextmanager
def borrowed_globals(seed: Sequence[int] = (0,)) -> Iterator[None]:
    """Seeds them, and afterwards leaves them as the caller's script had them."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        seed_globals(seed)
        try:
            yield
        finally:
            random.setstate(of_python)
            np.random.set_state(of_numpy)
