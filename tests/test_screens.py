"""The compiled preprocessing against its plain twins."""

import cv2
import numpy as np
import pytest

from async_rl.environments.screens import UNKNOWN_COLOUR, ChangingFrames, brighten, to_grey


def blocky_screen(height=210):
    rng = np.random.default_rng(0)
    screen = rng.integers(256, size=(height, 160), dtype=np.uint8).repeat(rng.integers(1, 20, height), axis=0)[:height]
    screen[rng.random(screen.shape) < 0.0005] = 255
    return screen


def test_grey_is_a_lookup_in_the_palette():
    screen, palette = blocky_screen(), np.random.default_rng(1).permutation(256).astype(np.int16)
    grey = np.zeros_like(screen)
    assert to_grey(screen, palette, grey)
    assert np.array_equal(grey, palette[screen])
    palette[screen[-1, -1]] = UNKNOWN_COLOUR
    assert not to_grey(screen, palette, grey)


def test_brightening_takes_the_brighter_of_two_screens():
    earlier, palette = blocky_screen(), np.random.default_rng(1).permutation(256).astype(np.int16)
    screen, grey = earlier.copy(), palette[earlier].astype(np.uint8)
    screen[[0, 100, -1]] = np.roll(screen[[0, 100, -1]], 3, axis=1)
    screen[50, 77] = palette.argmax()
    assert brighten(screen, earlier, palette, grey)
    assert np.array_equal(grey, np.maximum(palette[earlier], palette[screen]))
    palette[screen[50, 77]] = UNKNOWN_COLOUR
    assert not brighten(screen, earlier, palette, grey)


@pytest.mark.parametrize("height", [210, 214, 250])
@pytest.mark.parametrize("size", [(84, 84), (42, 42), (105, 80), (53, 31), (1, 1), (210, 160)])
def test_resizing_agrees_with_opencv(height, size):
    screen = blocky_screen(height)
    (frame,) = ChangingFrames(screen[None], np.ones((1, height), np.uint8), None, size).update()
    assert np.abs(frame.astype(int) - cv2.resize(screen, size[::-1], interpolation=cv2.INTER_AREA)).max() <= 1


@pytest.mark.parametrize(
    ("rows", "size"), [(None, (46, 46)), ((34, 194), (46, 30)), (None, (84, 84)), ((0, 9), (30, 30))]
)
def test_redoing_only_the_changed_lines_gives_the_same_frames(rows, size):
    images, changed = np.stack([blocky_screen(), blocky_screen()[::-1]]), np.ones((2, 210), np.uint8)
    frames, rng = ChangingFrames(images, changed, rows, size), np.random.default_rng(0)
    for _ in range(60):
        assert np.array_equal(frames.update(), [frames.afresh(0), frames.afresh(1)])
        changed[:] = rng.random(changed.shape) < 0.04
        for index, line in np.argwhere(changed):  # a new line, or one like a neighbour
            images[index, line] = np.roll(images[index, (line + rng.integers(-1, 2)) % 210], rng.choice([0, 0, 3]))
