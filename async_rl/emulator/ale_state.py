"""Reads and writes the parts of ale-py's saved states that outlast a reset.

The format is private to ale-py, and has changed without a version number. It is a run of little-endian 32-bit
integers, and of strings that each follow their length.
"""

import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from async_rl.emulator.hardware.twister import WORDS

_HEADER = struct.Struct("<7i")  # two paddles, two counts of frames, the mode, the difficulty, the length of the body
_RAM = struct.Struct("<128i")
_RAM_TITLE = b"M6532" + struct.pack("<i", 128)
_GENERATOR = re.compile(rb"(?s)(..\0\0)(?=(?:\d+ ){%d}\d)" % WORDS)  # its length; then, in decimal, a `Twister`


@dataclass(frozen=True)
class Start:
    """All that an episode takes over from the one before. The generators are the bytes of a `Twister`."""

    ram: bytes
    power_on_noise: bytes
    sticky_chance: bytes


class Header(NamedTuple):
    mode: int
    difficulty: int
    cartridge_kind: str


def seeded(seed: int) -> bytes:
    """The generator that ale-py makes from a seed."""
    words = np.random.RandomState(seed).get_state(legacy=False)["state"]["key"]
    return np.append(words, WORDS).astype(np.uint32).tobytes()


def read_header(state: bytes) -> Header:
    at = state.index(b"Cartridge")
    name = state[at : at + int.from_bytes(state[at - 4 : at], "little")]
    *_, mode, difficulty, _ = _HEADER.unpack_from(state)
    return Header(mode, difficulty, name.removeprefix(b"Cartridge").decode())


def read_start(state: bytes) -> Start:
    """The state must include its generator."""
    ram = bytes(_RAM.unpack_from(state, _ram_offset(state)))
    noise, chance = (np.array(state[a + 4 : b].split(), np.uint32).tobytes() for a, b in _generator_spans(state))
    return Start(ram, noise, chance)


def with_start(state: bytes, start: Start) -> bytes:
    """The same state, but that a reset from it goes as from this start."""
    changed = bytearray(state)
    _RAM.pack_into(changed, _ram_offset(state), *start.ram)
    generators = (start.power_on_noise, start.sticky_chance)
    for (begin, end), generator in reversed(list(zip(_generator_spans(state), generators, strict=True))):
        text = " ".join(map(str, np.frombuffer(generator, np.uint32).tolist())).encode()
        changed[begin:end] = struct.pack("<i", len(text)) + text
    *header, length = _HEADER.unpack_from(state)
    _HEADER.pack_into(changed, 0, *header, length + len(changed) - len(state))
    return bytes(changed)


def _ram_offset(state: bytes) -> int:
    return state.index(_RAM_TITLE) + len(_RAM_TITLE)


def _generator_spans(state: bytes) -> list[tuple[int, int]]:
    return [(each.start(), each.end() + int.from_bytes(each[1], "little")) for each in _GENERATOR.finditer(state)]
