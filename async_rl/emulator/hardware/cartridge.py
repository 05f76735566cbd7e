"""Cartridges. The CPU sees 4K at a time, and touching a *hot spot* near the top of that switches banks."""

from enum import IntEnum
from typing import Annotated, NamedTuple

from async_rl.emulator.compiler.subset import Bytes, Struct, inline_if_known, struct

BANK_SIZE, LARGEST_ROM = 0x1000, 0x4000
RAM_SIZE = 128  # of a Superchip, which is written at the cartridge's first 128 addresses and read at the next


class Scheme(IntEnum):
    FIXED = 0
    ATARI = 1  # each hot spot picks a whole bank
    PARKER = 2  # eight hot spots for each of three 1K windows; the fourth always has the last 1K
    ACTIVISION = 3  # address line 13, which the 6507 has only inside, picks the bank


class Kind(NamedTuple):
    scheme: Scheme
    hot_spots: range = range(BANK_SIZE, BANK_SIZE)
    first_bank: int = 0  # for PARKER, an octal digit for each window, the lowest last
    has_ram: bool = False


KINDS = {
    "2K": Kind(Scheme.FIXED),
    "4K": Kind(Scheme.FIXED),
    "F8": Kind(Scheme.ATARI, range(0xFF8, 0xFFA), first_bank=1),
    "F8SC": Kind(Scheme.ATARI, range(0xFF8, 0xFFA), first_bank=1, has_ram=True),
    "F6": Kind(Scheme.ATARI, range(0xFF6, 0xFFA)),
    "F6SC": Kind(Scheme.ATARI, range(0xFF6, 0xFFA), has_ram=True),
    "E0": Kind(Scheme.PARKER, range(0xFE0, 0xFF8), first_bank=0o7654),
    "FE": Kind(Scheme.ACTIVISION),
}


@struct
class Cartridge(Struct):
    scheme: int
    first_hot_spot: int
    last_hot_spot: int
    first_bank: int
    has_ram: bool
    bank: int
    rom: Annotated[Bytes, LARGEST_ROM]


def insert(cartridge: Cartridge, kind: Kind, rom: bytes) -> None:
    """Plain Python. A small ROM repeats."""
    cartridge.scheme, cartridge.has_ram = kind.scheme, kind.has_ram
    cartridge.first_hot_spot, cartridge.last_hot_spot = kind.hot_spots.start, kind.hot_spots.stop - 1
    cartridge.bank = cartridge.first_bank = kind.first_bank
    cartridge.rom = (type(cartridge.rom)).from_buffer_copy(rom * (LARGEST_ROM // len(rom)))  # type: ignore[attr-defined]


def rom_byte(cartridge: Cartridge, address: int) -> int:
    if cartridge.scheme == Scheme.PARKER:
        window = address >> 10 & 3
        return cartridge.rom[(cartridge.bank >> 3 * window & 7) << 10 | address & 0x3FF]
    bank = ~address >> 13 & 1 if cartridge.scheme == Scheme.ACTIVISION else cartridge.bank
    return cartridge.rom[bank * BANK_SIZE + (address & 0xFFF)]


def is_plain_rom(cartridge: Cartridge, address: int) -> bool:
    """Whether reading here gives a byte of ROM, and does nothing else."""
    offset = address & 0xFFF
    return not (cartridge.first_hot_spot <= offset <= cartridge.last_hot_spot or _is_ram_output(cartridge, offset))


def _is_ram_output(cartridge: Cartridge, offset: int) -> bool:
    return cartridge.has_ram and RAM_SIZE <= offset < 2 * RAM_SIZE


def read_cartridge(cartridge: Cartridge, ram: Bytes, address: int) -> int:
    if _is_ram_output(cartridge, address & 0xFFF):
        return ram[address & RAM_SIZE - 1]
    _touch(cartridge, address & 0xFFF)
    return rom_byte(cartridge, address)


def write_cartridge(cartridge: Cartridge, ram: Bytes, address: int, value: int) -> None:
    if cartridge.has_ram and address & 0xFFF < RAM_SIZE:
        ram[address & RAM_SIZE - 1] = value
    _touch(cartridge, address & 0xFFF)


def _touch(cartridge: Cartridge, offset: int) -> None:
    if offset >= cartridge.first_hot_spot and offset <= cartridge.last_hot_spot:
        _switch_bank(cartridge, offset - cartridge.first_hot_spot)


@inline_if_known("hot_spot")
def _switch_bank(cartridge: Cartridge, hot_spot: int) -> None:
    if cartridge.scheme == Scheme.PARKER:
        shift = 3 * (hot_spot >> 3)
        cartridge.bank = cartridge.bank & ~(7 << shift) | (hot_spot & 7) << shift
    else:
        cartridge.bank = hot_spot
