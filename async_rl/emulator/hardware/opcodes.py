"""The 6507's opcodes. Both the interpreter and the translator work from this table.

Of the undocumented ones it has those that the games use.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from async_rl.emulator.hardware import instructions as do
from async_rl.emulator.hardware.addressing import (
    ABSOLUTE,
    ABSOLUTE_X,
    ABSOLUTE_Y,
    ACCUMULATOR,
    IMMEDIATE,
    INDIRECT_X,
    INDIRECT_Y,
    ZERO_PAGE,
    ZERO_PAGE_X,
    ZERO_PAGE_Y,
    Mode,
)
from async_rl.emulator.hardware.bus import Board
from async_rl.emulator.hardware.cpu import CPU, load, store


class Instruction(NamedTuple):
    operation: Callable[..., Any]  # from `instructions.py`
    size: int
    cycles: int
    execute: Callable[[CPU, Board, int], None]  # given the operand, once the instruction's bytes and cycles have passed
    mode: Mode | None = None
    is_branch: bool = False

    @property
    def is_computed_jump(self) -> bool:
        return self.operation in (do.jmp_indirect, do.rts, do.rti, do.brk)


def _reading(operation: Callable[[CPU, int], None], mode: Mode) -> Instruction:
    def execute(cpu: CPU, board: Board, operand: int) -> None:
        address, crossed = mode.locate(cpu, board, operand)
        cpu.cycle += crossed
        operation(cpu, operand if mode is IMMEDIATE else load(cpu, board, address))

    return Instruction(operation, mode.size, mode.cycles, execute, mode)


def _writing(operation: Callable[[CPU], int], mode: Mode) -> Instruction:
    def execute(cpu: CPU, board: Board, operand: int) -> None:
        store(cpu, board, mode.locate(cpu, board, operand)[0], operation(cpu))

    return Instruction(operation, mode.size, mode.cycles + mode.may_cross, execute, mode)


def _changing(operation: Callable[[CPU, int], int], mode: Mode) -> Instruction:
    def execute(cpu: CPU, board: Board, operand: int) -> None:
        if mode is ACCUMULATOR:
            cpu.a = cpu.result = operation(cpu, cpu.a) & 255
        else:
            address = mode.locate(cpu, board, operand)[0]
            cpu.result = value = operation(cpu, load(cpu, board, address)) & 255
            store(cpu, board, address, value)

    return Instruction(
        operation, mode.size, mode.cycles + mode.may_cross + 2 * (mode is not ACCUMULATOR), execute, mode
    )


def _implied(operation: Callable[[CPU], None]) -> Instruction:
    def execute(cpu: CPU, _board: Board, _operand: int) -> None:
        operation(cpu)

    return Instruction(operation, 1, 2, execute)


def _branching(is_taken: Callable[[CPU], bool]) -> Instruction:
    def execute(cpu: CPU, _board: Board, operand: int) -> None:
        if is_taken(cpu):
            do.take_branch(cpu, operand)

    return Instruction(is_taken, 2, 2, execute, is_branch=True)


_MODES = [IMMEDIATE, ACCUMULATOR, ZERO_PAGE, ZERO_PAGE_X, ZERO_PAGE_Y]
_MODES += [ABSOLUTE, ABSOLUTE_X, ABSOLUTE_Y, INDIRECT_X, INDIRECT_Y]
_BY_MODE: tuple[tuple[Callable[[Any, Mode], Instruction], Any, str], ...] = (
    #                    #  A  zp ,X ,Y abs ,X ,Y (,X) (),Y
    (_reading, do.lda,  "A9 -- A5 B5 -- AD BD B9 A1 B1"),
    (_reading, do.ldx,  "A2 -- A6 -- B6 AE -- BE -- --"),
    (_reading, do.ldy,  "A0 -- A4 B4 -- AC BC -- -- --"),
    (_reading, do.lax,  "-- -- A7 -- -- -- -- -- -- B3"),
    (_reading, do.ora,  "09 -- 05 15 -- 0D 1D 19 01 11"),
    (_reading, do.and_, "29 -- 25 35 -- 2D 3D 39 21 31"),
    (_reading, do.eor,  "49 -- 45 55 -- 4D 5D 59 41 51"),
    (_reading, do.adc,  "69 -- 65 75 -- 6D 7D 79 61 71"),
    (_reading, do.sbc,  "E9 -- E5 F5 -- ED FD F9 E1 F1"),
    (_reading, do.cmp,  "C9 -- C5 D5 -- CD DD D9 C1 D1"),
    (_reading, do.cpx,  "E0 -- E4 -- -- EC -- -- -- --"),
    (_reading, do.cpy,  "C0 -- C4 -- -- CC -- -- -- --"),
    (_reading, do.bit,  "-- -- 24 -- -- 2C -- -- -- --"),
    (_reading, do.skip, "-- -- 04 -- -- -- -- -- -- --"),
    (_writing, do.sta,  "-- -- 85 95 -- 8D 9D 99 81 91"),
    (_writing, do.stx,  "-- -- 86 -- 96 8E -- -- -- --"),
    (_writing, do.sty,  "-- -- 84 94 -- 8C -- -- -- --"),
    (_changing, do.asl, "-- 0A 06 16 -- 0E 1E -- -- --"),
    (_changing, do.rol, "-- 2A 26 36 -- 2E 3E -- -- --"),
    (_changing, do.lsr, "-- 4A 46 56 -- 4E 5E -- -- --"),
    (_changing, do.ror, "-- 6A 66 76 -- 6E 7E -- -- --"),
    (_changing, do.dec, "-- -- C6 D6 -- CE DE -- -- --"),
    (_changing, do.inc, "-- -- E6 F6 -- EE FE -- -- --"),
)  # fmt: skip
_IMPLIED = {
    0xAA: do.tax, 0xA8: do.tay, 0x8A: do.txa, 0x98: do.tya, 0xBA: do.tsx, 0x9A: do.txs,
    0xE8: do.inx, 0xC8: do.iny, 0xCA: do.dex, 0x88: do.dey, 0xEA: do.nop, 0xB8: do.clv,
    0x18: do.clc, 0x38: do.sec, 0xD8: do.cld, 0xF8: do.sed, 0x58: do.cli, 0x78: do.sei,
}  # fmt: skip
_BRANCHES = {
    0x10: do.bpl, 0x30: do.bmi, 0x50: do.bvc, 0x70: do.bvs, 0x90: do.bcc, 0xB0: do.bcs, 0xD0: do.bne, 0xF0: do.beq,
}  # fmt: skip
_STACK_AND_JUMPS = {  # with the size and the cycles
    0x48: (do.pha, 1, 3), 0x08: (do.php, 1, 3), 0x68: (do.pla, 1, 4), 0x28: (do.plp, 1, 4),
    0x4C: (do.jmp, 3, 3), 0x6C: (do.jmp_indirect, 3, 5),
    0x20: (do.jsr, 3, 6), 0x60: (do.rts, 1, 6), 0x00: (do.brk, 2, 7), 0x40: (do.rti, 1, 6),
}  # fmt: skip

OPCODES = {
    int(opcode, 16): kind(operation, mode)
    for kind, operation, row in _BY_MODE
    for mode, opcode in zip(_MODES, row.split(), strict=True)
    if opcode != "--"
}
OPCODES |= {opcode: _implied(operation) for opcode, operation in _IMPLIED.items()}
OPCODES |= {opcode: _branching(is_taken) for opcode, is_taken in _BRANCHES.items()}
OPCODES |= {opcode: Instruction(jump, size, cycles, jump) for opcode, (jump, size, cycles) in _STACK_AND_JUMPS.items()}
