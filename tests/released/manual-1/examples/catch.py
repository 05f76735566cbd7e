"""An environment of your own: catch a falling ball.

python run.py examples/catch.yaml
"""

from typing import Any

import gymnasium
import numpy as np

ROWS, COLUMNS = 8, 5


class Catch(gymnasium.Env[np.ndarray, np.int64]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012
    observation_space = gymnasium.spaces.Box(0, 1, (ROWS, COLUMNS))
    action_space = gymnasium.spaces.Discrete(3)  # left, stay, right

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.row, self.ball, self.paddle = 0, int(self.np_random.integers(COLUMNS)), COLUMNS // 2
        return self.board(), {}

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.row += 1
        self.paddle = min(max(self.paddle + int(action) - 1, 0), COLUMNS - 1)
        landed = self.row == ROWS - 1
        return self.board(), float(landed and self.paddle == self.ball), landed, False, {}

    def board(self) -> np.ndarray:
        board = np.zeros((ROWS, COLUMNS), np.float32)
        board[self.row, self.ball] = board[-1, self.paddle] = 1
        return board

    def render(self) -> Any:
        """Needed only by `watch` and by `pixels: true`."""
        return np.kron(self.board()[..., None], np.full((12, 12, 3), 255)).astype(np.uint8)
