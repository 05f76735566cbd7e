"""The chips that the CPU can reach, and which of them answers at each address."""

from typing import Annotated

from async_rl.emulator.compiler.subset import Bytes, Struct, inline_if_known, struct
from async_rl.emulator.hardware.beam import CLOCKS_PER_CYCLE
from async_rl.emulator.hardware.cartridge import Cartridge, read_cartridge, write_cartridge
from async_rl.emulator.hardware.collisions import read_latches
from async_rl.emulator.hardware.inputs import Inputs, read_input
from async_rl.emulator.hardware.riot import RIOT, read_riot, write_riot
from async_rl.emulator.hardware.tia import TIA
from async_rl.emulator.hardware.tia_registers import write_tia

# Three address lines pick the chip: A12 the cartridge; or else A7 the RIOT, and A9 its timer and ports, not its RAM.
A12, A9, A7 = 0x1000, 0x200, 0x80
RAM_START = 0x80
_COLLISION_REGISTERS = 8


@struct
class Board(Struct):
    ram: Annotated[Bytes, 256]  # the cartridge's, if it has any, and from RAM_START the RIOT's
    riot: RIOT
    inputs: Inputs
    tia: TIA
    cartridge: Cartridge


def read(board: Board, address: int, last_byte: int, cycle: int) -> int:
    """`last_byte` is the last that was on the bus. The TIA drives only D7 and D6, so the rest of it lingers."""
    if address & A12:
        return read_cartridge(board.cartridge, board.ram, address)
    if address & (A9 | A7) == A7:
        return board.ram[address & 255]
    return _read_register(board, address & (A7 | 15), last_byte, cycle) & 255


@inline_if_known("address")
def _read_register(board: Board, address: int, last_byte: int, cycle: int) -> int:
    if address & A7:
        return read_riot(board.riot, board.inputs, address & 7, cycle)
    tia, register = board.tia, address & 15
    if register < _COLLISION_REGISTERS:
        clock = max(CLOCKS_PER_CYCLE * cycle, tia.drawn_ahead)
        return read_latches(tia.collisions, tia.picture, register, clock) | last_byte & 0x3F
    return read_input(board.inputs, tia, register - _COLLISION_REGISTERS, cycle) | last_byte & 0x3F


def write(board: Board, address: int, value: int, cycle: int) -> int:
    """Returns the cycle at which the CPU goes on."""
    if address & (A12 | A9 | A7) == A7:
        board.ram[address & 255] = value
    elif not address & (A12 | A7):
        return write_tia(board.tia, address & 0x3F, value, cycle)
    elif address & A12:
        write_cartridge(board.cartridge, board.ram, address, value)
    else:
        write_riot(board.riot, address, value, cycle)
    return cycle
