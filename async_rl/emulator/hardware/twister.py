"""The Mersenne Twister (Matsumoto and Nishimura 1998). ale-py draws from it, so the same draws give the same game."""

import ctypes
from typing import Annotated

from async_rl.emulator.compiler.subset import Array, Struct, out_of_line, struct

WORDS, _MIDDLE = 624, 397


@struct
class Twister(Struct):
    words: Annotated[Array[Annotated[int, ctypes.c_uint32]], WORDS]
    used: Annotated[int, ctypes.c_uint32]


@out_of_line
def draw_32_bits(twister: Twister) -> int:
    words = twister.words
    if twister.used == WORDS:
        twister.used = 0
        for index in range(WORDS):
            joined = words[index] & 0x80000000 | words[(index + 1) % WORDS] & 0x7FFFFFFF
            words[index] = words[(index + _MIDDLE) % WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF
    bits = words[twister.used]
    twister.used += 1
    bits ^= bits >> 11
    bits ^= bits << 7 & 0x9D2C5680
    bits ^= bits << 15 & 0xEFC60000
    return bits ^ bits >> 18
