"""Translates a ROM into one function of LLVM IR, with the 6507's registers in the CPU's own.

Each instruction is its definition in `hardware/`, compiled with the operand, the address and the bank known. So
`STA $1B` comes out as the few operations of a write to GRP0, with nothing left to decode.
"""

import ctypes
from collections.abc import Callable, Iterable
from functools import reduce
from operator import attrgetter
from typing import Any

from async_rl.emulator.compiler.builder import Builder, Place
from async_rl.emulator.compiler.integers import Unknown
from async_rl.emulator.compiler.module import Module
from async_rl.emulator.compiler.subset import out_of_line
from async_rl.emulator.frames import run_translation
from async_rl.emulator.hardware import instructions as do
from async_rl.emulator.hardware.addressing import ABSOLUTE
from async_rl.emulator.hardware.beam import CYCLES_PER_LINE
from async_rl.emulator.hardware.bus import A7, A9, A12
from async_rl.emulator.hardware.cartridge import rom_byte
from async_rl.emulator.hardware.console import Console
from async_rl.emulator.hardware.cpu import CPU
from async_rl.emulator.hardware.opcodes import OPCODES, Instruction
from async_rl.emulator.hardware.riot import INTIM, RIOT, TIMINT, last_cycle_with, ticks_left
from async_rl.emulator.hardware.tia_registers import WSYNC
from async_rl.emulator.interpreter import begin_instruction, is_translatable, location

_IN_REGISTERS = ("a", "x", "y", "result", "carry", "pc", "cycle", "instructions")
_CONSTANTS = {
    "cartridge": ("scheme", "first_hot_spot", "last_hot_spot", "has_ram"),
    "tia": ("is_pal", "hmove_blanks"),
    "tia.picture": ("first_line", "last_clock"),
}
# The end of a frame that overruns is left to the interpreter. The clock is read after a WSYNC, and on going back or
# into another stretch of code. No stretch takes as many lines as the margin.
_STRETCH_BYTES, _MARGIN_LINES = 128, 12
_TIMER_READS = (do.lda, do.ldx, do.ldy, do.bit)
_BACK_FIVE_BYTES = 0xFB


def translate(module: Module, console: Console, entries: Iterable[int]) -> None:
    """Adds `run_translation` for the game in this console: all that reading the ROM leads to from these locations."""
    _Translator(module, console).run(entries)


@out_of_line
def _idle_turns(riot: RIOT, least_ticks: int, most_ticks: int, period: int, cycle: int, deadline: int) -> int:
    """How often a loop on the timer is sure to go round again, if it does while the ticks left are in this range."""
    last = min(last_cycle_with(riot, least_ticks), deadline)
    return (last - cycle) // period if last > cycle and ticks_left(riot, cycle) <= most_ticks else 0


def _skip_waiting(cpu: CPU, riot: RIOT, ticks: tuple[int, int], period: int, deadline: int) -> None:
    turns = _idle_turns(riot, *ticks, period, cpu.cycle, deadline)
    cpu.cycle += turns * period
    cpu.instructions += 2 * turns


def _ticks_that_loop(read: Instruction, register: int, branch: Instruction) -> tuple[int, int] | None:
    if register & TIMINT == TIMINT:
        return (0, 255) if branch.operation is do.bpl else None
    loops = {do.bpl: (0, 127), do.bmi: (128, 255)} | ({} if read.operation is do.bit else {do.bne: (1, 255)})
    return loops.get(branch.operation)


