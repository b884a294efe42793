#!/usr/bin/env bash
# Builds the Debian package, in build/.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/install-packages.sh" dpkg-dev file
"$root/scripts/build.sh" passlens
cpack --config "$root/build/CPackConfig.cmake" -B "$root/build"
