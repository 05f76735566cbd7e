"""Compiles a game once, and keeps the machine code in a folder."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from pathlib import Path

import ale_py
import numpy as np
from filelock import FileLock

from async_rl.emulator import frames
from async_rl.emulator.ale_state import read_header
from async_rl.emulator.batch import Batch
from async_rl.emulator.compiler.machine_code import object_file
from async_rl.emulator.compiler.module import Module
from async_rl.emulator.games.catalogue import GAMES
from async_rl.emulator.hardware.collisions import catch_up
from async_rl.emulator.hardware.console import LANDINGS_KEPT
from async_rl.emulator.palette import read_palette
from async_rl.emulator.program import ENTRY_POINTS, Machine, Program
from async_rl.emulator.reference import Setup, load_ale, rom_path
from async_rl.emulator.translator import translate

Announce = Callable[[str], AbstractContextManager[object]]

_SURVEY_MODES, _SURVEY_STEPS = 3, 1000
_FILES_KEPT = 500  # a few versions of every game
# Read now, since files that are edited during a run are not what it has loaded.
_SOURCES = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))))


def load_program(game: str, folder: Path, announce: Announce = nullcontext, translated: bool = True) -> Program:
    """`folder` must be for this kind of CPU, and closed to other users. `announce(what)` wraps any compiling."""
    rom = rom_path(game).read_bytes()

    def kept(name: str, make: Callable[[], bytes], key: bytes = b"") -> bytes:
        return _kept(folder / f"{name}-{_version(key)}", make, lambda: announce(f"the emulator for {game}"))

    kind = kept(f"{game}-kind", lambda: _cartridge_kind(game), rom).decode()
    machine, core = Machine(GAMES[game], rom, kind), kept("core", _compile_core)
    standard = "pal" if machine.game.pal else "ntsc"
    palette = np.frombuffer(kept(standard, lambda: read_palette(machine.game.pal).tobytes()), np.uint8).reshape(256, 4)

    def interpreted() -> Program:
        return Program(machine, core, _compile_game(machine, set()), palette)

    if not translated:
        return interpreted()
    return Program(
        machine, core, kept(game, lambda: _compile_game(machine, _survey(game, interpreted())), rom), palette
    )


def _cartridge_kind(game: str) -> bytes:
    return read_header(load_ale(Setup(game)).cloneState().serialize()).cartridge_kind.encode()


def _compile_core() -> bytes:
    """All that is the same for every game."""
    module = Module(imports=(frames.run_translation, frames.judge))
    for function in (*ENTRY_POINTS, catch_up):
        module.export(function)
    return object_file(str(module), lightly=False)


def _compile_game(machine: Machine, entries: set[int]) -> bytes:
    module = Module(imports=(catch_up,))
    module.export(machine.game.judge, frames.judge.__name__)
    translate(module, machine.new_consoles(1)[0], entries)
    return object_file(str(module), lightly=True)


def _survey(game: str, interpreted: Program) -> set[int]:
    """Where frames begin and computed jumps land, in some random play. Reading the ROM finds the rest."""
    rng, landings = np.random.default_rng(0), set()
    modes = load_ale(Setup(game)).getAvailableModes()
    for mode in modes[:: max(1, len(modes) // _SURVEY_MODES)][:_SURVEY_MODES]:
        batch = Batch(interpreted, Setup(game, mode=mode, frames_per_step=4), [0])
        console, actions = batch.consoles[0], [action.value for action in batch.ale.getMinimalActionSet()]
        console.board.tia.collisions.watched = -1
        for step in range(_SURVEY_STEPS * _SURVEY_MODES // min(len(modes), _SURVEY_MODES)):
            console.landing_count = 0
            if step == 0 or batch.outcomes["over"][0]:
                batch.reset(0, noops=0)
            else:
                batch.step([actions[rng.integers(len(actions))]])
            landings.update(console.landings[: min(console.landing_count, LANDINGS_KEPT)])
    return landings


@cache
def _version(key: bytes) -> str:
    return hashlib.sha256(_SOURCES.digest() + ale_py.__version__.encode() + key).hexdigest()[:24]


def _kept(file: Path, make: Callable[[], bytes], announce: Callable[[], AbstractContextManager[object]]) -> bytes:
    """Of several processes that want the same thing, one makes it. A full disk only means making it again."""
    if content := _read(file):
        return content
    with announce(), FileLock(f"{file}.lock"):
        if content := _read(file):
            return content
        content = make()
        with suppress(OSError):
            for old in sorted(file.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_FILES_KEPT]:
                old.unlink()
            file.write_bytes(hashlib.sha256(content).digest() + content)
        return content


def _read(file: Path) -> bytes | None:
    """Damaged machine code would load and then crash, so each file starts with a checksum."""
    with suppress(OSError):
        saved = file.read_bytes()
        checksum, content = saved[:32], saved[32:]
        if checksum == hashlib.sha256(content).digest():
            file.touch()
            return content
    return None
