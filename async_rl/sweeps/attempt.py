"""One run of a sweep, in a process of its own on this machine."""

from multiprocessing.connection import Connection
from typing import NamedTuple, Protocol

from async_rl import api
from async_rl.config.schema import Config
from async_rl.errors import BadInput, RunFailed
from async_rl.processes import Child
from async_rl.storage.run_folder import RunFolder


class Ending(NamedTuple):
    error: str | None = None
    worth_retrying: bool = False  # the machine was at fault, not the run


class Attempt(Protocol):
    def poll(self, stop: bool) -> Ending | None:
        """None while the run goes on. With `stop`, it is asked to save and end."""

    def close(self) -> None: ...


class LocalAttempt:
    """Resumes the run if its folder has a checkpoint."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self._child = Child(_train, config, folder)

    def poll(self, stop: bool) -> Ending | None:
        if stop:  # each time, since a process that is still starting does not listen
            self._child.ask_to_stop()
        if not self._child.connection.poll():
            return None
        try:
            return Ending(self._child.connection.recv())
        except EOFError, OSError:
            fate = self._child.end()
            return Ending() if stop else Ending(f"its process {fate}", worth_retrying=True)

    def close(self) -> None:
        self._child.end()


def _train(config: Config, folder: RunFolder, sweep: Connection) -> None:
    try:
        if folder.is_used:
            api.resume(folder.path, quiet=True)
        else:
            api.train(config, run_dir=folder.path, quiet=True)
    except KeyboardInterrupt:
        pass  # the run is saved
    except Exception as error:
        sweep.send(str(error) if isinstance(error, BadInput | RunFailed) else f"{type(error).__name__}: {error}")
        return
    sweep.send(None)
