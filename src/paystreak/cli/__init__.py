"""The command line: options in, a call to the library, results out.

A command imports the library inside its body, so that `--help` waits for no NumPy, Numba or Polars.
"""

import gc
import os
import signal
import sys
from pathlib import Path

_INTERRUPTED = 130


def main() -> None:
    # Importing Numba makes many lasting objects, and each search for cycles would visit them all.
    gc.set_threshold(50_000, 2, 2)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads would spin on our cores.
    # Leaving by an exception removes an unfinished output file.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    # Python has no standard output if it was started with that closed.
    sys.stdout = sys.stdout or Path(os.devnull).open("w")  # noqa: SIM115
    try:
        from paystreak.cli.app import run

        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = _INTERRUPTED
    gc.freeze()  # This spares those objects the search for cycles that Python makes at exit.
    sys.exit(status)
