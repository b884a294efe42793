#!/usr/bin/env bash
# Builds a wheel in build-python/wheels. It carries the shared libraries that it needs, so it installs on any Linux that
# has the same Python and a C library as new as this one.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
source "$root/scripts/python-environment.sh"

"${pip[@]}" install auditwheel patchelf
plain=$(mktemp -d)
trap 'rm -r "$plain"' EXIT
build_package wheel --no-deps --wheel-dir "$plain"
PATH=$venv/bin:$PATH auditwheel repair --wheel-dir "$root/build-python/wheels" "$plain"/*.whl
