"""Where the compiled emulator is known to equal ale-py."""

import csv
import hashlib
import platform
from functools import cache
from pathlib import Path

import ale_py

from async_rl.emulator.reference import rom_path

# A build for another system may use another C++ library, which saves its random generators in another way.
CHECKED_ALE_PY = "0.12.1 on Linux x86_64"
VERIFIED_ROMS = Path(__file__).with_name("verified.csv")  # `python -m benchmarks.fidelity` writes it


def rom_hash(game: str) -> str:
    return hashlib.sha256(rom_path(game).read_bytes()).hexdigest()


@cache
def verified_hashes() -> dict[str, str]:
    return {row["game"]: row["sha256"] for row in csv.DictReader(VERIFIED_ROMS.read_text().splitlines())}


def obstacle(game: str) -> str | None:
    """Why the compiled emulator may not play this game here, if it may not."""
    found = f"{ale_py.__version__.partition('+')[0]} on {platform.system()} {platform.machine()}"
    if found != CHECKED_ALE_PY:
        return f"the compiled emulator has been checked against ale-py {CHECKED_ALE_PY}, and this is {found}"
    if verified_hashes().get(game) != rom_hash(game):
        return f"the compiled emulator does not equal ale-py on this ROM of {game}"
    return None
