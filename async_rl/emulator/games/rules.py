"""What must be known of a game beside its ROM: how it is plugged in and started, and where it keeps the score."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Concatenate, Protocol

from ale_py import Action

from async_rl.emulator.compiler.subset import Bytes, Struct, struct


@struct
class Tally(Struct):
    """A game's standing, which its judge brings up to date after every frame."""

    reward: int  # of the last frame; nothing but the judge may clear it, because a few judges leave it standing
    lives: int
    over: bool
    score: int
    mode: int
    # What only some judges remember between frames.
    previous: int  # the last frame's value of a counter whose changes matter
    held_lives: int  # where RAM shows the true number only now and then
    started: bool
    level: int
    idle_frames: int
    par: int
    strokes: int


# It is compiled, so it keeps to `compiler/subset.py`. `ram[0x80]` to `ram[0xFF]` are the console's RAM, at its own
# addresses, and `ram[0x00]` to `ram[0x7F]` any RAM in the cartridge.
Judge = Callable[[Bytes, Tally], None]


class Panel(Protocol):
    """The console, as a game's start-up works it."""

    @property
    def ram(self) -> Bytes: ...

    @property
    def tally(self) -> Tally: ...

    def press_select(self, frames: int = 1) -> None:
        """Holds the select switch, unjudged, and lets go for one more frame."""

    def press_reset(self) -> None:
        """Holds the reset switch for four frames, all judged."""

    def act(self, action: Action) -> None:
        """One frame as an agent plays it: the action may stick, and nothing happens once the game is over."""

    def random_word(self) -> int:
        """The next 32 bits from the generator that makes actions stick."""


class Controls(Enum):
    JOYSTICK = auto()
    JOYSTICK_ON_THE_RIGHT = auto()
    PADDLE = auto()  # the first of a pair on the left, with a joystick on the right
    SECOND_PADDLE = auto()  # the second of a pair on the left, with another pair on the right


@dataclass(frozen=True)
class Game:
    judge: Judge
    begin: Callable[[Tally], None] | None = None  # plain Python; it gets a tally of zeros, but for the mode
    select_mode: Callable[[Panel, int], None] | None = None  # plain Python
    opening: tuple[Action, ...] = ()  # an action for each frame, played at the end of a reset
    long_reset: bool = False  # the reset switch is held for one more frame before the opening
    controls: Controls = Controls.JOYSTICK
    paddle_max: int = 790_196  # the resistance at the end of a paddle's travel
    pal: bool = False
    hmove_blanks: bool = True  # ale-py leaves HMOVE's black bars out of a few games
    first_line: int = 34  # the scanline at the top of the screen
    height: int | None = None  # of the screen, where it is not the usual 210 lines, or 250 for PAL


def _as_decorator[**Fields](
    make: Callable[Concatenate[Judge, Fields], Game],
) -> Callable[Fields, Callable[[Judge], Game]]:
    return lambda *args, **fields: lambda judge: make(judge, *args, **fields)


game = _as_decorator(Game)  # `@game(pal=True)` turns the judge below it into a `Game`
