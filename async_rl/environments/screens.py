"""From a screen to a small grey frame, compiled."""

import numpy as np

from async_rl.errors import BadInput
from networks.jit import njit

Coverage = tuple[np.ndarray, np.ndarray]  # see `_coverage`
_IMAGE, _IMAGES, _COVERAGE = "uint8[:, ::1]", "uint8[:, :, ::1]", "Tuple((uint64[:, ::1], float32[:, ::1]))"
_RUN = np.uint64(8)  # pixels that are compared as one number
UNKNOWN_COLOUR = -1


@njit("boolean(uint64[::1], uint64, uint64[::1], uint64, uint64)", nogil=True, cache=True, inline="always")
def _differ(a: np.ndarray, a_start: int, b: np.ndarray, b_start: int, count: int) -> bool:
    difference = np.uint64(0)
    for i in range(count):  # unsigned indices spare numba its test for negative ones
        difference |= a[a_start + i] ^ b[b_start + i]
    return bool(difference)


@njit(f"boolean({_IMAGE}, int16[::1], {_IMAGE})", nogil=True, cache=True)
def to_grey(screen: np.ndarray, palette: np.ndarray, grey: np.ndarray) -> bool:
    """`grey[:] = palette[screen]`, for a width that divides by 8. False if the palette lacks one of the colours.

    Most of an Atari screen repeats the row above, so runs of eight such pixels are copied, not looked up.
    """
    pixels, greys = screen.reshape(-1), grey.reshape(-1)
    runs, grey_runs, row = pixels.view(np.uint64), greys.view(np.uint64), np.uint64(screen.shape[1] // 8)
    all_greys = 0
    for y in range(np.uint64(len(screen))):
        start = y * row
        if y:
            for i in range(row):
                grey_runs[start + i] = grey_runs[start - row + i]
        if y == 0 or _differ(runs, start, runs, start - row, row):
            for run in range(start, start + row):
                if y == 0 or runs[run] != runs[run - row]:
                    for pixel in range(run * _RUN, run * _RUN + _RUN):
                        all_greys |= palette[pixels[pixel]]
                        greys[pixel] = palette[pixels[pixel]]
    return all_greys >= 0


@njit(f"boolean({_IMAGE}, {_IMAGE}, int16[::1], {_IMAGE})", nogil=True, cache=True)
def brighten(screen: np.ndarray, earlier: np.ndarray, palette: np.ndarray, grey: np.ndarray) -> bool:
    """Turns the `grey` of an `earlier` screen into the brighter of the two. False as for `to_grey`.

    Little changes from one frame to the next, and only that is looked up.
    """
    pixels, greys = screen.reshape(-1), grey.reshape(-1)
    runs, earlier_runs, row = (
        pixels.view(np.uint64),
        earlier.reshape(-1).view(np.uint64),
        np.uint64(screen.shape[1] // 8),
    )
    all_greys = 0
    for y in range(np.uint64(len(screen))):
        start = y * row
        if _differ(runs, start, earlier_runs, start, row):
            for run in range(start, start + row):
                if runs[run] != earlier_runs[run]:
                    for pixel in range(run * _RUN, run * _RUN + _RUN):
                        all_greys |= palette[pixels[pixel]]
                        greys[pixel] = max(greys[pixel], palette[pixels[pixel]])
    return all_greys >= 0


@njit(
    f"void({_IMAGE}, {_COVERAGE}, {_COVERAGE}, int64, float32[::1], float32[::1], uint8[::1])", nogil=True, cache=True
)
def _average_row(
    image: np.ndarray, down: Coverage, across: Coverage, y: int, line: np.ndarray, totals: np.ndarray, out: np.ndarray
) -> None:
    (rows, row_weights), (columns, column_weights) = down, across
    line[:] = 0
    for k in range(len(rows)):
        source, weight = image[rows[k, y]], row_weights[k, y]
        if weight:
            for x in range(len(line)):
                line[x] += weight * np.float32(source[x])
    totals[:] = 0.5
    for k in range(len(columns)):
        for x in range(len(totals)):
            totals[x] += column_weights[k, x] * line[columns[k, x]]
    for x in range(len(totals)):
        out[x] = np.int32(totals[x])


@njit(f"void({_IMAGES}, {_IMAGE}, {_IMAGE}, {_COVERAGE}, {_COVERAGE}, {_IMAGES})", nogil=True, cache=True)
def _resize(
    images: np.ndarray, changed: np.ndarray, repeats: np.ndarray, down: Coverage, across: Coverage, frames: np.ndarray
) -> None:
    """Redoes the rows of each frame that lie over changed lines. `repeats` keeps which lines equal the one above."""
    (_, height, width), rows = images.shape, down[0]
    line, totals = np.empty(width, np.float32), np.empty(frames.shape[2], np.float32)
    last_changed, last_unlike = np.empty(height, np.int64), np.empty(height, np.int64)  # at or above each line
    for index in range(len(images)):
        image, frame, newest, unlike = images[index], frames[index], -1, 0
        for y in range(height):
            newest = y if changed[index, y] else newest
            if y and newest >= y - 1:
                above, here, difference = image[y - 1], image[y], np.uint8(0)
                for x in range(width):
                    difference = np.uint8(difference | here[x] ^ above[x])
                repeats[index, y] = difference == 0
            unlike = unlike if repeats[index, y] else y
            last_changed[y], last_unlike[y] = newest, unlike
        for y in range(len(frame)):
            top, bottom = np.int64(rows[0, max(y - 1, 0)]), rows[-1, y]
            if y and last_unlike[bottom] <= top:  # the same image lies under this row and the last
                for x in range(frame.shape[1]):
                    frame[y, x] = frame[y - 1, x]
            elif last_changed[bottom] >= top:
                _average_row(image, down, across, y, line, totals, frame[y])


def _coverage(source: int, target: int) -> Coverage:
    """A column for each of `target` pixels: the `source` pixels under it, and the share of its area that each has."""
    edges = np.arange(target + 1) * source / target
    starts, ends = edges[:-1], edges[1:]
    pixels = np.floor(starts) + np.arange(int((np.ceil(ends) - np.floor(starts)).max()))[:, None]
    overlaps = (np.minimum(pixels + 1, ends) - np.maximum(pixels, starts)).clip(min=0)
    return pixels.clip(max=source - 1).astype(np.uint64), (overlaps * target / source).astype(np.float32)


def cropped(image: np.ndarray, rows: tuple[int, int] | None) -> np.ndarray:
    if rows and not rows[0] < rows[1] <= len(image):
        raise BadInput(f"crop_rows should be [from, to] within the image's {len(image)} rows, not {list(rows)}")
    return image[slice(*rows)] if rows else image


class ChangingFrames:
    """The small frames of a batch of images that change in place, a few lines at a time, as `changed` says.

    It averages areas, as fast at any ratio as at a whole one, to within a grey level of `cv2.INTER_AREA`.
    """

    def __init__(
        self, images: np.ndarray, changed: np.ndarray, rows: tuple[int, int] | None, size: tuple[int, int]
    ) -> None:
        self._images, self._changed, self._repeats = images, changed, np.zeros_like(changed)
        height, width = cropped(images[0], rows).shape
        lines, weights = _coverage(height, size[0])
        self._coverages = ((lines + np.uint64(rows[0] if rows else 0), weights), _coverage(width, size[1]))
        self._frames = np.zeros((len(images), *size), np.uint8)

    def update(self) -> np.ndarray:
        _resize(self._images, self._changed, self._repeats, *self._coverages, self._frames)
        return self._frames.copy()  # the next update builds on them, so nobody else may change them

    def afresh(self, index: int) -> np.ndarray:
        """One image's frame, as a new array. The next update must have all of that image's lines as changed."""
        everything, frame = np.ones_like(self._changed[:1]), np.empty_like(self._frames[:1])
        _resize(self._images[index : index + 1], everything, 0 * everything, *self._coverages, frame)
        return np.asarray(frame[0])


class ColourFrames:
    """The same for images whose bytes stand for `colours`, [256, RGB]. A frame is [RGB, height, width]."""

    def __init__(
        self,
        images: np.ndarray,
        changed: np.ndarray,
        rows: tuple[int, int] | None,
        size: tuple[int, int],
        colours: np.ndarray,
    ) -> None:
        self._images, self._changed, self._colours = images, changed, np.ascontiguousarray(colours.T)
        self._planes = np.zeros((len(images), 3, *images.shape[1:]), np.uint8)
        self._planes_changed = np.zeros(self._planes.shape[:-1], np.uint8)
        flat = self._planes.reshape(-1, *images.shape[1:]), self._planes_changed.reshape(-1, images.shape[1])
        self._shrunk = ChangingFrames(*flat, rows, size)

    def update(self) -> np.ndarray:
        indices, lines = self._changed.nonzero()
        self._planes[indices, :, lines] = self._colours.take(self._images[indices, lines], axis=1).swapaxes(0, 1)
        self._planes_changed[:] = self._changed[:, None]
        frames = self._shrunk.update()
        return frames.reshape(-1, 3, *frames.shape[1:])

    def afresh(self, index: int) -> np.ndarray:
        self._planes[index] = self._colours.take(self._images[index], axis=1)
        return np.stack([self._shrunk.afresh(3 * index + plane) for plane in range(3)])
