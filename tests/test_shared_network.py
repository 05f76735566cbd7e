import sys
from contextlib import closing

import numpy as np
import pytest
import torch
from tables import optimizer
from torch import nn

from async_rl.processes import Child
from networks.network import Network
from networks.shared import SharedNetwork
from networks.shared_memory import SharedCounter

ADAM, PAPER = optimizer("adam", adam_betas=(0.9, 0.99), adam_epsilon=1e-3), optimizer("rmsprop")


def zeros(optimizer, size=1, target=False):
    torso = nn.Linear(size, 1, bias=False)
    nn.init.zeros_(torso.weight)
    return SharedNetwork(Network(torso, None, nn.Identity()), optimizer, target=target, num_learners=3)


def floats(*values):
    return np.array(values, np.float32)


def test_rmsprop_has_epsilon_inside_the_root():
    network = zeros(PAPER)
    network.push(0, floats(1), lr=0.5, max_norm=None)
    assert network.arrays["weights"][0] == pytest.approx(-3.015 * 0.5, abs=1e-3)
    assert network.arrays["squares"][0] == pytest.approx(0.01, rel=1e-4)


def test_adam_and_clipping_agree_with_torch_whichever_learner_pushes():
    network, twin = zeros(ADAM, size=37), torch.zeros(37, requires_grad=True)
    reference = torch.optim.Adam([twin], lr=0.1, betas=(0.9, 0.99), eps=1e-3)
    for count, gradient in enumerate(torch.randn(20, 37, generator=torch.Generator().manual_seed(0))):
        twin.grad = gradient.clone()
        length = nn.utils.clip_grad_norm_([twin], 6).item()
        reference.step()
        assert network.push(count % 3, gradient.numpy(), lr=0.1, max_norm=6) == pytest.approx(length, rel=1e-5)
    assert network.arrays["weights"] == pytest.approx(twin.detach().numpy(), abs=1e-4)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_gradient_that_is_not_finite_reaches_nobody(poison):
    network = zeros(ADAM, size=2)
    with pytest.raises(FloatingPointError):
        network.push(0, floats(1, poison), lr=0.1, max_norm=1)
    assert not any(array.any() for array in network.arrays.values())


def push_once(network, learner, connection):
    connection.send(network.push(learner, floats(learner + 1), lr=0.1, max_norm=None))


@pytest.mark.parametrize("resumed", [False, True])
def test_processes_share_the_weights_the_statistics_and_the_step_count(resumed):
    network, serial = zeros(ADAM), zeros(ADAM)
    if resumed:
        serial.push(0, floats(5), lr=0.1, max_norm=None)
        network.load_state_dict(serial.state_dict())
    for learner in range(2):
        with closing(Child(push_once, network, learner)) as child:
            child.connection.recv()
        serial.push(0, floats(learner + 1), lr=0.1, max_norm=None)
    assert network.pushes.total() == 2 + resumed
    assert {name: array.tolist() for name, array in network.arrays.items()} == {
        name: array.tolist() for name, array in serial.arrays.items()
    }


def test_no_target_sync_is_skipped():
    network = zeros(PAPER, target=True)
    # Three learners with rollouts of 5 look at the counter only at multiples of 5, which 501 never is.
    assert sum(network.sync_target(step, period=501) for step in range(0, 10_001, 5)) == 19


def test_the_target_holds_still_between_syncs():
    network = zeros(PAPER, target=True)
    network.arrays["weights"][0] = 1
    network.sync_target(9, period=10)
    assert network.arrays["target"][0] == 0
    network.sync_target(12, period=10)
    assert network.arrays["target"][0] == 1


def count(counter, writer, connection):
    for _ in range(100_000):
        counter.add(writer, 1)
    connection.send(None)


def test_the_counter_loses_nothing():
    counter = SharedCounter(2, start=7)
    for child in [Child(count, counter, writer) for writer in range(2)]:
        with closing(child):
            child.connection.recv()
    assert counter.total() == 200_007


def test_each_writer_of_a_counter_has_its_own_cache_line():
    slots = SharedCounter(4)._slots
    assert slots.ctypes.data % 128 == 0
    assert slots.strides == (128,)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /dev/shm")
def test_a_small_dev_shm_is_left_alone(monkeypatch):
    monkeypatch.setattr("os.statvfs", lambda _: type("Full", (), {"f_bavail": 0, "f_frsize": 4096}))
    network = zeros(ADAM, size=3_000_001)
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        regions = [(*(int(edge, 16) for edge in line.split()[0].split("-")), line) for line in maps]
    (home,) = [line for start, end, line in regions if start <= network.arrays["weights"].ctypes.data < end]
    assert "/dev/shm" not in home
