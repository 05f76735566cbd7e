"""Sends a run's metrics to Weights & Biases or MLflow too. Their own environment variables say where."""

import os
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from async_rl.config.schema import Config
from async_rl.errors import BadInput
from async_rl.storage.atomic import is_stored, write_atomically
from async_rl.storage.run_folder import RunFolder

_PROJECT = "async-rl"


class _Client(ABC):
    id: str

    @abstractmethod
    def __init__(self, folder: RunFolder, keys: dict[str, Any], earlier_id: str | None) -> None: ...

    @abstractmethod
    def log(self, step: int, metrics: dict[str, float]) -> None: ...

    @abstractmethod
    def finish(self, failed: bool) -> None: ...


class _WandB(_Client):
    def __init__(self, folder: RunFolder, keys: dict[str, Any], earlier_id: str | None) -> None:
        wandb, self.id = import_module("wandb"), earlier_id or secrets.token_hex(6)
        place = {
            "project": os.environ.get("WANDB_PROJECT", _PROJECT),
            "dir": os.environ.get("WANDB_DIR", folder.location),
        }
        settings = wandb.Settings(console="off", reinit="create_new")  # leave the display and any run of the user's
        self._run = wandb.init(id=self.id, resume="allow", name=folder.location.name, settings=settings, **place)
        self._run.config.update(keys, allow_val_change=True)
        self._run.define_metric("*", step_metric="step")  # its own step may never go back, as an evaluation's does

    def log(self, step: int, metrics: dict[str, float]) -> None:
        self._run.log({"step": step, **metrics})

    def finish(self, failed: bool) -> None:
        self._run.finish(exit_code=int(failed))


class _MLflow(_Client):
    def __init__(self, folder: RunFolder, keys: dict[str, Any], earlier_id: str | None) -> None:
        mlflow = import_module("mlflow")
        self._client, self._entities = mlflow.MlflowClient(), mlflow.entities
        if earlier_id:
            self.id = earlier_id
            self._client.update_run(self.id, status="RUNNING")  # its parameters cannot change, so they stay the first
            return
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", _PROJECT)
        found = self._client.get_experiment_by_name(name)
        experiment = found.experiment_id if found else self._client.create_experiment(name)
        self.id = self._client.create_run(experiment, run_name=folder.location.name).info.run_id
        self._client.log_batch(self.id, params=[self._entities.Param(key, str(value)) for key, value in keys.items()])

    def log(self, step: int, metrics: dict[str, float]) -> None:
        now = round(1000 * time.time())
        self._client.log_batch(
            self.id, [self._entities.Metric(name, value, now, step) for name, value in metrics.items()]
        )

    def finish(self, failed: bool) -> None:
        self._client.set_terminated(self.id, "FAILED" if failed else "FINISHED")


_CLIENTS: dict[str, type[_Client]] = {"wandb": _WandB, "mlflow": _MLflow}


def check_tracker(config: Config) -> None:
    if config.track and not find_spec(config.track):
        raise BadInput(
            f"track: {config.track} is not installed; it comes with an extra: pip install 'async-rl[{config.track}]'"
        )


class Tracker:
    """A resumed run goes on under the same id. A tracker that fails is reported, and the run goes on without it."""

    def __init__(self, folder: RunFolder, config: Config, warn: Callable[[str], None]) -> None:
        self._name, self._warn = config.track, warn
        self._client: _Client | None = None
        if config.track:
            self._try(lambda: self._connect(folder, config, _CLIENTS[str(config.track)]))

    def log(self, step: int, metrics: dict[str, float]) -> None:
        if client := self._client:
            self._try(lambda: client.log(step, metrics))

    def finish(self, failed: bool) -> None:
        if client := self._client:
            self._try(lambda: client.finish(failed))

    def _connect(self, folder: RunFolder, config: Config, client: type[_Client]) -> None:
        file = folder.path / f"{self._name}_id.txt"
        keys = {key: value for key, value in config.plain_values().items() if key not in config.unused_keys}
        self._client = client(folder, keys, file.read_text().strip() if is_stored(file) else None)
        write_atomically(file, f"{self._client.id}\n".encode())

    def _try(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:
            client, self._client = self._client, None
            with suppress(Exception):
                if client:
                    client.finish(failed=True)
            cause = str(error).strip().partition("\n")[0]
            self._warn(f"track: {self._name} failed, and the run goes on without it: {cause}")