class _Translator:
    def __init__(self, module: Module, console: Console) -> None:
        self._module, self._builder, self._example = module, Builder(), console
        self._deadline = console.board.tia.overrun_cycle - _MARGIN_LINES * CYCLES_PER_LINE
        self._cpu, self._board = (Place(Console, "%console").member(name) for name in ("cpu", "board"))
        self._pc, self._cycle = self._cpu.member("pc"), self._cpu.member("cycle")
        self._bank, self._frame_has_ended = self._on_board("cartridge.bank"), self._on_board("tia.frame_has_ended")
        self._constants = {
            self._on_board("cartridge.rom"): module.table(bytes(console.board.cartridge.rom)),  # type: ignore[call-overload]
            self._on_board("tia.may_overrun"): False,
        }
        for owner, names in _CONSTANTS.items():
            for path in (f"{owner}.{name}" for name in names):
                self._constants[self._on_board(path)] = attrgetter(path)(console.board)
        self._entries: set[int] = set()
        self._found: set[int] = set()
        self._waiting: list[int] = []

    def run(self, entries: Iterable[int]) -> None:
        builder = self._builder
        registers = [self._cpu.member(name) for name in _IN_REGISTERS]
        values = [builder.load(place) for place in registers]
        for place in (*registers, self._cpu.member("last_byte")):
            builder.homes[place.field] = builder.let(f"alloca i{8 * ctypes.sizeof(place.kind)}")
        for place, value in zip(registers, values, strict=True):
            builder.store(place, value)
        builder.end("br label %dispatch")

        for entry in sorted(entries):
            self._add_entry(entry)
        while self._waiting:
            self._translate(self._waiting.pop())

        builder.begin("dispatch")
        builder.held = {}
        self._leave_if(builder.load(self._frame_has_ended), "leave")
        self._leave_if_late()
        key = self._call(location, builder.load(self._bank), builder.load(self._pc))
        cases = " ".join(f"i64 {entry}, label %at{entry:x}" for entry in sorted(self._entries))
        builder.end(f"switch i64 {key.name}, label %leave [{cases}]")

        builder.begin("leave")
        values = [builder.load(place) for place in registers]
        builder.homes = {}
        for place, value in zip(registers, values, strict=True):
            builder.store(place, value)
        builder.end("ret i64 0")
        self._module.add(f"i64 @{run_translation.__name__}(ptr noalias %console)", builder)

    def _on_board(self, path: str) -> Place:
        return reduce(Place.member, path.split("."), self._board)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._module.call(self._builder, function, *arguments)

    def _fetch(self, at: int) -> tuple[Instruction, bytes] | None:
        cartridge = self._example.board.cartridge
        cartridge.bank, pc = divmod(at, 1 << 16)
        instruction = OPCODES.get(rom_byte(cartridge, pc))
        if instruction is None or not is_translatable(cartridge, pc):
            return None
        return instruction, bytes(rom_byte(cartridge, pc + byte) for byte in range(instruction.size))

    def _find(self, at: int) -> bool:
        """Whether there will be a translation here."""
        if at not in self._found and self._fetch(at):
            self._found.add(at)
            self._waiting.append(at)
        return at in self._found

    def _add_entry(self, at: int) -> None:
        if self._find(at):
            self._entries.add(at)

    def _translate(self, at: int) -> None:
        builder, (bank, pc), fetched = self._builder, divmod(at, 1 << 16), self._fetch(at)
        assert fetched
        instruction, code = fetched
        operand = int.from_bytes(code[1:], "little")
        builder.begin(f"at{at:x}")
        builder.held = self._constants | {self._bank: bank, self._pc: pc, self._frame_has_ended: False}
        builder.store(self._cpu.member("last_byte"), code[-1])
        self._call(begin_instruction, self._cpu, instruction)
        if instruction.is_branch:
            self._branch(at, instruction, operand)
            return
        self._skip_any_wait(at, instruction, operand)
        self._call(instruction.execute, self._cpu, self._board, operand)
        if instruction.operation in (do.jsr, do.brk):
            self._add_entry(at + instruction.size)
        new_bank = builder.load(self._bank)
        if isinstance(new_bank, Unknown):
            self._leave_if(builder.compare("ne", new_bank, bank), "dispatch")
            builder.held[self._bank] = bank
        self._leave_if(builder.load(self._frame_has_ended), "leave")
        self._go_on(at, may_have_waited=instruction.size > 1 and operand & (A12 | A7 | 0x3F) == WSYNC)

    def _branch(self, at: int, instruction: Instruction, offset: int) -> None:
        builder = self._builder
        taken, not_taken = builder.junction(), builder.junction()
        builder.fork(self._call(instruction.operation, self._cpu), taken, not_taken, {})
        builder.open(taken)
        self._call(do.take_branch, self._cpu, offset)
        self._go_on(at)
        builder.open(not_taken)
        self._go_on(at)

    def _skip_any_wait(self, at: int, read: Instruction, address: int) -> None:
        """Games spend much of each frame in a loop that reads the timer and branches back. That takes one jump."""
        is_timer = address & (A12 | A9 | A7 | INTIM) == A9 | A7 | INTIM
        if not (is_timer and read.operation in _TIMER_READS and read.mode is ABSOLUTE):
            return
        branch, code = self._fetch(at + read.size) or (read, b"")
        if code[1:] == bytes([_BACK_FIVE_BYTES]) and (ticks := _ticks_that_loop(read, address, branch)):
            period = read.cycles + branch.cycles + do.branch_cycles(at % (1 << 16) + 5, _BACK_FIVE_BYTES)
            self._call(_skip_waiting, self._cpu, self._board.member("riot"), ticks, period, self._deadline)

    def _go_on(self, origin: int, may_have_waited: bool = False) -> None:
        builder = self._builder
        if isinstance(pc := builder.load(self._pc), Unknown):
            builder.end("br label %dispatch")
        elif self._find(target := location(builder.load(self._bank), pc)):
            if may_have_waited or target <= origin or target // _STRETCH_BYTES != origin // _STRETCH_BYTES:
                self._leave_if_late()
            builder.end(f"br label %at{target:x}")
        else:
            builder.end("br label %leave")

    def _leave_if_late(self) -> None:
        self._leave_if(self._builder.compare("sle", self._deadline, self._builder.load(self._cycle)), "leave")

    def _leave_if(self, condition: Any, label: str) -> None:
        builder = self._builder
        rarely, usually = builder.junction(), builder.junction()
        builder.fork(condition, rarely, usually, {})
        if builder.open(rarely) is not None:
            builder.end(f"br label %{label}")
        builder.open(usually)
