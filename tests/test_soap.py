from contextlib import closing

import numpy as np
import pytest
import torch
from helpers import checkpoint, same_tensors, toy, train
from tables import optimizer
from torch import nn

import async_rl
from async_rl.processes import Child
from networks.layout import Slot
from networks.network import Network
from networks.shared import SharedNetwork

ADAM = {"adam_betas": (0.9, 0.99), "adam_epsilon": 1e-8}


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def following(shapes, gradients, counts=None):
    soap = optimizer("soap").for_parameters({name: Slot(None, shape, False) for name, shape in shapes.items()})
    for count, gradient in zip(counts or range(1, len(gradients) + 1), gradients, strict=True):
        soap._update_preconditioner(gradient, 1.0, count)
    return soap


def linear(inputs, outputs, rotate=True):
    torso = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(torso.weight)
    module = Network(torso, None, nn.Identity())
    return SharedNetwork(module, optimizer("soap" if rotate else "adam", **ADAM), target=False, num_learners=2)


def test_a_constant_gradient_is_rotated_to_its_singular_values():
    left, right = (np.linalg.qr(normal(size, size))[0] for size in (3, 4))
    gradient = (left @ np.diag([9, 3, 1]) @ right[:3]).astype(np.float32).ravel()
    rotated = following({"weight": (3, 2, 2)}, [gradient] * 200).rotated(gradient).reshape(3, 4)
    assert np.abs(rotated) == pytest.approx(np.diag([9, 3, 1, 0])[:3], abs=1e-3)


def test_rotating_back_undoes_it_and_vectors_and_long_sides_stay():
    shapes = {"bias": (5,), "filters": (4, 2, 3, 3), "wide": (1, 2000)}
    gradients = normal(70, 5 + 72 + 2000)
    eigenbases, gradient = following(shapes, gradients), gradients[0]
    rotated = eigenbases.rotated(gradient)
    assert (rotated != gradient).tolist() == [False] * 5 + [True] * 72 + [False] * 2000
    assert eigenbases.rotated(rotated, back=True) == pytest.approx(gradient, abs=1e-5)


@pytest.mark.parametrize("transposed", [False, True])
def test_in_blocks_a_dense_layer_mixes_only_inputs_that_share_one(transposed):
    slot = Slot(slice(0, 900), (3, 300), transposed)
    soap = optimizer("soap", soap_blocks=True).for_parameters({"dense": slot})
    for count, gradient in enumerate(normal(64, 900), 1):
        soap._update_preconditioner(gradient, 1.0, count)
    for column, block in [(127, range(128)), (128, range(128, 256)), (256, range(256, 300))]:
        gradient = np.zeros(900, np.float32)
        slot.view(gradient)[1, column] = 1
        rotated = soap.rotated(gradient)
        rows, columns = slot.view(rotated).nonzero().T.tolist()
        assert set(rows) == {1}
        assert {column} < set(columns) <= set(block)
        assert soap.rotated(rotated, back=True) == pytest.approx(gradient, abs=1e-5)


def test_in_blocks_a_convolution_still_has_its_filters_rotated():
    soap = optimizer("soap", soap_blocks=True).for_parameters({"conv": Slot(slice(0, 2560), (8, 20, 4, 4), False)})
    sizes = {name: len(axes) for name, axes in soap.shared_state()["eigenbases"].items() if name.endswith("axes")}
    assert sizes == {"conv.rows.axes": 8, "conv.columns_from_0.axes": 256, "conv.columns_from_256.axes": 64}


@pytest.mark.parametrize("size", [0, 1e-30, 1e-15, 1e12])
def test_the_axes_stay_orthonormal_where_most_units_are_dead(size):
    gradient = np.zeros((6, 6), np.float32)
    gradient[2, 3:5] = size
    views = following({"weight": (6, 6)}, [gradient.ravel()] * 130).shared_state()["eigenbases"]
    for axes in (views["weight.rows.axes"], views["weight.columns.axes"]):
        assert (axes.T @ axes).numpy() == pytest.approx(np.eye(6), abs=1e-5)


def test_settled_axes_do_not_flip():
    gradient = normal(4, 4).ravel()
    eigenbases = following({"weight": (4, 4)}, [gradient] * 2000)
    before = {
        name: view.clone() for name, view in eigenbases.shared_state()["eigenbases"].items() if name.endswith("axes")
    }
    eigenbases._update_preconditioner(gradient, 1.0, 2048)
    torch.testing.assert_close(
        {name: eigenbases.shared_state()["eigenbases"][name] for name in before}, before, atol=1e-3, rtol=0
    )


