"""Where each of a run's files lives, and who may write them."""

import json
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from typing import Any

import yaml

from async_rl.config import yaml_text
from async_rl.config.schema import Config
from async_rl.errors import BadInput
from async_rl.paths import user_path
from async_rl.storage.atomic import is_stored, write_atomically
from async_rl.storage.locks import locked

_AGENTS = Path(__file__).parents[1] / "agents"
_UNUSED_KEYS_FOLLOW = "\n# These have no effect on this run.\n"


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.config, self.summary = self.path / "config.yaml", self.path / "summary.json"
        self.episodes, self.evaluations = self.path / "episodes.csv", self.path / "evaluations.csv"
        self.recordings, self.difference = self.path / "games", self.path / "emulator_difference.npz"
        self.latest, self.best = self.path / "checkpoints/latest.pt", self.path / "checkpoints/best.pt"
        self.provenance, self.config_name = self.path / "provenance.jsonl", self.path / "config_name.txt"

    @staticmethod
    def around(checkpoint: Path) -> RunFolder:
        """The folder that a checkpoint would belong to, also where `checkpoints/` is a link to another disk."""
        return RunFolder(checkpoint.absolute().parent.parent.resolve())

    @staticmethod
    def for_new_run(config: Config) -> RunFolder:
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
    def claimed(self) -> Iterator[RunFolder]:
        """This folder, locked, by a path that follows it if it is moved."""
        with locked(self.path) as pinned:
            yield RunFolder(pinned)

    @property
    def location(self) -> Path:
        """Where it is now."""
        return self.path.resolve()

    @property
    def is_used(self) -> bool:
        return any(is_stored(file) for file in (self.config, self.summary, self.episodes, self.latest, self.best))

    def refuse_if_used(self) -> None:
        if self.is_used:
            raise BadInput(f"run_dir: {self.location} already holds a run; resume it, or choose another folder")

    def kept(self, step: int) -> Path:
        return self.latest.with_stem(f"step_{step:010}")

    def before_change(self, step: int) -> Path:
        return self.latest.with_stem(f"before_change_{step:010}")

    def replay(self, learner: int) -> Path:
        return self.path / f"replay/learner_{learner}.npz"

    def count_replays(self) -> int:
        return next(learner for learner in count() if not is_stored(self.replay(learner)))

    @staticmethod
    def unused_name(path: Path) -> Path:
        return next(each for each in (path.with_stem(f"{path.stem}_{n}") for n in count(1)) if not is_stored(each))

    def other_checkpoints(self) -> str:
        """The end of a message about latest.pt."""
        kept = [sorted(self.latest.parent.glob(f"{kind}_*.pt"))[-1:] for kind in ("before_change", "step")]
        others = [self.best, *chain(*kept)]
        names = [str(self.location / path.relative_to(self.path)) for path in others if path.exists()]
        return f". These can be resumed too: {', '.join(names)}" if names else ""

    def files(self) -> list[Path]:
        """All but the lock and files that are half written."""
        return [path for path in self.path.rglob("[!.]*") if path.is_file()]

    @property
    def is_finished(self) -> bool:
        return self.read_summary().get("status") in ("target_reached", "finished")

    def read_summary(self) -> dict[str, Any]:
        """Empty while the run goes, and after a kill."""
        try:
            return dict(json.loads(self.summary.read_bytes())) if is_stored(self.summary) else {}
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
        if is_stored(self.config):
            texts = self.config.read_text(encoding="utf-8").split(_UNUSED_KEYS_FOLLOW)
            used, *unused = (yaml.load(text, yaml_text.Loader) for text in texts)
            self._write_config(used | {"run_dir": str(self.location)}, *unused)
        if summary := self.read_summary():
            self.write_summary(summary | {"run_dir": str(self.location)})

    def _write_config(self, *parts: dict[str, Any]) -> None:
        write_atomically(self.config, _UNUSED_KEYS_FOLLOW.join(map(yaml_text.dump, parts)).encode())

    def write_config_name(self, name: str) -> None:
        """Labels then name the config, and not each of its keys."""
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self.config_name, f"{name}\n".encode())

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_atomically(self.summary, (json.dumps(summary, indent=2) + "\n").encode())


def checkpoint_path(run: str | Path, *, latest: bool = False) -> Path:
    """The file that RUN means: itself, the best or latest checkpoint in its folder, or a shipped agent."""
    folder = RunFolder(run)
    if not folder.path.exists() and (_AGENTS / f"{run}.pt").is_file():
        return _AGENTS / f"{run}.pt"
    if not folder.path.is_dir():
        return folder.path
    return folder.latest if latest or (folder.latest.exists() and not folder.best.exists()) else folder.best


def is_run_folder(path: Path) -> bool:
    folder = RunFolder(path)
    return folder.config.is_file() and folder.episodes.is_file()


def run_folders(paths: Iterable[str | Path]) -> list[Path]:
    """Each path once, but in place of a sweep's folder, or a folder of runs and sweeps, the runs in it."""
    found: dict[Path, Path] = {}
    for path in map(user_path, paths):
        inside = [] if is_run_folder(path) else [log.parent for log in path.rglob("[!.]*/episodes.csv")]
        for each in sorted(filter(is_run_folder, inside), key=_natural_order) or [path]:
            found.setdefault(each.resolve(), each)
    return list(found.values())


def _natural_order(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
