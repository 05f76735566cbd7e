"""Which emulator a run starts on, and compiling it before any learner needs it."""

import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from rich.console import Console

from async_rl.config.schema import Config
from async_rl.emulator.build import is_compiled, load_program
from async_rl.emulator.verified import obstacle
from async_rl.environments.compiled import program_folder
from async_rl.environments.names import atari_games, chosen_emulator
from async_rl.processes import Child
from async_rl.storage.run_folder import RunFolder
from async_rl.training.interrupts import Interrupts
from networks.native_cache import compiling


def emulator_for_run(config: Config, folder: RunFolder) -> tuple[str | None, str | None]:
    """`compiled`, `ale`, or None if it is no Atari game; and the reason, if it is `ale` unasked."""
    if config.env not in atari_games():
        return None, None
    if config.emulator == "ale":
        return "ale", None
    if folder.difference.exists():
        return "ale", f"the compiled emulator has differed from it in this run; see {folder.difference.resolve()}"
    return chosen_emulator(config.env, config.emulator), obstacle(config.env)


def compile_emulator(config: Config, interrupts: Interrupts, quiet: bool) -> None:
    """In a process of its own, which Ctrl-C can end, and which takes the compiler's memory with it."""
    game = config.env
    if game not in atari_games() or chosen_emulator(game, config.emulator) == "ale":
        return
    if is_compiled(game, folder := program_folder()):
        return
    began, console = time.monotonic(), Console(stderr=True, quiet=quiet)
    with (
        compiling(f"the emulator for {game}"),
        closing(Child(_compile, game, folder)) as child,
        console.status("") as status,
    ):
        while not child.connection.poll(0.1):
            status.update(f"{time.monotonic() - began:.0f} s; later starts skip this")
            if interrupts.requested:
                raise KeyboardInterrupt("before the start, so no file has changed")


def _compile(game: str, folder: Path, _launcher: Connection) -> None:
    with suppress(Exception):  # the launcher then tries for itself, and reports what goes wrong
        load_program(game, folder)
