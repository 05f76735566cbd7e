"""How a Gymnasium environment's observations become frames, and whether they are what it declared."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from async_rl.environments.images import SHORTEST_SIDE, ImageFormat, any_image_to_frame, image_format, is_plain_image
from async_rl.environments.settings import GymSettings
from async_rl.errors import BadInput
from networks.parts import Part

Path = tuple[Any, ...]
_FRAMES_BETWEEN_CHECKS = 101  # of the values, which cost more to check than the shape and type


class _Leaf(NamedTuple):
    path: Path
    space: spaces.Space[Any]
    part: Part
    convert: Callable[[Any], np.ndarray]


class Observations:
    """One image becomes a frame of bytes. Anything else becomes a flat vector of floats, with any `mask` at its end.

    That vector is `gymnasium.spaces.flatten`'s, but for images, which are shrunk first. `parts` says what lies where.
    """

    def __init__(
        self,
        space: spaces.Space[Any],
        settings: GymSettings,
        is_stack: bool,
        mask_size: int,
        warn: Callable[[str], None],
    ) -> None:
        self._settings, self._warn, self._count = settings, warn, 0
        self._warned: set[str] = set()
        self.is_stacked = is_stack
        if settings.pixels:
            shape = ImageFormat(True, True, 1).frame_shape(settings)
            self._leaves = [_Leaf((), space, Part("", "image", shape), partial(any_image_to_frame, settings=settings))]
        else:
            self._leaves = [self._leaf(path, each, is_stack) for path, each in _leaves(space)]
        if not self._leaves:
            raise BadInput("its observation space is empty")
        parts = tuple(leaf.part for leaf in self._leaves)
        self._is_one_image = len(parts) == 1 and parts[0].kind == "image" and not mask_size
        size = sum(part.size for part in parts)
        self.frame_shape = parts[0].shape if self._is_one_image else (size + mask_size,)
        self.frame_dtype = np.dtype(np.uint8 if self._is_one_image else np.float32)
        is_one_vector = all(part.kind == "vector" for part in parts)
        self.parts = (
            (Part("", "vector", (size,)),) * bool(mask_size) if is_one_vector else parts * (not self._is_one_image)
        )

    def to_frame(self, observation: Any, mask: np.ndarray | None = None) -> np.ndarray:
        self._count += 1
        thorough = self._count <= 2 or self._count % _FRAMES_BETWEEN_CHECKS == 0
        return self._join([leaf.convert(self._checked(leaf, observation, thorough)) for leaf in self._leaves], mask)

    def to_frame_leniently(self, observation: Any, mask: np.ndarray | None = None) -> np.ndarray:
        """For `Agent.act`, whose caller may bring one image at any size, or a vector as a list."""
        leaf = self._leaves[0]
        if leaf.path or not (self._settings.pixels or isinstance(leaf.space, spaces.Box)):
            return self.to_frame(observation, mask)
        array = np.asarray(observation)
        is_another_image = array.shape != leaf.space.shape or array.dtype.kind == "f"
        if leaf.part.kind == "image" and is_plain_image(leaf.space) and is_another_image:
            return self._join([any_image_to_frame(array, self._settings, len(leaf.part.shape) == 3)], mask)
        if leaf.part.kind != "vector":
            return self.to_frame(observation, mask)
        if array.size != leaf.part.size:
            raise BadInput(f"the agent takes {leaf.part.size} numbers, and this observation has {array.size}")
        return self._join([leaf.convert(observation)], mask)

    def picture(self, frame: np.ndarray) -> np.ndarray:
        """A frame as a person can see it, [height, width, RGB], for an environment that cannot render."""
        leaf = max(self._leaves, key=lambda leaf: (leaf.part.kind == "image", leaf.part.kind == "grid"))
        start = sum(each.part.size for each in self._leaves[: self._leaves.index(leaf)])
        values = frame.ravel()[start : start + leaf.part.size].reshape(leaf.part.shape).astype(np.float32)
        planes: np.ndarray = np.atleast_2d(np.moveaxis(values, -1, -3) if leaf.part.channels_last else values)
        planes = planes.reshape(-1, *planes.shape[-2:])
        if leaf.part.kind != "image":
            planes = 255 * (planes - planes.min()) / (np.ptp(planes) or 1)
        rgb = planes if len(planes) == 3 else planes.max(axis=0, keepdims=True).repeat(3, axis=0)
        scale = max(1, 8 * SHORTEST_SIDE // max(rgb.shape[1:]))
        return np.kron(rgb.transpose(1, 2, 0), np.ones((scale, scale, 1))).astype(np.uint8)

    def _join(self, pieces: list[np.ndarray], mask: np.ndarray | None) -> np.ndarray:
        if self._is_one_image or (len(pieces) == 1 and mask is None):
            return pieces[0]
        return np.concatenate(
            [piece.ravel() for piece in (*pieces, *(() if mask is None else (mask,)))], dtype=np.float32
        )

    def _leaf(self, path: Path, space: spaces.Space[Any], is_stack: bool) -> _Leaf:
        name, settings = ".".join(map(str, path)), self._settings
        if not _is_flattenable(space):
            remedy = (
                "gymnasium.wrappers:FilterObservation: {filter_keys: [...]}" if path else "your own ObservationWrapper"
            )
            raise BadInput(
                f"{_subject(path)} is a {type(space).__name__}, which is no fixed number of numbers;"
                f" drop or convert it under the key wrappers, as with {{{remedy}}}"
            )
        if settings.keep_shapes:
            image = image_format(space, is_stack)
        else:
            is_image = not path and is_plain_image(space)
            image = ImageFormat(len(space.shape or ()) == 3, (space.shape or ())[2:] == (3,), 1) if is_image else None
        if image:
            self.is_stacked |= image.count > 1
            part = Part(name, "image", image.frame_shape(settings))
            return _Leaf(path, space, part, lambda value: image.to_frame(np.asarray(value), settings))
        grid = _grid(name, space, is_stack) if settings.keep_shapes else None
        return _Leaf(path, space, grid or Part(name, "vector", (spaces.flatdim(space),)), partial(_flat, space))

    def _checked(self, leaf: _Leaf, observation: Any, thorough: bool) -> Any:
        if self._settings.pixels:
            return observation
        try:
            value = reduce(getitem, leaf.path, observation)
        except KeyError, IndexError, TypeError:
            raise BadInput(f"{_subject(leaf.path)} is declared, but missing from {_described(observation)}") from None
        space = leaf.space
        if isinstance(space, spaces.Box):
            if thorough or type(value) is not np.ndarray or value.shape != space.shape or value.dtype != space.dtype:
                self._check_box(leaf, space, value, thorough)
        elif not (space.contains(value) or space.contains(_whole(value, space))):
            raise BadInput(f"{_misfit(leaf, value)}, with the value {value}")
        return _whole(value, space)

    def _check_box(self, leaf: _Leaf, space: spaces.Box, value: Any, thorough: bool) -> None:
        try:
            array = np.asarray(value)
        except ValueError:
            raise BadInput(_misfit(leaf, value)) from None
        is_same_numbers = array.size == np.prod(space.shape) and (
            leaf.part.kind == "vector" or array.squeeze().shape == np.empty(space.shape, bool).squeeze().shape
        )
        if (
            array.dtype.kind not in "biuf"
            or not is_same_numbers
            or (leaf.part.kind == "image" and array.ndim != len(space.shape))
        ):
            raise BadInput(_misfit(leaf, value))
        is_rounded = space.dtype.kind != "f" or (leaf.part.kind == "image" and space.high.max() == 255)
        if is_rounded and array.dtype.kind == "f" and np.abs(array).max() <= 1 and (array % 1 != 0).any():
            raise BadInput(f"{_misfit(leaf, value)}, with fractions that would all be rounded away")
        if thorough and not np.isfinite(array).all():
            raise BadInput(f"{_misfit(leaf, value)}, with numbers that are not finite")
        if type(value) is not np.ndarray or (array.shape, array.dtype) != (space.shape, space.dtype):
            self._warn_once(f"{_misfit(leaf, value)}; it is converted")
        if (
            thorough
            and ((array.ravel() < space.low.ravel() - 1e-4) | (array.ravel() > space.high.ravel() + 1e-4)).any()
        ):
            if leaf.part.kind == "image" and array.max() > 2 * space.high.max():
                raise BadInput(f"{_misfit(leaf, value)}, with values up to {array.max():g}, which would all be white")
            self._warn_once(f"{_misfit(leaf, value)}, with values beyond those bounds")

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._warn(f"env: {text}")


def _leaves(space: spaces.Space[Any], path: Path = ()) -> Iterator[tuple[Path, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _leaves(inner, (*path, key))
    else:
        yield path, space


def _is_flattenable(space: spaces.Space[Any]) -> bool:
    try:
        return bool(space.is_np_flattenable and spaces.flatdim(space))
    except NotImplementedError, ValueError:
        return False


def _grid(name: str, space: spaces.Space[Any], is_stack: bool) -> Part | None:
    """A small table may be anything, such as a row for each car. So a grid has three axes, or an image's size."""
    shape = tuple(map(int, space.shape or ())) if isinstance(space, spaces.Box | spaces.MultiBinary) else ()
    if len(shape) == 2 and min(shape) >= SHORTEST_SIDE:
        return Part(name, "grid", (1, *shape))
    if len(shape) < 3:
        return None
    first, middle, last = shape[-3:]
    channels_last = first == middle or (middle != last and abs(first - middle) < abs(middle - last))  # the squarer way
    channels_last &= not (is_stack and len(shape) == 3)
    return Part(name, "grid", shape, channels_last) if min(middle, first if channels_last else last) >= 3 else None


