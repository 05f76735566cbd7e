"""Plays a saved difference on the compiled emulator and on ale-py. The exit status is 1 if they part."""

import argparse
import sys
import tempfile
from pathlib import Path

from async_rl.emulator.build import load_program
from async_rl.emulator.difference import Difference

parser = argparse.ArgumentParser(prog="python -m async_rl.emulator", description=__doc__)
parser.add_argument("file", type=Path, help="a run's emulator_difference.npz")
path = parser.parse_args().file
try:
    difference = Difference.load(path)
except Exception:
    parser.error(f"{path} is missing, damaged or not a saved difference")
print(f"Compiling the emulator for {difference.setup.game} afresh ...", file=sys.stderr)
with tempfile.TemporaryDirectory() as folder:
    found = difference.reproduce(load_program(difference.setup.game, Path(folder)))
print(found or f"Both emulators play all {len(difference.actions):,} steps alike")
sys.exit(bool(found))
