"""Changes to replayed images that leave the best action nearly as it was."""

import numpy as np


def shifted_rows(states: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Moves all frames of each state, [batch, ..., height, width], down by its shift. Edge rows fill the gap."""
    batch, height, width = len(states), *states.shape[-2:]
    planes = states[0].size // (height * width)
    rows = (np.arange(height) - shifts[:, None, None]).clip(0, height - 1)
    first_rows = height * np.arange(batch * planes).reshape(batch, planes, 1)
    shifted: np.ndarray = states.reshape(-1, width).take(first_rows + rows, axis=0)
    return shifted.reshape(states.shape)
