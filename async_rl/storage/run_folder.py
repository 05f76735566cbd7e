"""Where each of a run's files lives, and who may write them."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from async_rl.config import yaml_text
from async_rl.config.schema import Config
from async_rl.errors import BadInput
from async_rl.paths import user_path
from async_rl.storage.atomic import write_atomically

_AGENTS = Path(__file__).parents[1] / "agents"
_UNUSED_KEYS_FOLLOW = "\n# These have no effect on this run.\n"


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.config, self.summary = self.path / "config.yaml", self.path / "summary.json"
        self.episodes, self.evaluations = self.path / "episodes.csv", self.path / "evaluations.csv"
        self.recordings, self.difference = self.path / "games", self.path / "emulator_difference.npz"
        self.latest, self.best = self.path / "checkpoints/latest.pt", self.path / "checkpoints/best.pt"

    @staticmethod
    def around(checkpoint: Path) -> "RunFolder":
        """The folder that a checkpoint would belong to, also where `checkpoints/` is a link to another disk."""
        return RunFolder(checkpoint.absolute().parent.parent.resolve())

    @staticmethod
    def for_new_run(config: Config) -> "RunFolder":
        if config.run_dir is not None:
            return RunFolder(config.run_dir)
        env, algorithm = (re.sub(r"\W+", "_", name.rpartition(":")[2]) for name in (config.env, config.algorithm))
        name = f"runs/{env}-{algorithm}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in count(1):
            path = Path(name if attempt == 1 else f"{name}-{attempt}")
            try:
                path.mkdir(parents=True)
                break
            except FileExistsError:
                continue
            except OSError as error:
                raise BadInput(f"run_dir: cannot make {path}: {error.strerror}") from error
        return RunFolder(path)

    @contextmanager
    def claimed(self, fresh: bool) -> Iterator[None]:
        with locked(self.path):
            if fresh and any(file.exists() for file in (self.config, self.summary, self.episodes, self.latest)):
                raise BadInput(f"run_dir: {self.path} already holds a run; resume it, or choose another folder")
            self.latest.parent.mkdir(exist_ok=True)
            yield

    def files(self) -> list[Path]:
        """All but the lock and files that are half written."""
        return [path for path in self.path.rglob("[!.]*") if path.is_file()]

    @property
    def is_finished(self) -> bool:
        return self.read_summary().get("status") in ("target_reached", "finished")

    def read_summary(self) -> dict[str, Any]:
        """Empty while the run goes, and after a kill."""
        try:
            return dict(json.loads(self.summary.read_bytes())) if self.summary.exists() else {}
        except (ValueError, TypeError) as error:
            raise BadInput(f"{self.summary} is not as a run writes it: {error}") from error

    def write_config(self, config: Config) -> None:
        unused = config.unused_keys
        values = {"env": config.env, "algorithm": config.algorithm} | config.plain_values()
        used = {key: value for key, value in values.items() if key not in unused}
        self._write_config(used, {key: value for key, value in values.items() if key in unused})

    def unused_keys(self) -> set[str]:
        """Those that config.yaml lists as such."""
        unused = self.config.read_bytes().partition(_UNUSED_KEYS_FOLLOW.strip().encode())[2]
        return {key.decode() for key in re.findall(rb"^(\w+):", unused, re.MULTILINE)}

    def adopt(self) -> None:
        """Names this folder in files that were written in another."""
        if self.config.exists():
            texts = self.config.read_text(encoding="utf-8").split(_UNUSED_KEYS_FOLLOW)
            used, *unused = (yaml.load(text, yaml_text.Loader) for text in texts)
            self._write_config(used | {"run_dir": str(self.path)}, *unused)
        if summary := self.read_summary():
            self.write_summary(summary | {"run_dir": str(self.path)})

    def _write_config(self, *parts: dict[str, Any]) -> None:
        write_atomically(self.config, _UNUSED_KEYS_FOLLOW.join(map(yaml_text.dump, parts)).encode())

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_atomically(self.summary, (json.dumps(summary, indent=2) + "\n").encode())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes a folder, and keeps other runs out. The system drops the lock when its holder dies."""
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise BadInput(f"run_dir: {folder} is in use by a run that is still going") from None
    except OSError as error:
        raise BadInput(f"run_dir: cannot write to {folder}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def checkpoint_path(run: str | Path, *, latest: bool = False) -> Path:
    """The file that RUN means: itself, the best or latest checkpoint in its folder, or a shipped agent."""
    folder = RunFolder(run)
    if not folder.path.exists() and (_AGENTS / f"{run}.pt").is_file():
        return _AGENTS / f"{run}.pt"
    if not folder.path.is_dir():
        return folder.path
    return folder.latest if latest or (folder.latest.exists() and not folder.best.exists()) else folder.best
