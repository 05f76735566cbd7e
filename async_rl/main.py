"""The program's entry. It imports nothing slow, so that even the earliest Ctrl-C gives no traceback."""

import os
import sys
import threading


def main() -> None:
    # Before torch and NumPy load: a learner uses one core, and idle thread pools would spin on the others.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    try:
        from async_rl.cli import run_command

        status = run_command(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    if any(thread.name == "async-rl learner" for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)  # a stuck learner thread could crash the interpreter's shutdown
    sys.exit(status)
