"""Images in any usual layout and type, turned into small frames."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from async_rl.environments.screens import cropped
from async_rl.environments.settings import EnvironmentSettings
from async_rl.errors import BadInput

SHORTEST_SIDE = 32  # anything smaller is a grid, and is not resized
_FLOAT_RANGES = ((0, 1), (-1, 1), (0, 255))  # on any other range, 256 levels might lose what matters


@dataclass(frozen=True)
class ImageFormat:
    channels_last: bool  # whether an axis follows the height and width
    is_rgb: bool
    count: int  # of the RGB images or grey planes in one observation
    low: float = 0
    high: float = 255

    def frame_shape(self, settings: EnvironmentSettings) -> tuple[int, ...]:
        planes = self.count * (3 if self.is_rgb and not settings.grayscale else 1)
        return settings.frame_size if planes == 1 else (planes, *settings.frame_size)

    def to_frame(self, image: np.ndarray, settings: EnvironmentSettings) -> np.ndarray:
        import cv2  # only here: it is slow to import, and Atari training does without it

        if image.dtype != np.uint8 or (self.low, self.high) != (0, 255):
            image = ((image.astype(np.float32) - self.low) * (255 / (self.high - self.low))).clip(0, 255).round()
        planes = np.moveaxis(image, -1, -3) if self.channels_last else image
        pieces = planes.astype(np.uint8, copy=False).reshape(self.count, -1, *planes.shape[-2:]).transpose(0, 2, 3, 1)
        frames = []
        for piece in map(np.ascontiguousarray, pieces):
            grey = cv2.cvtColor(piece, cv2.COLOR_RGB2GRAY) if self.is_rgb and settings.grayscale else piece
            small = cv2.resize(
                cropped(grey, settings.crop_rows), settings.frame_size[::-1], interpolation=cv2.INTER_AREA
            )
            frames.append(np.atleast_3d(small).transpose(2, 0, 1))
        return np.concatenate(frames).reshape(self.frame_shape(settings))


def is_plain_image(space: spaces.Space[Any]) -> bool:
    """[height, width] or [height, width, 1 or 3] bytes: the images that are recognised without `keep_shapes`."""
    shape = space.shape or ()
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8
    return is_bytes and len(shape) >= 2 and shape[2:] in ((), (1,), (3,)) and min(shape[:2]) >= SHORTEST_SIDE


def image_format(space: spaces.Space[Any], is_stack: bool) -> ImageFormat | None:
    """None if it is no image. In a stack, the first axis is time, even if it is three long."""
    if not isinstance(space, spaces.Box) or len(space.shape) < 2:
        return None
    shape, low, high = space.shape, float(space.low.min()), float(space.high.max())
    channels_last = shape[-1] < SHORTEST_SIDE or (len(shape) > 2 and shape[-3] == shape[-2] != shape[-1])
    sides, others = (shape[-3:-1], (*shape[:-3], shape[-1])) if channels_last else (shape[-2:], shape[:-2])
    if len(sides) < 2 or min(sides) < SHORTEST_SIDE:
        return None
    if not (is_plain_image(space) or (low, high) in _FLOAT_RANGES):
        return None
    is_rgb = others[is_stack:][-1:] == (3,)
    return ImageFormat(
        channels_last, is_rgb, math.prod(others) // (3 if is_rgb else 1), 0 if low > 0 else low, high or 1
    )


def any_image_to_frame(image: Any, settings: EnvironmentSettings, in_colour: bool | None = None) -> np.ndarray:
    """For one image of any size, such as `env.render()` gives. Floats of at most 1 are taken to span 0 to 1."""
    image = np.asarray(image)
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise BadInput(f"an image is needed, such as env.render() gives, not an array of shape {image.shape}")
    image = np.atleast_3d(image)[..., :3]
    in_colour = not settings.grayscale if in_colour is None else in_colour
    if in_colour and image.shape[2] == 1:
        image = image.repeat(3, axis=2)
    if image.dtype.kind == "f" and image.min() < 0:
        raise BadInput(f"an image of floats should span 0 to 1, or 0 to 255, and this one has {image.min():g}")
    high = 1 if image.dtype.kind in "fb" and image.max() <= 1 else 255
    if settings.grayscale == in_colour:
        settings = settings.model_copy(update={"grayscale": not in_colour})
    return ImageFormat(True, image.shape[2] == 3, 1, 0, high).to_frame(image, settings)
