"""The compiled layers against their plain twin."""

from contextlib import ExitStack
from functools import partial

import numpy as np
import pytest
import torch

from networks.backends import CompiledBackend, DeviceBackend, TorchBackend, fastest_backend
from networks.compiled.dense import DenseConvolutions
from networks.compiled.fingerprint import fingerprint
from networks.compiled.sparse import SparseConvolutions
from networks.torsos import TORSOS, initialise_orthogonally

SMALL = ("small", (4, 46, 46))
KINDS = pytest.mark.parametrize("kind", [SparseConvolutions, DenseConvolutions])
CASES = [
    (SparseConvolutions, *SMALL),
    (SparseConvolutions, "small", (1, 53, 41)),
    (SparseConvolutions, "small", (4, 3, 46, 46)),
    (DenseConvolutions, "small", (2, 3, 46, 46)),
    (SparseConvolutions, "small", (16, 24, 32)),
    (DenseConvolutions, *SMALL),
    (DenseConvolutions, "paper", (4, 84, 84)),
    (DenseConvolutions, "nature", (2, 84, 90)),
]


def torso_and_states(name, shape, batch, busy=1):
    """`busy` is the share of pixels that differ from the background."""
    torch.manual_seed(0)
    torso = TORSOS[name](shape, True).requires_grad_()
    initialise_orthogonally(torso)
    with torch.no_grad():
        background = torso.convolutions.background.random_(100).numpy().astype(np.uint8)
        for key, parameter in torso.named_parameters():
            if key.endswith(("bias", "dense.1.weight")):
                parameter.normal_()
    rng = np.random.default_rng(0)
    states, to_draw = np.empty((batch, *shape), np.uint8), np.arange(batch)
    while len(to_draw):
        noise = rng.integers(256, size=(len(to_draw), *shape), dtype=np.uint8)
        states[to_draw] = np.where(rng.random(noise.shape) < busy, noise, background)
        to_draw = to_draw[are_on_a_kink(torso, states[to_draw])]
    return torso, states


def are_on_a_kink(torso, states):
    """Where a ReLU's input is all but zero, rounding decides the gradient, and CPUs round differently."""
    inputs = []
    with ExitStack() as hooks, torch.no_grad():
        for layer in (*torso.convolutions.layers, torso.dense[1]):
            hooks.enter_context(layer.register_forward_hook(lambda _, __, sums: inputs.append(sums.flatten(1))))
        torso(torch.from_numpy(states))
    sizes = torch.cat(inputs, dim=1).abs()
    return ((sizes > 0) & (sizes < 5e-6)).any(1).numpy()


def with_gradients(torso, features):
    torso.zero_grad()
    (features * torch.linspace(-1, 1, features.numel()).view_as(features)).sum().backward()
    return [features.detach().clone(), *(parameter.grad.clone() for parameter in torso.parameters())]


def assert_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert (one - other).norm() <= 1e-3 * other.norm()


@pytest.mark.parametrize(("kind", "name", "shape"), CASES)
@pytest.mark.parametrize(("batch", "busy"), [(1, 1), (7, 1), (7, 0.01), (20, 0.0002), (131, 0.002)])
def test_features_and_gradients_agree(kind, name, shape, batch, busy):
    torso, states = torso_and_states(name, shape, batch, busy)
    compiled = with_gradients(torso, CompiledBackend(torso, kind).features(states))
    assert_close(compiled, with_gradients(torso, TorchBackend(torso).features(states)))


@KINDS
def test_kept_activations_give_the_same_gradient_after_other_passes_and_new_weights(kind):
    torso, states = torso_and_states(*SMALL, batch=6)
    compiled = CompiledBackend(torso, kind)
    for _ in range(2):
        with torch.no_grad():
            for parameter in torso.parameters():
                parameter += 0.01 * torch.randn_like(parameter)
            compiled.refresh()
            acted = torch.cat([compiled.keep(states[2 * t : 2 * t + 2], t)[0] for t in range(3)])
            compiled.features(states[::-1])
        plain = with_gradients(torso, TorchBackend(torso).features(states))
        assert_close([acted], plain[:1])
        assert_close(with_gradients(torso, compiled.recall(states.reshape(3, 2, *SMALL[1]))[0].flatten(0, 1)), plain)


@pytest.mark.parametrize(("kind", "name", "shape"), CASES)
@pytest.mark.parametrize("moving", [0, 0.0005, 0.01])
def test_a_rollout_in_which_little_moves(kind, name, shape, moving):
    torso, states = torso_and_states(name, shape, batch=10, busy=0.3)
    states, rng = states.reshape(5, 2, *shape), np.random.default_rng(1)
    for t in range(1, 5):
        states[t] = np.where(rng.random(states[t].shape) < moving, states[t], states[t - 1])
    compiled, plain = CompiledBackend(torso, kind), TorchBackend(torso)
    with torch.no_grad():
        for t in range(4):
            compiled.keep(states[t], t)
        assert_close([compiled.features(states[4])], [plain.features(states[4])])
    assert_close(*(with_gradients(torso, way.recall(states[:4])[0]) for way in (compiled, plain)))


