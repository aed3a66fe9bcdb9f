#!/usr/bin/env bash
# Usage: run.sh MINUTES FUZZER...
# Runs each fuzzer in turn. Corpora grow in out/fuzz/FUZZER, and findings are saved beside them.
# To see a finding again, give its file to the fuzzer that this prints.
set -euo pipefail

minutes=$1
shift
$BAZEL build //tests/fuzz:write_seeds $(printf '//tests/fuzz:%s_fuzzer ' "$@")
programs=$($BAZEL info bazel-bin)/tests/fuzz

"$programs/write_seeds" out/fuzz
mkdir -p out/fuzz/params
[[ ! -e $programs/linear.params ]] || cp -f "$programs/linear.params" out/fuzz/params/

export ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
# With this many features, the entropic schedule would take three quarters of the time.
for name in "$@"; do
  echo "Running $programs/${name}_fuzzer" >&2
  "$programs/${name}_fuzzer" "out/fuzz/$name" -artifact_prefix="out/fuzz/$name-" \
    -max_total_time=$((minutes * 60)) -max_len=32768 -timeout=60 -rss_limit_mb=4096 \
    -entropic=0 -close_fd_mask=2 -verbosity=0 -print_final_stats=1
done
