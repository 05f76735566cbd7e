"""An agent's steps, for a batch of consoles. Its *view* is the brighter of a step's last two screens."""

import numpy as np

from async_rl.emulator.compiler.subset import Array, Bytes, Struct, out_of_line, struct, word_at
from async_rl.emulator.frames import act
from async_rl.emulator.hardware.beam import WIDTH
from async_rl.emulator.hardware.bus import RAM_START
from async_rl.emulator.hardware.console import Console
from async_rl.emulator.hardware.drawing import draw, screen_of

_RAM_WORDS, _LINE_WORDS = 128 // 8, WIDTH // 8
_WEIGHTS = np.random.default_rng(2600).integers(2**63, size=_LINE_WORDS) | 1
_WEIGHT_OF_WORD = tuple(_WEIGHTS.tolist())


@struct
class Outcome(Struct):
    action: int
    reward: int
    lives: int
    over: int
    digest: int  # of the RAM and the view


def digest(ram: np.ndarray, view: np.ndarray) -> int:
    """An outcome's, in NumPy. It is a sum over the lines, so a console need only redo those that changed."""
    lines = view.view(np.int64) @ _WEIGHTS
    parts = np.append(ram.view(np.int64) @ _WEIGHTS[:_RAM_WORDS], lines)
    parts ^= parts >> 32
    return int(parts @ (2 * np.arange(len(parts)) + 1))


def _weighted_sum(array: Bytes, start: int, words: int) -> int:
    total = 0
    for word in range(words):
        total += word_at(array, start + 8 * word) * _WEIGHT_OF_WORD[word]
    return total ^ total >> 32  # or changes in the highest bytes of several lines might cancel


def _sum_up(console: Console, outcome: Outcome) -> None:
    total = _weighted_sum(console.board.ram, RAM_START, _RAM_WORDS)
    for line in range(console.height):
        total += console.line_digests[line] * (2 * line + 3)
    outcome.lives, outcome.over, outcome.digest = console.tally.lives, console.tally.over, total


def _draw(console: Console) -> Bytes:
    tia = console.board.tia
    draw(console.television, tia.picture, tia.frame_has_ended)
    return screen_of(console.television, tia.picture.frame).pixels


@out_of_line
def _take_view(console: Console, screen: Bytes, other: Bytes, views: Bytes, changed: Bytes, index: int) -> None:
    """Sets the view to the brighter of two screens, on the lines where either may have changed."""
    painted, is_stale = console.television.painted, console.view_is_stale
    for line in range(console.height):
        row = index * console.height + line
        changed[row] = painted[line] | is_stale
        if changed[row]:
            for x in range(WIDTH):
                views[row * WIDTH + x] = max(screen[line * WIDTH + x], other[line * WIDTH + x])
            console.line_digests[line] = _weighted_sum(views, row * WIDTH, _LINE_WORDS)
            painted[line] = False


def look(console: Console, outcome: Outcome, view: Bytes, changed: Bytes) -> None:
    """Makes the present screen the view, as at the start of an episode."""
    screen, console.view_is_stale = _draw(console), True
    _take_view(console, screen, screen, view, changed, 0)
    _sum_up(console, outcome)


def _step(console: Console, outcome: Outcome, frames: int, views: Bytes, changed: Bytes, index: int) -> None:
    spare, tia = console.television.spare, console.board.tia
    outcome.reward = 0
    for _ in range(frames - 1):
        outcome.reward += act(console, outcome.action)
    if frames > 1 and tia.frame_has_ended and not console.tally.over:
        earlier = _draw(console)
        outcome.reward += act(console, outcome.action)
        _take_view(console, _draw(console), earlier, views, changed, index)
        console.view_is_stale = False
        return
    # There is one frame, or the last two are on the same screen.
    earlier = _draw(console)
    for pixel in range(console.height * WIDTH):
        spare[pixel] = earlier[pixel] if frames > 1 else 0
    outcome.reward += act(console, outcome.action)
    console.view_is_stale = True
    _take_view(console, _draw(console), spare, views, changed, index)


def step(
    consoles: Array[Console],
    first: int,
    stop: int,
    frames: int,
    journal_length: int,
    outcomes: Array[Outcome],
    journal: Array[Outcome],
    views: Bytes,
    changed: Bytes,
) -> int:
    """Takes each outcome's action, and fills in the rest. Returns whether some console needs attention."""
    needs_attention = 0
    for index in range(first, stop):
        console, outcome = consoles[index], outcomes[index]
        _step(console, outcome, frames, views, changed, index)
        _sum_up(console, outcome)
        console.steps += 1
        _copy(outcome, journal[index * journal_length + console.steps])
        needs_attention |= console.board.tia.collisions.missed | console.board.tia.is_unsupported
    return needs_attention


def _copy(source: Outcome, target: Outcome) -> None:
    target.action, target.reward, target.lives = source.action, source.reward, source.lives
    target.over, target.digest = source.over, source.digest
