"""Hatchling, with a hook that compiles the kernels into a wheel so that its first run is quick.

An editable install compiles on first use instead, and so needs none of the libraries to build.
"""

import os
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.build import *  # noqa: F403 - the hooks of PEP 517
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ROOT = Path(__file__).parent


def get_requires_for_build_wheel(config_settings=None):
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]


class KernelsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._cache = TemporaryDirectory()
        if version == "editable":
            return
        paths = [str(ROOT / "src"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        own = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "NUMBA_CACHE_DIR": self._cache.name,
        }
        # Whatever fails here is compiled on first use, so it need not stop the install.
        subprocess.run([sys.executable, "-m", "paystreak", "compile"], env=os.environ | own)
        for file in Path(self._cache.name).rglob("*.kernel"):
            build_data["force_include"][str(file)] = f"paystreak/compiled/built/{file.name}"

    def finalize(self, version, build_data, artifact_path):
        self._cache.cleanup()
