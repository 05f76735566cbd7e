"""Changes to replayed images that leave the best action nearly as it was."""

import numpy as np


def shifted_rows(states: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Moves all frames of each state, [batch, phi_length, height, width], down by its shift. Edge rows fill the gap."""
    batch, phi_length, height, width = states.shape
    rows = (np.arange(height) - shifts[:, None, None]).clip(0, height - 1)
    first_rows = height * np.arange(batch * phi_length).reshape(batch, phi_length, 1)
    shifted: np.ndarray = states.reshape(-1, width).take(first_rows + rows, axis=0)
    return shifted
