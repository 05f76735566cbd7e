"""How the benchmarks start async-rl."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = [sys.executable, str(ROOT / "run.py")]
