#!/bin/bash
# Installs those of the given Debian packages that are missing.
set -euo pipefail

if [ -n "${MLIR_DIR:-}" ] || ! command -v apt-get >/dev/null; then
  echo "Not installing system packages. The build needs the equivalents of: $*"
  exit 0
fi

missing=()
for package in "$@"; do
  dpkg-query -W -f='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
[ "$(id -u)" -eq 0 ] || apt=(sudo "${apt[@]}")
"${apt[@]}" update
"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
