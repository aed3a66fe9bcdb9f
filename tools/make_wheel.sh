#!/usr/bin/env bash
# Usage: make_wheel.sh FOLDER
# Builds a wheel that carries the libraries it needs, in place of the folder's earlier ones.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

hatchling build --target wheel --directory "$work"
auditwheel repair --zip-compression-level 4 --wheel-dir "$work/repaired" "$work"/*.whl 2>"$work/log" ||
  { cat "$work/log" >&2 && exit 1; }
mkdir -p "$1"
rm -f "$1"/nnc-*.whl
mv "$work"/repaired/*.whl "$1"
ls "$1"/nnc-*.whl
