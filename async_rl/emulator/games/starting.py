"""What start-ups are made of. This is plain Python, and runs once in a reset."""

from collections.abc import Callable

from ale_py import Action

from async_rl.emulator.games.rules import Panel, Tally

_MOST_TRIES = 10_000  # far more than any menu needs


def hold(action: Action, frames: int) -> tuple[Action, ...]:
    return (action,) * frames


def remember(**fields: int) -> Callable[[Tally], None]:
    """A `Game.begin` that sets these fields of the tally."""

    def begin(tally: Tally) -> None:
        for name, value in fields.items():
            setattr(tally, name, value)

    return begin


def repeat(step: Callable[[], None], until: Callable[[], bool]) -> None:
    for _ in range(_MOST_TRIES):
        if until():
            return
        step()
    raise RuntimeError("The game's menu never showed the mode that was asked for")


def start_when(panel: Panel, chosen: Callable[[], bool], frames: int = 2) -> None:
    """Presses select, for so many frames at a time, until the mode is chosen, and then reset."""
    repeat(lambda: panel.press_select(frames), until=chosen)
    panel.press_reset()


def menu(
    address: int, frames: int = 2, shows: Callable[[int], int] = lambda mode: mode, wake: int = 0
) -> Callable[[Panel, int], None]:
    """The usual `Game.select_mode`: select steps through the modes, and one byte of RAM says which is chosen.

    `shows` gives that byte for a mode. Where it means nothing until select has been pressed, `wake` is the length of
    that first press.
    """

    def select_mode(panel: Panel, mode: int) -> None:
        if wake:
            panel.press_select(wake)
        start_when(panel, lambda: panel.ram[address] == shows(mode), frames)

    return select_mode


def from_one(mode: int) -> int:
    return mode + 1


def in_decimal(mode: int) -> int:
    return mode // 10 * 16 + mode % 10
