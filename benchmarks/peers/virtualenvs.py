"""A virtual environment for each peer, since their requirements conflict with ours and with each other's."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.program import ROOT

PEERS = Path(__file__).resolve().parent
# Sample Factory needs NumPy 1, and rliable and Box2D other old builds, which our own Python cannot install.
PYTHON = os.environ.get("PEER_PYTHON", "python3.11")


def peer_python(peer: str) -> Path:
    """The interpreter for a peer's scripts, built from `peer`.txt on first use and whenever that file changes."""
    requirements = PEERS / f"{peer}.txt"
    folder = ROOT / f".venv-peers-{peer}"
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    installed = folder / "installed.txt"
    if installed.exists() and installed.read_text() == requirements.read_text():
        return python

    print(f"installing {requirements.name} into {folder.name}, with {PYTHON} (set by PEER_PYTHON)", file=sys.stderr)
    subprocess.run([PYTHON, "-m", "venv", "--clear", folder], check=True)
    # Compiling all of torch would take longer than the benchmark does.
    install = [str(python), "-m", "pip", "install", "--no-compile", "--requirement", str(requirements)]
    subprocess.run(install, capture_output=True, text=True, check=True)
    # Written last, so that an interrupted install starts again.
    installed.write_text(requirements.read_text())
    return python
