"""Runs instructions one by one. It takes over wherever a ROM has no translation, and is the translator's plain twin."""

from functools import partial

from async_rl.emulator.compiler.subset import out_of_line
from async_rl.emulator.hardware.bus import A12, Board
from async_rl.emulator.hardware.cartridge import Cartridge, is_plain_rom, rom_byte
from async_rl.emulator.hardware.console import LANDINGS_KEPT, Console
from async_rl.emulator.hardware.cpu import CPU, load
from async_rl.emulator.hardware.opcodes import OPCODES, Instruction

MOST_INSTRUCTIONS = 25_000  # after which ale-py gives up waiting for the end of a frame
_SIZES = bytes(OPCODES[opcode].size if opcode in OPCODES else 1 for opcode in range(256))


def location(bank: int, pc: int) -> int:
    """One number for a place in the ROM."""
    return bank << 16 | pc


def is_translatable(cartridge: Cartridge, pc: int) -> bool:
    """Whether an instruction here is always the same, and fetching it does nothing else."""
    return bool(pc & pc + 2 & A12) and is_plain_rom(cartridge, pc) and is_plain_rom(cartridge, pc + 2)


def begin_instruction(cpu: CPU, instruction: Instruction) -> None:
    cpu.pc += instruction.size
    cpu.cycle += instruction.cycles
    cpu.instructions += 1


def _execute(instruction: Instruction, cpu: CPU, board: Board, operand: int) -> bool:
    begin_instruction(cpu, instruction)
    instruction.execute(cpu, board, operand)
    return instruction.is_computed_jump


def _give_up(_cpu: CPU, board: Board, _operand: int) -> bool:
    board.tia.is_unsupported = board.tia.frame_has_ended = True
    return False


_EXECUTE = {opcode: partial(_execute, instruction) for opcode, instruction in OPCODES.items()}


def note_landing(console: Console) -> None:
    console.landings[console.landing_count % LANDINGS_KEPT] = location(console.board.cartridge.bank, console.cpu.pc)
    console.landing_count += 1


def is_running(console: Console) -> bool:
    return not console.board.tia.frame_has_ended and console.cpu.instructions < MOST_INSTRUCTIONS


def _fetch(cpu: CPU, board: Board, is_plain: bool) -> tuple[int, int]:
    """The opcode and the operand."""
    if is_plain:
        opcode = rom_byte(board.cartridge, cpu.pc)
        code = opcode | rom_byte(board.cartridge, cpu.pc + 1) << 8 | rom_byte(board.cartridge, cpu.pc + 2) << 16
        code &= (1 << 8 * _SIZES[opcode]) - 1
        cpu.last_byte = code >> 8 * (_SIZES[opcode] - 1)
        return opcode, code >> 8
    opcode, operand = load(cpu, board, cpu.pc), 0
    for byte in range(1, _SIZES[opcode]):
        operand |= load(cpu, board, cpu.pc + byte) << 8 * (byte - 1)
    return opcode, operand


@out_of_line
def interpret(console: Console) -> None:
    """Stops after a jump or a change of bank, where the translation may be able to go on."""
    cpu, board = console.cpu, console.board
    while is_running(console):
        pc, bank = cpu.pc, board.cartridge.bank
        was_translatable = is_translatable(board.cartridge, pc)
        opcode, operand = _fetch(cpu, board, was_translatable)
        was_computed_jump = _EXECUTE.get(opcode, _give_up)(cpu, board, operand)
        if was_computed_jump or board.cartridge.bank != bank or not was_translatable:
            note_landing(console)
            return
        if cpu.pc != pc + _SIZES[opcode] and cpu.cycle < board.tia.overrun_cycle:
            return