@KINDS
def test_a_gradient_can_wait_while_the_next_rollout_is_kept(kind):
    torso, states = torso_and_states(*SMALL, batch=4)
    compiled = CompiledBackend(torso, kind)
    compiled.keep(states[:2], 0)
    (recalled,) = compiled.recall(states[None, :2])
    compiled.keep(states[2:], 0)
    compiled.features(states[2:])
    assert_close(with_gradients(torso, recalled[0]), with_gradients(torso, TorchBackend(torso).features(states[:2])))


def test_a_background_between_two_shades_is_subtracted():
    torso, states = torso_and_states(*SMALL, batch=2, busy=0.01)
    torso.convolutions.background[::7, ::5] += 0.5
    ways = (CompiledBackend(torso, SparseConvolutions), TorchBackend(torso))
    assert_close(*(with_gradients(torso, way.features(states)) for way in ways))


@KINDS
def test_two_passes_can_share_one_loss(kind):
    torso, states = torso_and_states(*SMALL, batch=4)
    both = [
        torch.cat([way.features(states[:2]), way.features(states[2:])])
        for way in (CompiledBackend(torso, kind), TorchBackend(torso))
    ]
    assert_close(*(with_gradients(torso, features) for features in both))


@KINDS
def test_states_of_another_shape_are_refused(kind):
    torso, states = torso_and_states(*SMALL, batch=1)
    with pytest.raises(ValueError, match="takes states of shape"):
        CompiledBackend(torso, kind).features(states[..., :40])


@KINDS
@pytest.mark.parametrize("layer", ["convolutions.layers.0", "convolutions.layers.2", "dense.0"])
def test_a_weight_that_is_not_a_number_is_not_hidden(kind, layer):
    torso, states = torso_and_states(*SMALL, batch=1)
    torso.get_submodule(layer).weight.data[3] = float("nan")
    assert CompiledBackend(torso, kind).features(states).isnan().all()


@pytest.mark.parametrize(("name", "parameters"), [("paper", 676_144), ("nature", 1_684_128)])
def test_published_networks_have_their_published_size(name, parameters):
    assert sum(each.numel() for each in TORSOS[name]((4, 84, 84), False).parameters()) == parameters


def test_the_small_network_sees_every_pixel():
    torso, _ = torso_and_states(*SMALL, batch=1)
    states = torch.rand(8, *SMALL[1]).mul(255).requires_grad_()
    torso(states).sum().backward()
    assert states.grad.abs().sum((0, 1)).all()


def test_a_torso_on_a_device_gives_the_same_features_and_gradients_after_each_refresh():
    """The device is a second copy in main memory, unless there is a GPU."""
    torso, states = TORSOS["mlp"]((2, 3), layer_norm=True), np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    on_device = DeviceBackend(torso, "cuda" if torch.cuda.is_available() else "cpu")
    for _ in range(2):
        for _ in range(2):  # several losses may follow one pull
            losses = [each.features(states).square().sum() for each in (on_device, TorchBackend(torso))]
            theirs, ours = (torch.autograd.grad(loss, list(torso.parameters())) for loss in losses)
            assert all(torch.allclose(a, b, atol=1e-3) for a, b in zip(theirs, ours, strict=True))
        torso.dense[0].weight.data += torch.linspace(0, 1, 6)
        with torch.no_grad():
            on_device.refresh()


@pytest.mark.parametrize(
    ("name", "has_gpu", "on_gpu"), [("nature", True, True), ("small", True, False), ("nature", False, False)]
)
def test_auto_takes_a_gpu_for_a_large_torso(name, has_gpu, on_gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_gpu)
    monkeypatch.setattr("networks.backends.DeviceBackend", lambda _, device: device)
    torso = TORSOS[name]((4, 46, 46) if name == "small" else (4, 84, 84), False)
    assert (fastest_backend(torso, "auto") == "cuda") == on_gpu


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_fingerprint_changes_with_any_number_and_with_their_order(dtype):
    states = np.random.default_rng(0).integers(200, size=(3, 7, 9)).astype(dtype)
    edits = [states + unit.reshape(states.shape) for unit in np.eye(states.size, dtype=dtype)]
    edits += [move(states, axis=axis) for axis in range(3) for move in (np.flip, partial(np.roll, shift=1))]
    assert len({fingerprint(each) for each in (states, *edits)}) == 1 + len(edits)
    assert fingerprint(np.asfortranarray(states)) == fingerprint(states)
