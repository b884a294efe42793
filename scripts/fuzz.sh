#!/usr/bin/env bash
# fuzz.sh READER [ARGUMENT...] fuzzes one reader for ten minutes, or until a finding.
# The readers are tflite, circle, text, npy, part, container (with C arrays), recipe, arguments and reply.
# The arguments go to libFuzzer: flags, more folders of seeds, or a finding to replay. See docs/fuzzing.md.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
reader=${1:?name a reader: tflite, circle, text, npy, part, container, recipe, arguments or reply}
shift
build=$root/build/address
"$root/scripts/build-sanitized.sh" address "fuzz-$reader" make-fuzz-seeds
[[ -d $build/seeds ]] || "$build/bin/make-fuzz-seeds" "$build/seeds"
mkdir -p "$build/corpus/$reader" "$build/findings"

# Saving waits for the disk, so the fuzzers save into memory.
TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -r "$TMPDIR"' EXIT
export TMPDIR
# A Buffer turns a failed allocation into a refusal. Any other of that size is a finding.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256:malloc_context_size=0:detect_leaks=0
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1
inputs=("$build/corpus/$reader" "$build/seeds/$reader")
[[ -f ${1:-} ]] && inputs=()
"$build/bin/fuzz-$reader" -max_total_time=600 -max_len=8192 -timeout=10 -rss_limit_mb=4096 -print_final_stats=1 \
  -artifact_prefix="$build/findings/$reader-" "${inputs[@]}" "$@"
