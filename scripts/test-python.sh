#!/usr/bin/env bash
# Installs the Python package into build-python/venv, and runs its tests. Arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/build.sh" passlens # The tests hold the package against the program.
source "$root/scripts/python-environment.sh"

"${pip[@]}" install pytest mypy
build_package install
cd "$root"
"$venv/bin/pytest" -q "$@"
