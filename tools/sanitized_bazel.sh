#!/usr/bin/env bash
# Usage: sanitized_bazel.sh address|thread BAZEL COMMAND [ARGUMENT...]
# Runs Bazel with a sanitizer, in an output base of its own, so that bazel-bin stays the plain build.
set -euo pipefail

sanitizer=$1 bazel=$2 command=$3
shift 3
exec "$bazel" --output_base="$("$bazel" info output_base)-$sanitizer" --max_idle_secs=600 \
  "$command" --config="$sanitizer" "$@"
