"""Hatch's build hook: builds the module and the command with Bazel, and adds them to the wheel."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tools import licenses
from tools.workspace import BAZEL, ROOT

# pip's build isolation hides the system's pip through these, and Bazel fetches with it.
ISOLATION = ("PYTHONPATH", "PYTHONNOUSERSITE", "PIP_BUILD_TRACKER")


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        environment = {key: value for key, value in os.environ.items() if key not in ISOLATION}
        environment["NNC_PYTHON"] = str(Path(sys.executable).resolve())
        # pip may delete this checkout, and then a server must not linger.
        build = [*BAZEL, "--max_idle_secs=120", "build", "//api/python:_native.so", "//driver:nnc"]
        try:
            subprocess.run(build, cwd=ROOT, env=environment, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"{error}\ndocs/install.md lists what building nnc needs.")

        self.staging = tempfile.TemporaryDirectory()
        module = self.stripped(ROOT / "bazel-bin/api/python/_native.so")
        command = self.stripped(ROOT / "bazel-bin/driver/nnc")
        notices = Path(self.staging.name) / "licenses"
        licenses.copy_for([module, command], notices)

        suffix = sysconfig.get_config_var("EXT_SUFFIX")
        build_data["force_include"][str(module)] = f"nnc/_native{suffix}"
        build_data["shared_scripts"][str(command)] = "nnc"
        build_data["extra_metadata"][str(notices)] = "licenses"
        build_data.update(pure_python=False, infer_tag=True)

    def stripped(self, binary: Path) -> Path:
        copy = Path(self.staging.name) / binary.name
        subprocess.run(["strip", "-o", copy, binary], check=True)
        copy.chmod(0o755)
        return copy
