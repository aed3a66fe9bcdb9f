#!/usr/bin/env bash
# Usage: install.sh PREFIX
# Copies what Bazel has built. The result does not know its prefix, so it can be moved.
set -euo pipefail

prefix=$1
version=$(sed -n 's/^#define NNC_VERSION "\(.*\)"/\1/p' api/include/nnc/version.h)
repository=$prefix/share/nnc/bazel

# Usage: put FILE FOLDER
put() {
  mkdir -p "$2"
  sed "s/@VERSION@/$version/" "$1" >"$2/$(basename "$1" .in)"
}

install -D --strip bazel-bin/driver/nnc "$prefix/bin/nnc"
install -D --strip bazel-bin/api/libnnc.so "$prefix/lib/libnnc.so.$version"
ln -sf "libnnc.so.$version" "$prefix/lib/libnnc.so.0"
ln -sf libnnc.so.0 "$prefix/lib/libnnc.so"
for header in api/include/nnc/*.h; do put "$header" "$prefix/include/nnc"; done
for file in api/install/*.cmake*; do put "$file" "$prefix/lib/cmake/nnc"; done
put api/install/nnc.pc.in "$prefix/lib/pkgconfig"

# A Bazel repository with the checkout's labels, over the installed command.
put api/rules.bzl "$repository/api"
put third_party/rules_shim.bzl "$repository/third_party"
put api/install/repositories.bzl "$repository/third_party"
mkdir -p "$repository/driver"
touch "$repository"/{WORKSPACE,api/BUILD,third_party/BUILD}
echo 'exports_files(["nnc"])' >"$repository/driver/BUILD"
ln -sf ../../../../bin/nnc "$repository/driver/nnc"

put LICENSE "$prefix/share/doc/nnc"
python3 -m tools.licenses "$prefix/share/doc/nnc/licenses" "$prefix/lib/libnnc.so"
# Debian finds a library in /usr/local/lib only through the loader's cache.
if [[ $prefix == /usr/local || $prefix == /usr ]] && ((EUID == 0)); then ldconfig; fi
echo "Installed nnc $version in $prefix"
