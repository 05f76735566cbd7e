"""The 6507's addressing modes. Each turns an operand into an address, and says whether indexing crossed a page."""

from collections.abc import Callable
from typing import NamedTuple

from async_rl.emulator.hardware.bus import Board
from async_rl.emulator.hardware.cpu import CPU, load


class Mode(NamedTuple):
    size: int  # of the instruction, in bytes
    cycles: int  # of a read that crosses no page
    locate: Callable[[CPU, Board, int], tuple[int, int]]
    may_cross: bool = False  # crossing costs a read one more cycle; a write always takes that cycle


def _direct(_cpu: CPU, _board: Board, operand: int) -> tuple[int, int]:
    return operand, 0


def _zero_page_x(cpu: CPU, _board: Board, operand: int) -> tuple[int, int]:
    return operand + cpu.x & 255, 0


def _zero_page_y(cpu: CPU, _board: Board, operand: int) -> tuple[int, int]:
    return operand + cpu.y & 255, 0


def _indexed(base: int, index: int) -> tuple[int, int]:
    return base + index & 0xFFFF, (base & 255) + index >> 8


def _absolute_x(cpu: CPU, _board: Board, operand: int) -> tuple[int, int]:
    return _indexed(operand, cpu.x)


def _absolute_y(cpu: CPU, _board: Board, operand: int) -> tuple[int, int]:
    return _indexed(operand, cpu.y)


def _pointer_at(cpu: CPU, board: Board, address: int) -> int:
    """Unlike the chip, ale-py does not wrap round the zero page for the second byte."""
    return load(cpu, board, address) | load(cpu, board, address + 1) << 8


def _indirect_x(cpu: CPU, board: Board, operand: int) -> tuple[int, int]:
    return _pointer_at(cpu, board, operand + cpu.x & 255), 0


def _indirect_y(cpu: CPU, board: Board, operand: int) -> tuple[int, int]:
    return _indexed(_pointer_at(cpu, board, operand), cpu.y)


IMMEDIATE = Mode(2, 2, _direct)  # the operand is the value itself
ACCUMULATOR = Mode(1, 2, _direct)
ZERO_PAGE = Mode(2, 3, _direct)
ZERO_PAGE_X = Mode(2, 4, _zero_page_x)
ZERO_PAGE_Y = Mode(2, 4, _zero_page_y)
ABSOLUTE = Mode(3, 4, _direct)
ABSOLUTE_X = Mode(3, 4, _absolute_x, may_cross=True)
ABSOLUTE_Y = Mode(3, 4, _absolute_y, may_cross=True)
INDIRECT_X = Mode(2, 6, _indirect_x)
INDIRECT_Y = Mode(2, 5, _indirect_y, may_cross=True)
