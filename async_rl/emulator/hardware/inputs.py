"""The joysticks, paddles and switches, as the chips read them. A line that is pressed reads 0."""

from typing import Annotated

from async_rl.emulator.compiler.subset import Byte, Bytes, Struct, Words, struct
from async_rl.emulator.hardware.tia import TIA

NOOP = 0
RESET_SWITCH, SELECT_SWITCH = 0x01, 0x02

_UP, _DOWN, _LEFT, _RIGHT, _FIRE = 1, 2, 4, 8, 16
_DIRECTIONS = (_UP, _RIGHT, _LEFT, _DOWN, _UP | _RIGHT, _UP | _LEFT, _DOWN | _RIGHT, _DOWN | _LEFT)
_PRESSED_BY_ACTION = bytes((0, _FIRE, *_DIRECTIONS, *(each | _FIRE for each in _DIRECTIONS)))  # in ale-py's order

_LEAST_OHMS, _OHMS_PER_FRAME = 27_450, 23_000
_NEVER_CHARGED, _ALWAYS_CHARGED = 1 << 60, -1


@struct
class Inputs(Struct):
    has_paddles: bool
    is_second: bool  # the agent has the right joystick, or the second paddle
    difficulty: Byte  # the left switch, and above it the right
    most_ohms: int

    ohms: int  # of the agent's paddle
    swcha: Byte
    swchb: Byte
    buttons: Annotated[Bytes, 2]  # INPT4 and INPT5
    charge_cycles: Annotated[Words, 4]  # for INPT0 to INPT3


def _cycles_to_charge(ohms: int) -> int:
    """1.6 time constants of 10 nF, at 1.19 MHz."""
    return ohms * 1904 // 100_000


def centre_paddles(inputs: Inputs) -> None:
    inputs.ohms = (_LEAST_OHMS + inputs.most_ohms) // 2
    for left in (0, 1):
        inputs.charge_cycles[left] = _cycles_to_charge(inputs.ohms) if inputs.has_paddles else _NEVER_CHARGED
        inputs.charge_cycles[2 + left] = _ALWAYS_CHARGED if inputs.has_paddles and inputs.is_second else _NEVER_CHARGED


def press(inputs: Inputs, action: int, switches: int) -> None:
    """Sets every line for one frame."""
    pressed = _PRESSED_BY_ACTION[action]
    inputs.swchb = (0x3F | inputs.difficulty << 6) ^ switches
    inputs.buttons[0] = inputs.buttons[1] = 0x80
    if inputs.has_paddles:
        turn = -_OHMS_PER_FRAME if pressed & _RIGHT else _OHMS_PER_FRAME if pressed & _LEFT else 0
        inputs.ohms = min(max(inputs.ohms + turn, _LEAST_OHMS), inputs.most_ohms)
        inputs.charge_cycles[inputs.is_second] = _cycles_to_charge(inputs.ohms)
        inputs.swcha = ~(0x80 >> inputs.is_second if pressed & _FIRE else 0)
    else:
        inputs.swcha = ~((pressed & ~_FIRE) << (0 if inputs.is_second else 4))
        inputs.buttons[inputs.is_second] = 0 if pressed & _FIRE else 0x80


def read_input(inputs: Inputs, tia: TIA, port: int, cycle: int) -> int:
    """D7 of the TIA's INPT0 to INPT5."""
    if port >= 4:
        return inputs.buttons[port - 4] if port < 6 else 0
    if inputs.charge_cycles[port] == _ALWAYS_CHARGED:
        return 0x80
    charged_at = tia.release_cycle + inputs.charge_cycles[port]
    # In ale-py, a paddle that was charged before this frame reads as empty.
    return 0x80 if tia.first_cycle <= charged_at < cycle and not tia.grounds_paddles else 0
