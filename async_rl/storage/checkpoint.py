"""The checkpoint format, which docs/formats.md describes."""

import io
import warnings
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from async_rl.building import build_module
from async_rl.config.owners import all_fields
from async_rl.config.schema import Config
from async_rl.config.validation import validate_stored
from async_rl.errors import BadInput
from async_rl.storage.atomic import write_atomically
from async_rl.storage.progress import Progress
from learners.algorithms import ALGORITHMS
from learners.environment import EnvSpec
from networks.network import Network
from networks.parts import Part

FORMAT, FORMAT_VERSION = "async-rl", 1
_LARGEST_WEIGHT = 1e8


@dataclass(frozen=True)
class Checkpoint:
    config: Config
    spec: EnvSpec
    network: dict[str, Any]  # `SharedNetwork.state_dict()`
    progress: Progress

    def is_finite(self) -> bool:
        groups = [group for group in self.network.values() if isinstance(group, dict)]
        return all(bool(tensor.isfinite().all()) for group in groups for tensor in group.values())

    def has_exploded(self) -> bool:
        """Whether a trained weight is beyond all reason. Those that the optimizer has never moved are not looked at."""
        weights, squares = self.network["weights"], self.network.get("squares", {})
        return any(weights[name].abs().max() > _LARGEST_WEIGHT for name, each in squares.items() if each.any())

    def module(self) -> Network:
        module = build_module(self.config, self.spec)
        try:
            module.load_state_dict(self.network["weights"])
        except RuntimeError as error:
            cause = " ".join(str(error).splitlines()[1].split())
            raise BadInput(f"the checkpoint's weights do not fit its network or algorithm: {cause}") from error
        return module

    def save(self, path: Path) -> None:
        contents = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "config": self.config.plain_values() | {"run_dir": None},  # checkpoints get moved and shared
            "interface": asdict(self.spec),
            "network": self.network,
            "progress": self.progress.to_dict(),
        }
        buffer = io.BytesIO()
        torch.save(contents, buffer)
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, buffer.getvalue())

    @staticmethod
    def load(path: Path) -> Checkpoint:
        contents = _read(path)
        if not isinstance(contents, dict) or contents.get("format") != FORMAT:
            raise BadInput(f"{path} is not an async-rl checkpoint")
        if contents.get("format_version") != FORMAT_VERSION:
            raise BadInput(
                f"{path} has format version {contents.get('format_version')}, newer than this program's"
                f" {FORMAT_VERSION}; upgrade async-rl"
            )
        config = contents.get("config", {})
        shipped = ALGORITHMS.get(config.get("algorithm", "a3c"))  # a plug-in's keys are judged when it is imported
        if shipped and (unknown := sorted(set(config) - set(all_fields(shipped)))):
            raise BadInput(f"{path} has the config key {unknown[0]}, newer than this program; upgrade async-rl")
        try:
            parts = tuple(Part(**each) for each in contents["interface"].get("parts", ()))
            spec, progress = (
                EnvSpec(**contents["interface"] | {"parts": parts}),
                Progress.from_dict(contents["progress"]),
            )
            return Checkpoint(validate_stored(config), spec, dict(contents["network"]), progress)
        except (KeyError, TypeError, ValueError) as error:
            raise BadInput(f"{path} is a damaged checkpoint: {str(error).splitlines()[0]}") from error


def _read(path: Path) -> Any:
    try:
        file = io.BytesIO(path.read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read the checkpoint {path}: {error.strerror}") from error
    try:
        if zipfile.ZipFile(file).testzip():  # torch does not check the sums that it writes
            raise zipfile.BadZipFile
        file.seek(0)
        with warnings.catch_warnings(action="ignore"):
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise BadInput(f"{path} is cut off, damaged or not an async-rl checkpoint") from error
