"""Compiles a game once, and keeps the machine code in a folder."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import ale_py
import numpy as np

from async_rl.emulator import frames
from async_rl.emulator.ale_state import read_header
from async_rl.emulator.batch import Batch
from async_rl.emulator.cache import read_or_make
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


def _hash_sources() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))).digest()


_SOURCES = _hash_sources()


def is_compiled(game: str, folder: Path) -> bool:
    return all(_file(folder, name, game).exists() for name in ("core", "translation"))


def load_program(game: str, folder: Path, announce: Announce = nullcontext, translated: bool = True) -> Program:
    """`folder` must be for this kind of CPU, and closed to other users. `announce(what)` wraps any compiling."""

    def cached(name: str, make: Callable[[], bytes]) -> bytes:
        return read_or_make(_file(folder, name, game), make, lambda: announce(f"the emulator for {game}"))

    kind, pal = cached("cartridge", lambda: _cartridge_kind(game)).decode(), GAMES[game].pal
    machine, core = Machine(GAMES[game], rom_path(game).read_bytes(), kind), cached("core", _compile_core)
    palette = np.frombuffer(cached("pal" if pal else "ntsc", lambda: read_palette(pal).tobytes()), np.uint8)

    def interpreted() -> Program:
        return Program(machine, core, _compile_game(machine, set()), palette.reshape(256, -1))

    if not translated:
        return interpreted()
    translation = cached("translation", lambda: _compile_game(machine, _survey(game, interpreted())))
    return Program(machine, core, translation, palette.reshape(256, -1))


def _file(folder: Path, name: str, game: str) -> Path:
    rom = rom_path(game).read_bytes() if name in ("cartridge", "translation") else b""
    return folder / f"{name}-{hashlib.sha256(_SOURCES + ale_py.__version__.encode() + rom).hexdigest()[:32]}"


def _cartridge_kind(game: str) -> bytes:
    return read_header(load_ale(Setup(game)).cloneState().serialize()).cartridge_kind.encode()


def _compile_core() -> bytes:
    """All that is the same for every game."""
    module = Module(imports=(frames.run_translation, frames.judge))
    for function in (*ENTRY_POINTS, catch_up):
        module.export(function)
    return _object_file(module, lightly=False)


def _compile_game(machine: Machine, entries: set[int]) -> bytes:
    module = Module(imports=(catch_up,))
    module.export(machine.game.judge, frames.judge.__name__)
    translate(module, machine.new_consoles(1)[0], entries)
    return _object_file(module, lightly=True)


def _object_file(module: Module, lightly: bool) -> bytes:
    if _hash_sources() != _SOURCES:  # the compiler reads the files, which must be those that were imported
        raise RuntimeError("the emulator's source has changed since this program started; start it again")
    return object_file(str(module), lightly=lightly)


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
