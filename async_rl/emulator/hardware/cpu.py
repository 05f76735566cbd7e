"""The 6507's registers, and how it reaches memory and the stack.

As in ale-py, an instruction's cycles all pass before it touches the bus.
"""

from async_rl.emulator.compiler.subset import Byte, Short, Struct, struct
from async_rl.emulator.hardware.bus import A7, Board, read, write
from async_rl.emulator.hardware.cartridge import rom_byte

RESET_VECTOR, BREAK_VECTOR = 0xFFFC, 0xFFFE
_STACK = 0x100
NEGATIVE, OVERFLOW, ALWAYS_SET, DECIMAL, INTERRUPT_DISABLE, ZERO, CARRY = 0x80, 0x40, 0x30, 0x08, 0x04, 0x02, 0x01


@struct
class CPU(Struct):
    a: Byte
    x: Byte
    y: Byte
    sp: Byte
    pc: Short
    result: Short  # stands for two flags: Z is set if its low byte is 0, and N if its bit 7 or 8 is set
    carry: bool
    overflow: bool
    decimal: bool
    interrupt_disable: bool
    last_byte: Byte  # on the data bus
    cycle: int
    instructions: int  # since it was last started


def is_negative(cpu: CPU) -> bool:
    return cpu.result & 0x180 != 0


def is_zero(cpu: CPU) -> bool:
    return cpu.result & 0xFF == 0


def status(cpu: CPU) -> int:
    flags = is_negative(cpu) * NEGATIVE | cpu.overflow * OVERFLOW | cpu.decimal * DECIMAL | is_zero(cpu) * ZERO
    return flags | cpu.interrupt_disable * INTERRUPT_DISABLE | cpu.carry * CARRY | ALWAYS_SET


def set_status(cpu: CPU, flags: int) -> None:
    cpu.result = (flags & NEGATIVE) << 1 | ~flags & ZERO
    cpu.carry, cpu.overflow = bool(flags & CARRY), bool(flags & OVERFLOW)
    cpu.decimal, cpu.interrupt_disable = bool(flags & DECIMAL), bool(flags & INTERRUPT_DISABLE)


def vector(board: Board, address: int) -> int:
    return rom_byte(board.cartridge, address) | rom_byte(board.cartridge, address + 1) << 8


def reset_cpu(cpu: CPU, board: Board) -> None:
    cpu.a = cpu.x = cpu.y = cpu.cycle = 0
    cpu.sp, cpu.pc = 0xFF, vector(board, RESET_VECTOR)
    cpu.last_byte = cpu.pc >> 8  # Star Gunner starts at $0000, and so runs whatever lingers on the bus
    set_status(cpu, 0)


def load(cpu: CPU, board: Board, address: int) -> int:
    cpu.last_byte = value = read(board, address, cpu.last_byte, cpu.cycle)
    return value


def store(cpu: CPU, board: Board, address: int, value: int) -> None:
    cpu.cycle = write(board, address, value, cpu.cycle)


def push(cpu: CPU, board: Board, value: int) -> None:
    top = cpu.sp
    cpu.sp = top - 1
    store(cpu, board, _STACK + top, value)


def pull(cpu: CPU, board: Board) -> int:
    cpu.sp += 1
    return load(cpu, board, _STACK + cpu.sp)


def first_pull(cpu: CPU, board: Board) -> int:
    """The CPU first reads below the top of the stack, and drops that byte. Alien sees it linger in a TIA read."""
    if cpu.sp & A7:
        cpu.last_byte = board.ram[cpu.sp]
    return pull(cpu, board)
