"""One run of a sweep on some node of a Ray cluster. Its folder travels in messages, so no disk is shared."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from async_rl.config.schema import Config
from async_rl.ray_cluster import import_ray
from async_rl.storage.atomic import write_atomically
from async_rl.storage.run_folder import RunFolder
from async_rl.sweeps.attempt import Ending, LocalAttempt

Changes = dict[str, bytes | None]  # by path within the folder; None for a file that is gone
_SECONDS_BETWEEN_POLLS = 1.0


class Mirror:
    """Tells what has changed in a run folder, or takes over what has changed in another."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._stamps: dict[Path, tuple[int, int]] = {}

    def changes(self) -> Changes:
        # The checkpoint is read first and written last: a resume trims logs that are ahead of it, but cannot fill gaps.
        folder, changes = self._folder, Changes()
        for path in sorted(
            {*folder.files(), *self._stamps}, key=lambda path: (path != folder.summary, path != folder.latest)
        ):
            name = path.relative_to(folder.path).as_posix()
            try:
                if (stamp := _stamp(path)) != self._stamps.get(path):
                    changes[name], self._stamps[path] = path.read_bytes(), stamp
            except FileNotFoundError:
                changes[name] = None
                self._stamps.pop(path, None)
        return changes

    def apply(self, changes: Changes) -> None:
        for name, contents in reversed(changes.items()):
            path = self._folder.path / name
            if contents is None:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, contents)
                self._stamps[path] = _stamp(path)

    @property
    def has_new_checkpoint(self) -> bool:
        latest = self._folder.latest
        return latest.exists() and _stamp(latest) != self._stamps.get(latest)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_size


class Runner:
    """The actor that keeps a run in a temporary folder on its node."""

    def __init__(self, config: Config, files: Changes) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="async-rl-sweep-")
        folder = RunFolder(self._scratch.name)
        self._mirror = Mirror(folder)
        self._mirror.apply(files)
        self._attempt = LocalAttempt(config, folder)

    def poll(self, stop: bool) -> tuple[Ending | None, Changes]:
        ending = self._attempt.poll(stop)
        changes = self._mirror.changes() if ending or self._mirror.has_new_checkpoint else {}
        if ending:
            self._attempt.close()
            self._scratch.cleanup()
        return ending, changes


class RemoteAttempt:
    def __init__(self, config: Config, folder: RunFolder, cores: int) -> None:
        self._ray, self._folder, self._mirror = import_ray(), folder, Mirror(folder)
        self._runner = self._ray.remote(Runner).options(num_cpus=cores).remote(config, self._mirror.changes())
        self._call: Any = self._runner.poll.remote(False)
        self._has_started, self._next_poll = False, 0.0

    def poll(self, stop: bool) -> Ending | None:
        if self._call is None:
            if stop or time.monotonic() >= self._next_poll:
                self._call = self._runner.poll.remote(stop)
            return None
        if not self._ray.wait([self._call], timeout=0)[0]:
            return Ending() if stop and not self._has_started else None  # it may wait for cores for ever
        try:
            answer: tuple[Ending | None, Changes] = self._ray.get(self._call)
        except self._ray.exceptions.RayError as error:
            return Ending(f"its node was lost: {str(error).strip().splitlines()[-1]}", worth_retrying=True)
        self._call, self._has_started, self._next_poll = None, True, time.monotonic() + _SECONDS_BETWEEN_POLLS
        ending, changes = answer
        self._mirror.apply(changes)
        if changes:
            self._folder.adopt()
        return ending

    def close(self) -> None:
        with suppress(self._ray.exceptions.RayError):
            self._ray.kill(self._runner)
