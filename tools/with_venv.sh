#!/usr/bin/env bash
# Usage: with_venv.sh REQUIREMENTS COMMAND...
# Runs a command in a Python environment that holds exactly the listed packages, made on first use.
# $VENV_FLAGS are options for `python3 -m venv`.
set -euo pipefail

requirements=$1
shift
venv=$HOME/.cache/nnc/venvs/$( (python3 --version && cat "$requirements") | sha256sum | cut -c1-16)

mkdir -p "$venv"
(
  flock 9
  if [[ ! -e $venv/complete ]]; then
    echo "Installing the Python packages of $requirements into $venv" >&2
    python3 -m venv ${VENV_FLAGS:-} "$venv"
    "$venv/bin/pip" install --quiet --no-deps --no-compile --requirement "$requirements" >&2
    touch "$venv/complete"
  fi
) 9>"$venv/lock"

# ONNX Runtime would report its use.
ORT_DISABLE_TELEMETRY=1 PATH=$venv/bin:$PATH exec "$@"
