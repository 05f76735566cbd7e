"""What the 6507's instructions do, by their mnemonics. `opcodes.py` joins them to addressing modes."""

from async_rl.emulator.hardware.bus import Board
from async_rl.emulator.hardware.cpu import (
    BREAK_VECTOR,
    CPU,
    NEGATIVE,
    OVERFLOW,
    first_pull,
    is_negative,
    is_zero,
    load,
    pull,
    push,
    set_status,
    status,
    vector,
)

# Decimal mode goes through binary, as in ale-py, which shows where a digit is not valid.
_FROM_BCD = bytes((byte >> 4) * 10 + (byte & 15) for byte in range(256))
_TO_BCD = bytes(number % 100 // 10 << 4 | number % 10 for number in range(256))

# Those that read a value


def lda(cpu: CPU, value: int) -> None:
    cpu.a = cpu.result = value


def ldx(cpu: CPU, value: int) -> None:
    cpu.x = cpu.result = value


def ldy(cpu: CPU, value: int) -> None:
    cpu.y = cpu.result = value


def ora(cpu: CPU, value: int) -> None:
    lda(cpu, cpu.a | value)


def and_(cpu: CPU, value: int) -> None:
    lda(cpu, cpu.a & value)


def eor(cpu: CPU, value: int) -> None:
    lda(cpu, cpu.a ^ value)


def bit(cpu: CPU, value: int) -> None:
    cpu.result, cpu.overflow = cpu.a & value | (value & NEGATIVE) << 1, bool(value & OVERFLOW)


def _compare(cpu: CPU, register: int, value: int) -> None:
    cpu.result, cpu.carry = register - value & 255, register >= value


def cmp(cpu: CPU, value: int) -> None:
    _compare(cpu, cpu.a, value)


def cpx(cpu: CPU, value: int) -> None:
    _compare(cpu, cpu.x, value)


def cpy(cpu: CPU, value: int) -> None:
    _compare(cpu, cpu.y, value)


def _set_sum(cpu: CPU, total: int, value: int, carry: bool) -> None:
    cpu.carry, cpu.overflow = carry, bool((cpu.a ^ total) & (value ^ total) & 0x80)
    lda(cpu, total & 255)


def _add_binary(cpu: CPU, value: int) -> None:
    total = cpu.a + value + cpu.carry
    _set_sum(cpu, total, value, carry=total > 255)


def adc(cpu: CPU, value: int) -> None:
    if cpu.decimal:
        total = _FROM_BCD[cpu.a] + _FROM_BCD[value] + cpu.carry
        _set_sum(cpu, _TO_BCD[total & 255], value, carry=total > 99)
    else:
        _add_binary(cpu, value)


def sbc(cpu: CPU, value: int) -> None:
    if cpu.decimal:
        borrow = 1 - cpu.carry
        total = _FROM_BCD[cpu.a] - _FROM_BCD[value] - borrow
        total += 100 if total < 0 else 0
        # Where it is negative still, ale-py reads the table that lies before the right one.
        digits = _FROM_BCD[total & 255] if total < 0 else _TO_BCD[total & 255]
        _set_sum(cpu, digits, value, carry=cpu.a >= value + borrow)
    else:
        _add_binary(cpu, value ^ 255)


def lax(cpu: CPU, value: int) -> None:
    """Undocumented."""
    cpu.a = cpu.x = cpu.result = value


def skip(_cpu: CPU, _value: int) -> None:
    """Undocumented: a NOP that reads."""


# Those that write one


def sta(cpu: CPU) -> int:
    return cpu.a


def stx(cpu: CPU) -> int:
    return cpu.x


def sty(cpu: CPU) -> int:
    return cpu.y


# Those that change one, in memory or in A. The new value sets N and Z.


def asl(cpu: CPU, value: int) -> int:
    cpu.carry = value >= 0x80
    return value << 1


def lsr(cpu: CPU, value: int) -> int:
    cpu.carry = bool(value & 1)
    return value >> 1


def rol(cpu: CPU, value: int) -> int:
    return cpu.carry | asl(cpu, value)


def ror(cpu: CPU, value: int) -> int:
    return cpu.carry << 7 | lsr(cpu, value)


def inc(_cpu: CPU, value: int) -> int:
    return value + 1


def dec(_cpu: CPU, value: int) -> int:
    return value - 1


# Those that work on registers and flags alone


def tax(cpu: CPU) -> None:
    ldx(cpu, cpu.a)


def tay(cpu: CPU) -> None:
    ldy(cpu, cpu.a)


def txa(cpu: CPU) -> None:
    lda(cpu, cpu.x)


def tya(cpu: CPU) -> None:
    lda(cpu, cpu.y)


def tsx(cpu: CPU) -> None:
    ldx(cpu, cpu.sp)


def txs(cpu: CPU) -> None:
    cpu.sp = cpu.x


def inx(cpu: CPU) -> None:
    ldx(cpu, cpu.x + 1 & 255)


def iny(cpu: CPU) -> None:
    ldy(cpu, cpu.y + 1 & 255)


def dex(cpu: CPU) -> None:
    ldx(cpu, cpu.x - 1 & 255)


def dey(cpu: CPU) -> None:
    ldy(cpu, cpu.y - 1 & 255)


def clc(cpu: CPU) -> None:
    cpu.carry = False


def sec(cpu: CPU) -> None:
    cpu.carry = True


def cld(cpu: CPU) -> None:
    cpu.decimal = False


def sed(cpu: CPU) -> None:
    cpu.decimal = True


def cli(cpu: CPU) -> None:
    cpu.interrupt_disable = False


def sei(cpu: CPU) -> None:
    cpu.interrupt_disable = True


def clv(cpu: CPU) -> None:
    cpu.overflow = False


def nop(_cpu: CPU) -> None:
    """It takes two cycles."""


# Whether each branch is taken


def bpl(cpu: CPU) -> bool:
    return not is_negative(cpu)


def bmi(cpu: CPU) -> bool:
    return is_negative(cpu)


def bvc(cpu: CPU) -> bool:
    return not cpu.overflow


def bvs(cpu: CPU) -> bool:
    return cpu.overflow


def bcc(cpu: CPU) -> bool:
    return not cpu.carry


def bcs(cpu: CPU) -> bool:
    return cpu.carry


def bne(cpu: CPU) -> bool:
    return not is_zero(cpu)


def beq(cpu: CPU) -> bool:
    return is_zero(cpu)


def branch_target(pc: int, offset: int) -> int:
    return pc + (offset ^ 0x80) - 0x80 & 0xFFFF


def branch_cycles(pc: int, offset: int) -> int:
    """What taking it adds: one cycle, or two if it goes to another page."""
    return 2 if (pc ^ branch_target(pc, offset)) >> 8 else 1


def take_branch(cpu: CPU, offset: int) -> None:
    cpu.cycle += branch_cycles(cpu.pc, offset)
    cpu.pc = branch_target(cpu.pc, offset)


# The stack, and jumps


def pha(cpu: CPU, board: Board, _operand: int) -> None:
    push(cpu, board, cpu.a)


def php(cpu: CPU, board: Board, _operand: int) -> None:
    push(cpu, board, status(cpu))


def pla(cpu: CPU, board: Board, _operand: int) -> None:
    lda(cpu, first_pull(cpu, board))


def plp(cpu: CPU, board: Board, _operand: int) -> None:
    set_status(cpu, first_pull(cpu, board))


def _push_address(cpu: CPU, board: Board, address: int) -> None:
    push(cpu, board, address >> 8 & 255)
    push(cpu, board, address & 255)


def jmp(cpu: CPU, _board: Board, operand: int) -> None:
    cpu.pc = operand


def jmp_indirect(cpu: CPU, board: Board, operand: int) -> None:
    """The pointer's second byte is on the same page as its first."""
    cpu.pc = load(cpu, board, operand) | load(cpu, board, operand & 0xFF00 | operand + 1 & 255) << 8


def jsr(cpu: CPU, board: Board, operand: int) -> None:
    _push_address(cpu, board, cpu.pc - 1)
    cpu.pc = operand


def rts(cpu: CPU, board: Board, _operand: int) -> None:
    cpu.pc = (first_pull(cpu, board) | pull(cpu, board) << 8) + 1


def brk(cpu: CPU, board: Board, _operand: int) -> None:
    _push_address(cpu, board, cpu.pc)
    push(cpu, board, status(cpu))
    cpu.interrupt_disable, cpu.pc = True, vector(board, BREAK_VECTOR)


def rti(cpu: CPU, board: Board, _operand: int) -> None:
    set_status(cpu, first_pull(cpu, board))
    cpu.pc = pull(cpu, board) | pull(cpu, board) << 8
