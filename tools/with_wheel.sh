#!/usr/bin/env bash
# Usage: with_wheel.sh COMMAND...
# Runs a command with the wheel in dist/ installed in a new folder, where Python finds it.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
python3 -m pip install --quiet --no-deps --no-index --target "$folder" dist/nnc-*.whl
PYTHONPATH=$folder "$@"
