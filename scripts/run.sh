#!/usr/bin/env bash
# Builds PassLens and starts it with the given arguments, or on a bundled sample if there are none.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/build.sh" passlens
(($#)) || set -- "$root/resources/samples/shapes_unoptimised.tflite"
exec "$root/build/bin/passlens" "$@"
