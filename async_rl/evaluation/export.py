"""Writes an agent's network as a file that runs without this package: ONNX, or torch.export's format."""

import copy
import io
import logging
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from async_rl.environments.actions import scaled_to
from async_rl.errors import BadInput, RunFailed
from async_rl.storage.atomic import write_atomically
from async_rl.storage.checkpoint import Checkpoint
from async_rl.storage.run_folder import RunFolder
from learners.algorithms.base import Algorithm
from learners.environment import Bounds, EnvSpec
from networks.network import Network


def format_of(path: Path) -> str:
    return "ONNX" if path.suffix.lower() == ".onnx" else "torch.export"


def export(module: Network, algorithm: type[Algorithm], spec: EnvSpec, phi_length: int, path: Path) -> None:
    if path.is_dir():
        raise BadInput(f"{path} is a folder; name a file, such as {path / 'agent.onnx'}")
    is_checkpoint = False
    with suppress(BadInput):
        is_checkpoint = path.is_file() and bool(Checkpoint.load(path))
    if is_checkpoint:
        raise BadInput(f"{path} is a checkpoint, which an export may not replace")
    run = RunFolder(path.parent)
    if run.latest.exists() and path in (run.config, run.summary, run.episodes, run.evaluations, run.provenance):
        raise BadInput(f"{path} is a run's own file, which an export may not replace")
    for hook in ("act", "choose"):
        if not getattr(algorithm, hook).__module__.startswith("learners."):
            message = f"{algorithm.__name__}.{hook} is Python, and is not in the file, which has only the network"
            warnings.warn(message, stacklevel=3)
    module = copy.deepcopy(module)
    module.auxiliary.clear()
    plain = _PlainTensors(module, spec.action_bounds).eval()
    inputs = _random_inputs(module, spec, phi_length, batch=2)  # torch would take a batch of one for a constant
    with warnings.catch_warnings(action="ignore"):
        if format_of(path) == "ONNX":
            content = _as_onnx(plain, inputs, _random_inputs(module, spec, phi_length, batch=3))
        else:
            buffer, shapes = io.BytesIO(), [{0: torch.export.Dim.DYNAMIC} for _ in inputs]
            torch.export.save(torch.export.export(plain, inputs, dynamic_shapes=shapes), buffer)
            content = buffer.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)


def _random_inputs(module: Network, spec: EnvSpec, phi_length: int, batch: int) -> tuple[Tensor, ...]:
    levels = np.random.default_rng(0).integers(
        256 if spec.frame_dtype == "uint8" else 2, size=(batch, phi_length, *spec.frame_shape)
    )
    states = torch.from_numpy(levels.astype(spec.frame_dtype))
    return (states, torch.zeros(batch, module.state_size)) if module.state_size else (states,)


def _as_onnx(plain: _PlainTensors, inputs: tuple[Tensor, ...], trial: tuple[Tensor, ...]) -> bytes:
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise BadInput(f'ONNX needs {error.name}: pip install "async-rl[onnx]", or ".[onnx]" in a checkout') from error
    names = ["states", "recurrent_state"][: len(inputs)]
    outputs = ["logits" if plain.bounds is None else "actions", "values", "next_recurrent_state"][: 1 + len(inputs)]
    logging.disable(logging.WARNING)  # the exporter lists the torchvision operators that it does without
    try:
        program: Any = torch.onnx.export(
            plain,
            inputs,
            dynamo=True,
            verbose=False,
            input_names=names,
            output_names=outputs,
            dynamic_shapes=[{0: "batch"} for _ in inputs],
        )
    finally:
        logging.disable(logging.NOTSET)
    content: bytes = program.model_proto.SerializeToString()
    theirs = onnxruntime.InferenceSession(content).run(
        None, {name: each.numpy() for name, each in zip(names, trial, strict=True)}
    )
    with torch.no_grad():
        for name, ours, other in zip(outputs, plain(*trial), theirs, strict=True):
            if not np.allclose(ours, other, rtol=1e-3, atol=1e-3):
                raise RunFailed(f"onnxruntime's {name} differ from torch's, so no file was written")
    return content


class _PlainTensors(nn.Module):
    """Returns a plain tuple, since loading one of our own types would need this package.

    For continuous actions, the best action within the bounds takes the place of the logits.
    """

    def __init__(self, network: Network, bounds: Bounds | None) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("bounds", torch.tensor(bounds) if bounds else None)

    def forward(self, states: Tensor, memory: Tensor | None = None) -> tuple[Tensor, ...]:
        """`memory` is the recurrent state. Callers of the file can give it by that name."""
        (outputs, values), next_state = self.network(states, memory)
        actions = self.network.head.policy(outputs).mode()
        if self.bounds is not None:
            outputs = scaled_to(self.bounds, actions)
        if memory is None:
            return outputs, values
        return outputs, values, self.network.after_actions(next_state, actions)
