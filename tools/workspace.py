"""What the scripts here share: the checkout, and the Bazel that the Makefile chose."""

import os
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BAZEL = shlex.split(os.environ.get("BAZEL", "bazel"))
