"""A learner's copy, with its compiled layers and flat arrays, against the module run by torch alone."""

import numpy as np
import pytest
import torch
from tables import optimizer
from torch import nn

from networks.heads import CategoricalHead, Outputs, PolicyHead, QHead
from networks.local import LocalNetwork
from networks.network import Network
from networks.noisy import make_noisy
from networks.shared import SharedNetwork
from networks.torsos import TORSOS

STEPS, ENVS, SHAPE = 3, 2, (4, 46, 46)
NO_DONES = torch.zeros(STEPS, ENVS, dtype=torch.bool)


class Doubled(PolicyHead):
    def forward(self, features):
        return Outputs(*(2 * each for each in super().forward(features)))


HEADS = {
    "policy": lambda: PolicyHead(256, 5),
    "q": lambda: QHead(256, 5, dueling=False),
    "dueling": lambda: QHead(256, 5, dueling=True),
    "histogram": lambda: CategoricalHead(256, 5, torch.linspace(-1, 1, 4), dueling=True),
    "overridden": lambda: Doubled(256, 5),
}


def build(head="policy", torso="small", layer_norm=True, lstm=False, noisy=False, rotate=False):
    torch.manual_seed(0)
    module = Network(TORSOS[torso](SHAPE, layer_norm), nn.LSTMCell(256, 256) if lstm else None, HEADS[head]())
    module.torso.convolutions.background.fill_(100)
    if noisy:
        make_noisy(module)
    shared = SharedNetwork(module, optimizer("soap" if rotate else "adam"), target=False, num_learners=1)
    states = np.random.default_rng(0).integers(256, size=(STEPS, ENVS, *SHAPE), dtype=np.uint8)
    return module, shared, LocalNetwork(shared, ENVS), states


def plain_unroll(module, states):
    features = module.torso(torch.from_numpy(states).flatten(0, 1)).unflatten(0, (STEPS, ENVS))
    return module.unroll(features, torch.zeros(ENVS, module.state_size), NO_DONES)


def act_and_unroll(local, states):
    acted = [local.act(states[t], t) for t in range(STEPS)]
    unrolled = local.unroll(states, NO_DONES)
    assert_close(map(torch.stack, zip(*acted, strict=True)), unrolled)
    return unrolled


def loss_of(outputs, module):
    """With a penalty, which reaches the weights by another way than the compiled layers."""
    penalty = sum(parameter.square().sum() for parameter in module.parameters())
    return (outputs.logits - 1).square().sum() + outputs.values.sin().sum() + 1e-4 * penalty


def assert_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert one.shape == other.shape
        assert (one - other).norm() <= 1e-3 * other.norm()


@pytest.mark.parametrize(
    "keys",
    [
        *({"head": head} for head in HEADS),
        {"layer_norm": False},
        {"torso": "paper", "layer_norm": False},
        {"lstm": True},
        {"noisy": True},
    ],
    ids=str,
)
def test_outputs_and_gradients_agree(keys):
    module, shared, local, states = build(**keys)
    ours, theirs = act_and_unroll(local, states), plain_unroll(module, states)
    assert_close(ours, theirs)
    local.gradient(local(states[0]).values.sum())  # it must leave nothing behind
    gradients = shared.by_name(local.gradient(loss_of(ours, local.module)))
    assert_close(gradients.values(), torch.autograd.grad(loss_of(theirs, module), list(module.parameters())))


def test_torch_can_take_the_gradient_itself():
    module, _, local, states = build()
    losses = {local.module: act_and_unroll(local, states), module: plain_unroll(module, states)}
    assert_close(*(torch.autograd.grad(loss_of(each, of), list(of.parameters())) for of, each in losses.items()))


def test_an_unroll_after_a_pull_has_the_new_weights():
    module, shared, local, states = build()
    shared.push(0, local.gradient(loss_of(act_and_unroll(local, states), local.module)), 0.01, None)
    local.pull()
    module.load_state_dict(shared.state_dict()["weights"])
    assert_close(local.unroll(states, NO_DONES), plain_unroll(module, states))


def test_a_checkpoint_does_not_show_how_the_weights_lie_in_memory():
    module, shared, _, _ = build()
    assert any(slot.transposed for slot in shared.slots.values())
    for name, weights in shared.state_dict()["weights"].items():
        assert weights.is_contiguous()
        assert torch.equal(weights, module.state_dict()[name])


def test_soap_does_not_depend_on_how_the_weights_lie_in_memory(monkeypatch):
    transposed = build(rotate=True)[1]
    monkeypatch.setattr("networks.layout.ConvolutionalTorso", None)
    states = []
    for shared in (transposed, build(rotate=True)[1]):
        gradient, generator = np.zeros_like(shared.arrays["weights"]), torch.Generator().manual_seed(0)
        for view in shared.by_name(gradient).values():
            view.copy_(torch.randn(view.shape, generator=generator))
        shared.push(0, gradient, 0.1, None)
        states.append(shared.state_dict())
    covariances = [[each for name, each in state["eigenbases"].items() if "covariance" in name] for state in states]
    assert_close(*covariances)
    # Only where the gradient has full rank on both sides are the axes more than rounding errors.
    name = "torso.convolutions.layers.0.weight.rows.axes"
    assert_close(*([state["eigenbases"][name]] for state in states))


def test_unroll_gives_the_outputs_of_the_states_that_it_is_given():
    module, _, local, states = build()
    act_and_unroll(local, states)
    states[1, 1, 2, 20:30] ^= 255  # in place, so only the contents tell
    assert_close(local.unroll(states, NO_DONES), plain_unroll(module, states))


def test_an_edit_of_the_local_weights_shows_at_once():
    module, _, local, states = build()
    act_and_unroll(local, states)
    with torch.no_grad():
        for each in (module, local.module):
            each.torso.dense[0].weight[:100].neg_()
        assert_close(local(states[-1]), module(torch.from_numpy(states[-1]))[0])
    assert_close(local.unroll(states, NO_DONES), plain_unroll(module, states))


def test_a_loss_that_is_held_over_a_rollout_keeps_its_activations():
    module, shared, local, states = build()
    loss = loss_of(act_and_unroll(local, states), local.module)
    with torch.no_grad():
        local.unroll(states, NO_DONES)
    act_and_unroll(local, 255 - states)
    expected = torch.autograd.grad(loss_of(plain_unroll(module, states), module), list(module.parameters()))
    assert_close(shared.by_name(local.gradient(loss)).values(), expected)


def test_what_compiled_layers_cannot_differentiate_is_refused():
    _, _, local, states = build()
    logits, values = act_and_unroll(local, states)
    with pytest.raises(RuntimeError, match="compiled = False"):
        torch.autograd.grad(values.sum(), [local.head.value.weight], create_graph=True)
    local.gradient(logits.sum())
    with pytest.raises(RuntimeError, match="a second time"):
        local.gradient(values.sum())


def test_hooks_are_obeyed():
    _, shared, local, states = build()
    local.module.torso.dense[0].weight.register_hook(lambda gradient: 0 * gradient)
    local.pull()
    assert not shared.by_name(local.gradient(local(states[0]).values.sum()))["torso.dense.0.weight"].any()
    _, _, local, _ = build()
    local.head.value.register_forward_hook(lambda _module, _inputs, output: 0 * output + 7)
    local.pull()
    assert local(states[0]).values.tolist() == [7] * ENVS
