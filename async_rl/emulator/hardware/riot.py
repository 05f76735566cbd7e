"""The RIOT's timer and ports. Its 128 bytes of RAM are in `bus.py`."""

from async_rl.emulator.compiler.subset import Byte, Struct, inline_if_known, out_of_line, struct
from async_rl.emulator.hardware.inputs import Inputs

SWCHA, SWACNT, SWCHB, SWBCNT, INTIM, TIMINT = range(6)
_SETS_TIMER = 0x14
_PRESCALER_BITS = bytes((0, 3, 6, 10))  # TIM1T, TIM8T, TIM64T, T1024T


@struct
class RIOT(Struct):
    ticks: Byte  # that the timer was set to
    prescaler_bits: Byte
    set_cycle: int
    was_read_late: bool  # after it ran out, which slows it down again
    late_cycle: int
    port_a_directions: Byte


def reset_riot(riot: RIOT, random: int) -> None:
    riot.ticks, riot.prescaler_bits, riot.was_read_late = 25 + random % 75, 6, False
    riot.set_cycle = riot.late_cycle = riot.port_a_directions = 0


def ticks_left(riot: RIOT, cycle: int) -> int:
    """Negative once the timer has run out."""
    return riot.ticks - 1 - (cycle - 1 - riot.set_cycle >> riot.prescaler_bits)


def last_cycle_with(riot: RIOT, ticks: int) -> int:
    """The last cycle at which at least so many ticks are left."""
    return riot.set_cycle + (riot.ticks - ticks << riot.prescaler_bits)


@inline_if_known("register")
def read_riot(riot: RIOT, inputs: Inputs, register: int, cycle: int) -> int:
    if register < INTIM:
        return _read_port(riot, inputs, register)
    left = ticks_left(riot, cycle)
    if register & TIMINT == TIMINT:
        return 0 if left >= 0 or riot.was_read_late else 0x80
    return left if left >= 0 else _read_expired_timer(riot, cycle)


def _read_port(riot: RIOT, inputs: Inputs, register: int) -> int:
    if register == SWCHA:
        return inputs.swcha
    if register == SWCHB:
        return inputs.swchb
    return riot.port_a_directions if register == SWACNT else 0


@out_of_line
def _read_expired_timer(riot: RIOT, cycle: int) -> int:
    overdue = cycle - last_cycle_with(riot, 0)
    if overdue > 1 and not riot.was_read_late:
        riot.was_read_late, riot.late_cycle = True, cycle
    if riot.was_read_late:
        return ticks_left(riot, cycle) + 1 - (riot.late_cycle - last_cycle_with(riot, 0)) & 255
    return -overdue & 255


@inline_if_known("address")
def write_riot(riot: RIOT, address: int, value: int, cycle: int) -> None:
    if address & _SETS_TIMER == _SETS_TIMER:
        riot.ticks, riot.prescaler_bits = value, _PRESCALER_BITS[address & 3]
        riot.set_cycle, riot.was_read_late = cycle, False
    elif address & 7 == SWACNT:
        riot.port_a_directions = value
