#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing. Does nothing on systems without dpkg.
set -euo pipefail
command -v dpkg-query >/dev/null || exit 0

installed=$(dpkg-query -W -f '${Package} ${db:Status-Status}\n' "$@" 2>/dev/null || true)
missing=()
for package in "$@"; do
  [[ $'\n'$installed == *$'\n'"$package installed"* ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}" >&2
as_root=()
((EUID == 0)) || as_root=(sudo)
"${as_root[@]}" apt-get update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
