#!/usr/bin/env bash
# sanitize.sh address|thread [SUITE...] runs the named test programs, or all, under sanitizers.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
"$root/scripts/build-sanitized.sh" "$@"
build=$root/build/$1
shift

# Some tests ask for more memory than there is, and expect a refusal. One allows a process only 200 MB, freed
# memory in quarantine included.
export ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=32
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
export TSAN_OPTIONS="allocator_may_return_null=1:suppressions='$root/scripts/known-races.supp'"
export LSAN_OPTIONS="suppressions='$root/scripts/known-leaks.supp'"
IFS='|'
ctest --test-dir "$build" --output-on-failure -j "${PASSLENS_JOBS:-$(nproc)}" -R "^(${*:-.*})$"