def _flat(space: spaces.Space[Any], value: Any) -> np.ndarray:
    """With the discrete spaces one-hot."""
    if isinstance(space, spaces.Box):
        return np.array(value, np.float32).ravel()
    return np.asarray(spaces.flatten(space, value), np.float32)


def _whole(value: Any, space: spaces.Space[Any]) -> Any:
    """`3.0`, `True` or `[3]` for a discrete space, as its own type; anything else as it is."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary) and type(value) is not int:
        array = np.asarray(value)
        if array.dtype.kind in "biuf" and array.size == np.prod(space.shape or ()) and (array % 1 == 0).all():
            return array.astype(space.dtype).reshape(space.shape)
    return value


def _subject(path: Path) -> str:
    return f"the observation's part {'.'.join(map(str, path))}" if path else "the observation"


def _described(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype} of shape {value.shape}"
    if isinstance(value, dict):
        return f"a dict of {', '.join(map(str, value))}"
    return f"a {type(value).__name__}" + (f" of length {len(value)}" if isinstance(value, list | tuple) else "")


def _misfit(leaf: _Leaf, value: Any) -> str:
    space = leaf.space
    declared = " ".join(str(space).split())
    if isinstance(space, spaces.Box):
        declared = f"{space.dtype} of shape {space.shape}, from {space.low.min():g} to {space.high.max():g}"
    return f"{_subject(leaf.path)} is declared as {declared}, and is {_described(value)}"
