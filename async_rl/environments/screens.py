"""From a screen to a small grey frame, compiled."""

import numpy as np
from numba import njit

from async_rl.errors import BadInput

_IMAGE = "uint8[:, ::1]"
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


@njit(f"int64[::1]({_IMAGE})", nogil=True, cache=True)
def _first_alike(image: np.ndarray) -> np.ndarray:
    """For each row, where the stretch of equal rows that it is in begins."""
    first = np.zeros(len(image), np.int64)
    for y in range(1, len(image)):
        above, row, difference = image[y - 1], image[y], np.uint8(0)
        for x in range(len(row)):
            difference = np.uint8(difference | row[x] ^ above[x])
        first[y] = y if difference else first[y - 1]
    return first


@njit(
    f"void({_IMAGE}, uint64[:, ::1], float32[:, ::1], uint64[:, ::1], float32[:, ::1], {_IMAGE})",
    nogil=True,
    cache=True,
)
def _resize(
    image: np.ndarray,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    line, totals = np.empty(image.shape[1], np.float32), np.empty(out.shape[1], np.float32)
    first_alike = _first_alike(image)
    for y in range(out.shape[0]):
        if y and first_alike[rows[-1, y]] <= rows[0, y - 1]:  # the same picture lies under this row and the last
            for x in range(out.shape[1]):
                out[y, x] = out[y - 1, x]
            continue
        line[:] = 0
        for k in range(len(rows)):
            source, weight = image[rows[k, y]], row_weights[k, y]
            for x in range(len(line)):
                line[x] += weight * np.float32(source[x])
        totals[:] = 0.5
        for k in range(len(columns)):
            for x in range(len(totals)):
                totals[x] += column_weights[k, x] * line[columns[k, x]]
        for x in range(len(totals)):
            out[y, x] = np.int32(totals[x])


def _coverage(source: int, target: int) -> tuple[np.ndarray, np.ndarray]:
    """A column for each of `target` pixels: the `source` pixels under it, and the share of its area that each has."""
    edges = np.arange(target + 1) * source / target
    starts, ends = edges[:-1], edges[1:]
    pixels = np.floor(starts) + np.arange(int((np.ceil(ends) - np.floor(starts)).max()))[:, None]
    overlaps = (np.minimum(pixels + 1, ends) - np.maximum(pixels, starts)).clip(min=0)
    return pixels.clip(max=source - 1).astype(np.uint64), (overlaps * target / source).astype(np.float32)


def cropped(picture: np.ndarray, rows: tuple[int, int] | None) -> np.ndarray:
    if rows and not rows[0] < rows[1] <= len(picture):
        raise BadInput(f"crop_rows should be [from, to] within the picture's {len(picture)} rows, not {list(rows)}")
    return picture[slice(*rows)] if rows else picture


class AreaResize:
    """Averages areas, as fast at any ratio as at a whole one. It shrinks to within a grey level of `cv2.INTER_AREA`."""

    def __init__(self, source: tuple[int, ...], target: tuple[int, int]) -> None:
        self._tables = (*_coverage(source[0], target[0]), *_coverage(source[1], target[1]))

    def __call__(self, image: np.ndarray, out: np.ndarray) -> None:
        _resize(image, *self._tables, out)
