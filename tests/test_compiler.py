"""Machine code against the same functions run as plain Python."""

import ctypes
import os
import subprocess
import sys
from enum import IntEnum
from functools import partial
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from async_rl.emulator.compiler.integers import ARITHMETIC, bounds_after, settled
from async_rl.emulator.compiler.machine_code import Library, object_file
from async_rl.emulator.compiler.module import Module
from async_rl.emulator.compiler.subset import Array, Byte, Bytes, Struct, inline_if_known, out_of_line, struct, word_at

SQUARES = tuple(number * number for number in range(16))


class Hand(IntEnum):
    LEFT = 0
    RIGHT = 1


@struct
class Counter(Struct):
    count: Byte
    has_wrapped: bool


@struct
class Memory(Struct):
    total: int
    counters: Annotated[Array[Counter], 2]
    cells: Annotated[Bytes, 24]


@out_of_line
def bump(hand: Hand, memory: Memory, amount: int) -> None:
    counter = memory.counters[hand]
    counter.has_wrapped = counter.count + amount > 255
    counter.count += amount


@inline_if_known("amount")
def add(memory: Memory, amount: int, times: int = 1) -> int:
    memory.total += amount * times
    return memory.total


def split(number: int, *divisors: int) -> tuple[int, int]:
    for divisor in divisors:
        if number % divisor == 0:
            return divisor, number // divisor
    return 1, number


ACTIONS = {0: partial(bump, Hand.LEFT), 3: partial(bump, Hand.RIGHT), 5: add}


def expressions(memory: Memory, a: int, b: int) -> int:
    divisor, rest = split(abs(a), 2, 3)
    add(memory, 7, times=(a or b) + (a and b) + (not a) + (-5 <= a < b) + (b in (1, 2)) + (b not in (3,)))
    ACTIONS.get(b & 7, add)(memory, a & 255)
    return min(a, b, 9) + max(~a, -b) + divisor * rest + SQUARES[a & 15] + (a >> 2 ^ b << 3 if a > b or not b else 1)


def loops(memory: Memory, a: int, b: int) -> int:
    total = 0
    for outer in range(a & 7, 24, 3):
        if outer == b & 15:
            continue
        for inner in range(b & 3):
            total += inner * outer
        memory.cells[outer] = total - a
        while total > 40:
            total -= 17
            if total % 5 == 0:
                break
        if total == 12:
            return -1
    return total + (word_at(memory.cells, a & 15) >> 8)


@pytest.fixture(scope="module", params=[True, False], ids=["lightly", "fully"])
def library(request):
    module = Module()
    module.export(expressions)
    module.export(loops)
    return Library(object_file(str(module), lightly=request.param))


@pytest.mark.parametrize("function", [expressions, loops])
def test_machine_code_does_what_python_does(library, function):
    ours, theirs = Memory(), Memory()
    for a in (*range(-20, 40), 255, 1000):
        for b in range(-3, 18):
            assert library.function(function)(ctypes.addressof(ours), a, b) == function(theirs, a, b)
            assert bytes(ours) == bytes(theirs)


def comprehension(a: int) -> int:
    return sum([a for _ in (1, 2)])


def test_what_is_outside_the_subset_is_refused_and_located():
    with pytest.raises(SyntaxError, match="outside the subset") as error:
        Module().export(comprehension)
    assert error.value.__notes__ == ["in comprehension: return sum([a for _ in (1, 2)])"]


@st.composite
def bounded(draw, least=-70_000, most=70_000):
    """A value, and bounds that hold it."""
    value = draw(st.integers(least, most))
    below, above = (draw(st.sampled_from([0, 0, 1, 255, 5000])) for _ in range(2))
    return value, (max(least, value - below), min(most, value + above))


@pytest.mark.parametrize("operation", ["add", "sub", "mul", "and", "or", "xor", "shl", "ashr", "smin", "smax"])
@given(data=st.data())
def test_bounds_hold_every_result(operation, data):
    left, left_bounds = data.draw(bounded(0) | bounded())
    right, right_bounds = data.draw(bounded(0, 40) if operation in ("shl", "ashr") else bounded(0) | bounded())
    low, high = bounds_after(operation, left_bounds, right_bounds)
    assert all(low <= ARITHMETIC[operation](each, right) <= high for each in (left, *left_bounds))


@given(bounded(-9, 9), bounded(-9, 9))
def test_a_comparison_is_settled_only_rightly(left, right):
    truths = {
        "eq": left[0] == right[0],
        "ne": left[0] != right[0],
        "slt": left[0] < right[0],
        "sle": left[0] <= right[0],
    }
    assert all(settled(comparison, left[1], right[1]) in (None, truth) for comparison, truth in truths.items())


def test_a_library_loads_beside_a_large_array_and_is_collected_from_a_cycle():
    """In a process of its own, since either fault is a crash."""
    script = """if True:
        import gc, mmap
        from test_compiler import *
        module = Module()
        module.export(expressions)
        code = object_file(str(module), lightly=True)
        for _ in range(8):
            maps = [mmap.mmap(-1, 4096) for _ in range(40)], mmap.mmap(-1, 3 << 30, mmap.MAP_PRIVATE, mmap.PROT_READ)
            maps[0][0].close()
            cycle, memory = [Library(code)], Memory()
            cycle.append(cycle)
            assert cycle[0].function(expressions)(ctypes.addressof(memory), 5, 6) == expressions(Memory(), 5, 6)
            del cycle
            gc.collect()
    """
    subprocess.run(
        [sys.executable, "-c", script], check=True, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    )
