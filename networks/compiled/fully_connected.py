"""A torso's dense layer with its norm and ReLU, and then a *readout*: the few outputs of a linear head.

The inputs come from a ReLU, so most are zero. The weights have a row for each input, and only the other rows are read.
Where fewer inputs have changed since the step before than that, the change is added to that step's sums.
"""

import numpy as np
from torch import nn

from networks.compiled.base import Tape, uninitialised
from networks.compiled.lanes import (
    WIDTH,
    WORD,
    add,
    get,
    load,
    lowest_bit,
    multiply,
    multiply_add,
    nonzero_mask,
    prefetch,
    put,
    repeat,
    store,
    total,
    unless_off,
)
from networks.heads import LinearHead
from networks.jit import njit
from networks.layout import FlatParameters

_FLAT, _MATRIX = "float32[::1]", "float32[:, ::1]"
_TAPE, _PLAN = f"UniTuple({_MATRIX}, 5)", f"{_FLAT}, UniTuple(int64, 4), int64[:, ::1]"
# Enough freedom to vectorise sums, without the assumption that nothing is NaN.
_COMPILE = {"nogil": True, "cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}
_BLOCK = 128  # rows that stay in the cache while a whole batch uses them


@njit(f"void({_MATRIX}, {_MATRIX}, {_FLAT})", **_COMPILE)
def _add_products(inputs: np.ndarray, sums: np.ndarray, weights: np.ndarray) -> None:
    """`sums += inputs @ weights`"""
    size, units = inputs.shape[1], sums.shape[1]
    found = np.empty(_BLOCK, np.int64)
    for block in range(0, size, _BLOCK):
        for row in range(len(inputs)):
            count, stop, start = 0, min(block + _BLOCK, size), row * size
            for word in range(block, stop, WORD):
                mask = 0
                for i in range(0, min(WORD, stop - word), WIDTH):
                    mask |= nonzero_mask(load(inputs, start + word + i)) << i
                while mask:
                    put(found, count, word + lowest_bit(mask))
                    count, mask = count + 1, mask & (mask - 1)
            for k in range(0, count, 4):  # four at a time; past the end, the last again with a factor of zero
                a, b = get(found, k), get(found, min(k + 1, count - 1))
                c, d = get(found, min(k + 2, count - 1)), get(found, min(k + 3, count - 1))
                x_a = repeat(get(inputs, start + a))
                x_b = repeat(get(inputs, start + b) * np.float32(k + 1 < count))
                x_c = repeat(get(inputs, start + c) * np.float32(k + 2 < count))
                x_d = repeat(get(inputs, start + d) * np.float32(k + 3 < count))
                for j in range(0, units, WIDTH):
                    lanes = multiply_add(x_a, load(weights, a * units + j), load(sums, row * units + j))
                    lanes = multiply_add(x_b, load(weights, b * units + j), lanes)
                    lanes = multiply_add(x_c, load(weights, c * units + j), lanes)
                    store(sums, row * units + j, multiply_add(x_d, load(weights, d * units + j), lanes))


@njit(f"void({_MATRIX}, {_MATRIX}, {_FLAT}, {_FLAT}, {_MATRIX})", **_COMPILE)
def _add_product_gradients(
    inputs: np.ndarray, d_sums: np.ndarray, weights: np.ndarray, d_weights: np.ndarray, d_inputs: np.ndarray
) -> None:
    """`d_weights += inputs.T @ d_sums`, and `d_inputs = d_sums @ weights.T` where the inputs are not zero."""
    size, (rows, units) = inputs.shape[1], d_sums.shape
    found, counts = np.empty((WIDTH, _BLOCK + 1), np.int64), np.empty(WIDTH, np.int64)
    for block in range(0, rows, _BLOCK):
        for run in range(0, size, WIDTH):
            for i in range(WIDTH):
                counts[i] = 0
            for row in range(block, min(block + _BLOCK, rows)):
                store(d_inputs, row * size + run, repeat(0))
                for i in range(WIDTH):  # each is written and only some are counted, which spares a wayward branch
                    put(found, i * (_BLOCK + 1) + counts[i], row)
                    counts[i] += get(inputs, row * size + run + i) != 0
            for i in range(WIDTH):
                count, column, at = counts[i], run + i, i * (_BLOCK + 1)
                ahead = i + 1  # the next row that will be needed; the CPU cannot guess it
                while ahead < WIDTH and not counts[ahead]:
                    ahead += 1
                for k in range(0, count, 3):
                    a, b = get(found, at + k), get(found, at + min(k + 1, count - 1))
                    c = get(found, at + min(k + 2, count - 1))
                    x_a = repeat(get(inputs, a * size + column))
                    x_b = repeat(get(inputs, b * size + column) * np.float32(k + 1 < count))
                    x_c = repeat(get(inputs, c * size + column) * np.float32(k + 2 < count))
                    dot_a = dot_b = dot_c = repeat(0)
                    for j in range(0, units, WIDTH):
                        prefetch(weights, (run + ahead) * units + j)
                        prefetch(d_weights, (run + ahead) * units + j)
                        lanes, d_lanes = load(weights, column * units + j), load(d_weights, column * units + j)
                        d_sum = load(d_sums, a * units + j)
                        dot_a, d_lanes = multiply_add(lanes, d_sum, dot_a), multiply_add(x_a, d_sum, d_lanes)
                        d_sum = load(d_sums, b * units + j)
                        dot_b, d_lanes = multiply_add(lanes, d_sum, dot_b), multiply_add(x_b, d_sum, d_lanes)
                        d_sum = load(d_sums, c * units + j)
                        dot_c, d_lanes = multiply_add(lanes, d_sum, dot_c), multiply_add(x_c, d_sum, d_lanes)
                        store(d_weights, column * units + j, d_lanes)
                    put(d_inputs, a * size + column, total(dot_a))
                    put(d_inputs, b * size + column, total(dot_b))
                    put(d_inputs, c * size + column, total(dot_c))


@njit(f"void({_MATRIX}, {_TAPE}, int64, int64, boolean, {_PLAN}, float32)", **_COMPILE)
def _forward(
    inputs: np.ndarray,
    tape: Tape,
    first: int,
    batch: int,
    follows: bool,
    weights: np.ndarray,
    offsets: tuple[int, int, int, int],
    readout: np.ndarray,
    epsilon: float,
) -> None:
    all_sums, all_standardised, inverse_stds, all_features, outputs = tape
    (matrix, bias, gain, shift), size, units = offsets, inputs.shape[1], all_sums.shape[1]
    factors = np.empty((batch, size), np.float32)
    for row in range(first, first + batch):
        now, before, factor, saving = inputs[row], inputs[row - batch * follows], factors[row - first], np.int32(0)
        for i in range(size * follows):
            saving += np.int32(now[i] != 0) - np.int32(now[i] != before[i])
        for i in range(size):
            factor[i] = now[i] - before[i] if saving > 0 else now[i]
        for j in range(0, units, WIDTH):
            start = load(all_sums, (row - batch) * units + j) if saving > 0 else load(weights, bias + j)
            store(all_sums, row * units + j, start)
    _add_products(factors, all_sums[first:], weights[matrix:])
    for row in range(first, first + batch):
        sums, standardised, features = all_sums[row], all_standardised[row], all_features[row]
        if gain >= 0:
            mean = variance = np.float32(0)
            for j in range(units):
                mean += sums[j]
            mean /= np.float32(units)
            for j in range(units):
                variance += (sums[j] - mean) * (sums[j] - mean)
            inverse_stds[row, 0] = inverse_std = np.float32(1) / np.sqrt(variance / np.float32(units) + epsilon)
            for j in range(units):
                standardised[j] = (sums[j] - mean) * inverse_std
        for j in range(0, units, WIDTH):
            lanes = load(sums, j)
            if gain >= 0:
                lanes = multiply_add(load(standardised, j), load(weights, gain + j), load(weights, shift + j))
            store(features, j, unless_off(lanes, lanes))
        for k in range(len(readout)):
            lanes = repeat(0)
            for j in range(0, units, WIDTH):
                lanes = multiply_add(load(features, j), load(weights, readout[k, 0] + j), lanes)
            outputs[row, k] = total(lanes) + weights[readout[k, 1]]


@njit(f"{_MATRIX}({_MATRIX}, {_TAPE}, {_MATRIX}, boolean, {_FLAT}, {_PLAN})", **_COMPILE)
def _backward(
    inputs: np.ndarray,
    tape: Tape,
    d_outputs: np.ndarray,
    read_out: bool,
    gradient: np.ndarray,
    weights: np.ndarray,
    offsets: tuple[int, int, int, int],
    readout: np.ndarray,
) -> np.ndarray:
    all_sums, all_standardised, inverse_stds, all_features, _ = tape
    (matrix, bias, gain, shift), rows, units = offsets, len(d_outputs), all_sums.shape[1]
    d_sums, d_inputs = np.empty((rows, units), np.float32), np.empty((rows, inputs.shape[1]), np.float32)
    for row in range(rows):
        standardised, features, d_sum = all_standardised[row], all_features[row], d_sums[row]
        for j in range(0, units, WIDTH):
            lanes = repeat(0) if read_out else load(d_outputs, row * units + j)
            for k in range(len(readout) * read_out):
                d_output, at = repeat(d_outputs[row, k]), readout[k, 0] + j
                lanes = multiply_add(d_output, load(weights, at), lanes)
                store(gradient, at, multiply_add(d_output, load(features, j), load(gradient, at)))
            store(d_sum, j, unless_off(lanes, load(features, j)))
        for k in range(len(readout) * read_out):
            gradient[readout[k, 1]] += d_outputs[row, k]
        if gain >= 0:
            along_ones = along_sums = repeat(0)
            for j in range(0, units, WIDTH):
                lanes = load(d_sum, j)
                store(gradient, shift + j, add(lanes, load(gradient, shift + j)))
                store(gradient, gain + j, multiply_add(lanes, load(standardised, j), load(gradient, gain + j)))
                lanes = multiply(lanes, load(weights, gain + j))
                along_ones, along_sums = add(lanes, along_ones), multiply_add(lanes, load(standardised, j), along_sums)
                store(d_sum, j, lanes)
            mean, slope = total(along_ones) / np.float32(units), total(along_sums) / np.float32(units)
            inverse_std = inverse_stds[row, 0]
            for j in range(units):
                d_sum[j] = (d_sum[j] - mean - slope * standardised[j]) * inverse_std
        for j in range(0, units, WIDTH):
            store(gradient, bias + j, add(load(d_sum, j), load(gradient, bias + j)))
    _add_product_gradients(inputs, d_sums, weights[matrix:], gradient[matrix:], d_inputs)
    return d_inputs


class FullyConnected:
    """Its tape has the sums; the same standardised, and one over their std, for a norm; features; and the readout."""

    @staticmethod
    def suits(dense: nn.Module) -> bool:
        if type(dense) is not nn.Sequential:
            return False
        linear, kinds = dense[0], [type(layer) for layer in dense]
        if kinds not in ([nn.Linear, nn.ReLU], [nn.Linear, nn.LayerNorm, nn.ReLU]):
            return False
        assert isinstance(linear, nn.Linear)
        return linear.out_features % WIDTH == 0 and all(layer.bias is not None for layer in list(dense)[:-1])

    def __init__(self, dense: nn.Sequential, head: LinearHead | None, flat: FlatParameters) -> None:
        linear, norm = dense[0], dense[1]
        assert isinstance(linear, nn.Linear)
        gain, shift = (norm.weight, norm.bias) if type(norm) is nn.LayerNorm else (None, None)
        self._epsilon = norm.eps if type(norm) is nn.LayerNorm else 0.0
        self._units = linear.out_features
        rows: list[tuple[int, int]] = []  # for each output of the readout, the offsets of its weights and its bias
        readout = [] if head is None else [layer for layer in (head.actions, head.value) if layer is not None]
        self.parameters = [parameter for layer in (dense, *readout) for parameter in layer.parameters()]
        actions = 0 if head is None else head.actions.out_features
        self._columns: list[slice | int] = [slice(actions), actions]
        del self._columns[len(readout) :]
        for layer in readout:
            weights, bias = flat.start(layer.weight), flat.start(layer.bias)
            rows += [(weights + k * self._units, bias + k) for k in range(layer.out_features)]
        offsets = tuple(map(flat.start, (linear.weight, linear.bias, gain, shift)))
        self._plan = (flat.weights, offsets, np.array(rows, np.int64).reshape(-1, 2))

    def new_tape(self, rows: int) -> Tape:
        widths = (self._units, self._units, 1, self._units, len(self._plan[-1]))
        return tuple(uninitialised(np.float32, rows, width) for width in widths)

    def forward(self, inputs: np.ndarray, tape: Tape, first: int, batch: int, follows: bool) -> None:
        """Fills a batch of rows from `first` on, from the same rows of the inputs. `follows` is as for convolutions."""
        _forward(inputs, tape, first, batch, follows, *self._plan, self._epsilon)

    def results(self, tape: Tape, rows: slice, read_out: bool) -> list[np.ndarray]:
        """Views of the features, or of the arguments of the head's `combine`."""
        return [tape[-1][rows, columns] for columns in self._columns] if read_out else [tape[-2][rows]]

    def backward(
        self, inputs: np.ndarray, tape: Tape, d_results: np.ndarray, read_out: bool, gradient: np.ndarray
    ) -> np.ndarray:
        """Adds to the flat gradient, given that of the results side by side. Returns that of the inputs."""
        d_inputs: np.ndarray = _backward(inputs, tape, d_results, read_out, gradient, *self._plan)
        return d_inputs
