"""The config keys of every kind of environment."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from networks.field_types import Count, Whole
from networks.settings import Defaults, Fixed, OnlyFor, Settings


def _square_if_one_number(size: Any) -> Any:
    return size if isinstance(size, list | tuple) else (size, size)


class EnvironmentSettings(Settings):
    """The environment"""

    env: Annotated[str, Fixed]
    """An Atari game (`breakout`, `ALE/Breakout-v5`, `BreakoutNoFrameskip-v4`), a Gymnasium id, or a plug-in."""
    skip_frame: Count = 4
    """The frame skip: an action is repeated for this many frames, and their rewards are added up."""
    frame_size: Annotated[tuple[Count, Count], BeforeValidator(_square_if_one_number), Fixed, OnlyFor("images")] = (
        84,
        84,
    )
    """Images are turned grey and resized to `[height, width]`; one number means a square."""
    crop_rows: Annotated[tuple[Whole, Whole] | None, Fixed, OnlyFor("images")] = Field(None, examples=[(34, 194)])
    """Keep only the rows `[from, to]` of each image, before it is resized. Row `to` is the first that is dropped."""
    max_game_frames: Count | None = None
    """Truncate an episode after this many frames, not counting the no-ops. Its last value is bootstrapped."""

    @property
    def max_episode_steps(self) -> int | None:
        return self.max_game_frames and -(-self.max_game_frames // self.skip_frame)


IMAGE_DEFAULTS = Defaults().on(
    "images", network="small", frame_size=(46, 46), subtract_background=True, total_steps=10_000_000
)
