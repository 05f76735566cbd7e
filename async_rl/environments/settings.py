"""The config keys of every kind of environment, and those of Gymnasium's."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from async_rl.storage.step_log import EPISODE_COLUMNS
from networks.field_types import Count, Whole, at_most
from networks.settings import Bookkeeping, Defaults, Fixed, OnlyFor, Rule, Settings

Side = Annotated[Count, at_most(512)]


def _square_if_one_number(size: Any) -> Any:
    return size if isinstance(size, list | tuple) else (size, size)


def _plain(value: Any) -> Any:
    """What a checkpoint can hold, and config.yaml can say."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.generic | Path):
        return value.item() if isinstance(value, np.generic) else str(value)
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise ValueError(f"cannot store a {type(value).__name__}; give env as a function that passes it on")


def _as_list(value: Any) -> Any:
    return [] if value is None else value if isinstance(value, list | tuple) else [value]


def _arguments(value: Any) -> Any:
    if not isinstance(value or {}, Mapping):
        raise ValueError("should be a mapping, like {size: 5}")
    return _plain(value or {})


def _wrappers(entries: list[Any]) -> list[Any]:
    for entry in entries:
        is_one_pair = isinstance(entry, Mapping) and len(entry) == 1
        name, arguments = next(iter(entry.items())) if is_one_pair else (entry, None)
        if not (isinstance(name, str) and ":" in name and isinstance(arguments or {}, Mapping)):
            raise ValueError("should be a list of module:name, or of {module:name: {argument: value}}")
    return list(map(_plain, entries))


def wrapper_entries(wrappers: list[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    for entry in wrappers:
        yield from [(entry, {})] if isinstance(entry, str) else ((name, each or {}) for name, each in entry.items())


class EnvironmentSettings(Settings):
    """The environment"""

    env: Annotated[str, Fixed]
    """An Atari game (`breakout`, `ALE/Breakout-v5`, `BreakoutNoFrameskip-v4`), a Gymnasium id, or a plug-in."""
    skip_frame: Annotated[Count, Rule] = 4
    """The frame skip: an action is repeated for this many frames, and their rewards are added up."""
    frame_size: Annotated[tuple[Side, Side], BeforeValidator(_square_if_one_number), Fixed, OnlyFor("images")] = (
        84,
        84,
    )
    """Images are resized to `[height, width]`; one number means a square."""
    grayscale: Annotated[bool, Fixed, OnlyFor("images")] = True
    """Turn colour images grey, or keep their red, green and blue."""
    crop_rows: Annotated[tuple[Whole, Whole] | None, Fixed, OnlyFor("images")] = Field(None, examples=[(34, 194)])
    """Keep only the rows `[from, to]` of each image, before it is resized. Row `to` is the first that is dropped."""
    max_game_frames: Annotated[Count | None, Rule] = None
    """Truncate an episode after this many frames, not counting the no-ops. Its last value is bootstrapped."""

    @property
    def max_episode_steps(self) -> int | None:
        return self.max_game_frames and -(-self.max_game_frames // self.skip_frame)


class GymSettings(EnvironmentSettings):
    """Gymnasium"""

    env_kwargs: Annotated[dict[str, Any], BeforeValidator(_arguments), Rule] = {}  # noqa: RUF012
    """Arguments for the environment, as a mapping. `env_kwargs.size=5` sets one."""
    wrappers: Annotated[list[Any], BeforeValidator(_as_list), AfterValidator(_wrappers), Rule] = []  # noqa: RUF012
    """A list of `module:name`, or of `{module:name: {arguments}}`, from the innermost."""
    pixels: Annotated[bool, Fixed] = False
    """Learn from the images that the environment renders, in place of its observations."""
    keep_shapes: Annotated[bool, Fixed] = False
    """Recognise [any image, grids and parts](environments.md#observations). Off for `mlp`, `flat` and plug-ins."""
    action_masks: Annotated[bool, Fixed] = False
    """Keep to the [legal actions](environments.md#actions). On if the environment says which they are."""
    joint_actions: Annotated[bool, Fixed] = False
    """Give each combination of MultiDiscrete or MultiBinary actions an output of its own. On for the Q methods."""
    info_keys: Annotated[tuple[str, ...], BeforeValidator(_as_list), Bookkeeping] = ()
    """Values from each episode's last `info` to log, as in `[is_success]`."""

    @property
    def info_columns(self) -> dict[str, str]:
        """Each key by its column in episodes.csv, which is its own name unless that is taken."""
        return {f"info_{key}" if key in EPISODE_COLUMNS else key: key for key in self.info_keys}


IMAGE_DEFAULTS = Defaults().on(
    "images", network="small", frame_size=(46, 46), subtract_background=True, total_steps=10_000_000
)
