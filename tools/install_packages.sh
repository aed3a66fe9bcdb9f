#!/usr/bin/env bash
# Usage: install_packages.sh PACKAGE...
# Installs those of the given Debian packages that are missing.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian. Assuming that these packages, or their like, are installed: $*" >&2
  exit 0
fi

missing=()
for package in "$@"; do
  status=$(dpkg-query --show --showformat='${db:Status-Status} ' "$package" 2>/dev/null || true)
  [[ " $status" == *" installed "* ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
if ((EUID != 0)); then
  apt_get=(sudo "${apt_get[@]}")
  echo "Installing with sudo apt-get: ${missing[*]}" >&2
else
  echo "Installing with apt-get: ${missing[*]}" >&2
fi

# One unreachable source fails the update, though the others may hold all that is needed.
"${apt_get[@]}" update || true
"${apt_get[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
