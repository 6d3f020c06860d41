"""The command line: options in, a call to the library, results out.

A command imports the library inside its body, so that `--help` waits for no NumPy, Numba or Polars.
"""

from paystreak.cli.app import main, run

__all__ = ["main", "run"]