def test_it_fits_faint_directions_that_adam_does_not():
    mixing = np.logspace(0, -2, 8, dtype=np.float32)[:, None] * np.linalg.qr(normal(8, 8))[0]
    truth, errors = normal(3, 8, seed=1), {}
    for rotate in (False, True):
        network = linear(8, 3, rotate)
        weights = network.arrays["weights"].reshape(3, 8)
        for step, inputs in enumerate(normal(600, 32, 8, seed=2) @ mixing):
            network.push(0, ((weights - truth) @ inputs.T @ inputs).ravel(), 0.1 * (1 - step / 600), max_norm=0.01)
        errors[rotate] = np.abs(weights - truth).max()
    assert errors[True] < 0.1 * errors[False]


def push_all(network, learner, gradients, connection):
    for gradient in gradients:
        network.push(learner, gradient, lr=0.1, max_norm=1)
    if connection:
        connection.send(None)


def test_processes_and_a_resumed_run_share_the_axes():
    gradients, serial, first, second = normal(20, 12), linear(4, 3), linear(4, 3), linear(4, 3)
    push_all(serial, 0, gradients, None)
    push_all(first, 0, gradients[:5], None)
    second.load_state_dict(first.state_dict())
    with closing(Child(push_all, second, 1, gradients[5:10])) as child:
        child.connection.recv()
    push_all(second, 0, gradients[10:], None)
    for part in ("weights", "eigenbases"):
        torch.testing.assert_close(second.state_dict()[part], serial.state_dict()[part])


def test_each_trained_group_has_axes_of_its_own():
    train("Pendulum-v1", algorithm="td3", optimizer="soap", head_units=8, min_replay_size=20, total_steps=60)
    covariances = {name: each for name, each in checkpoint()["network"]["eigenbases"].items() if "covariance" in name}
    assert any(covariance.any() for name, covariance in covariances.items() if ".actor." in name)
    assert any(covariance.any() for name, covariance in covariances.items() if ".critics." in name)


def test_a_run_keeps_its_axes():
    train(toy("Matching"), total_steps=1000, optimizer="soap")
    before = checkpoint()["network"]["eigenbases"]
    async_rl.resume("run", quiet=True)
    assert before["head.actions.weight.columns.covariance"].any()
    assert same_tensors(before, checkpoint()["network"]["eigenbases"])


def plain_soap(gradients, lr):
    """Algorithm 3 of the paper in float64, with the departures that docs/algorithms.md lists."""
    (beta1, beta2), epsilon = ADAM.values()
    weights, mean, square = np.zeros((3, *gradients[0].shape))
    covariances, bases = ([make(size) for size in weights.shape] for make in (lambda n: np.zeros((n, n)), np.eye))
    for t, gradient in enumerate(gradients.astype(float), 1):
        rotated = bases[0].T @ gradient @ bases[1]
        mean, square = beta1 * mean + (1 - beta1) * rotated, beta2 * square + (1 - beta2) * rotated**2
        direction = mean / (1 - beta1**t) / (np.sqrt(square / (1 - beta2**t)) + epsilon)
        weights -= lr * bases[0] @ direction @ bases[1].T
        is_early = t in (1, 2, 4, 8, 16, 32)
        for side, product in enumerate([gradient @ gradient.T, gradient.T @ gradient]):
            if is_early or t % 4 == 0:
                covariances[side] = 0.97 * covariances[side] + product
            if is_early or t % 64 == 0:
                q, r = np.linalg.qr(covariances[side] @ bases[side])
                bases[side] = q * np.sign(r.diagonal())
    return weights


@pytest.mark.parametrize("steps", [1, 3, 140])
def test_it_equals_a_plain_twin(steps):
    gradients, network = normal(steps, 3, 3) * np.float32([1, 2, 4]), linear(3, 3)
    for gradient in gradients:
        network.push(0, gradient.ravel(), lr=0.1, max_norm=None)
    assert network.arrays["weights"] == pytest.approx(plain_soap(gradients, 0.1).ravel(), abs=2e-3)


def test_learners_that_read_the_same_count_neither_skip_nor_repeat_an_update():
    gradients = [normal(3, 3).ravel()] * 130
    in_turn = following({"weight": (3, 3)}, gradients).shared_state()["eigenbases"]
    racing = [count + (count in (63, 100, 128)) for count in range(1, 131)]  # 64 twice; 100 and 128 never
    assert same_tensors(following({"weight": (3, 3)}, gradients, racing).shared_state()["eigenbases"], in_turn)
