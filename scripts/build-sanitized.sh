#!/usr/bin/env bash
# build-sanitized.sh address|thread [TARGET...] builds in build/address or build/thread. `address` has AddressSanitizer,
# UndefinedBehaviorSanitizer and libFuzzer's counters, so that one build serves both the tests and the fuzzers.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
exec >&2

flags="-O1 -gline-tables-only -fno-omit-frame-pointer"
case ${1:-} in
  address) flags+=" -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function" ;;
  thread) flags+=" -fsanitize=thread" ;;
  *) echo "name a sanitizer: address or thread" && exit 2 ;;
esac
build=$root/build/$1
shift

export CCACHE_BASEDIR=$root
if [[ ! -f $build/build.ninja ]]; then
  "$root/scripts/build.sh" build.ninja # Installs the libraries.
  "$root/scripts/install-packages.sh" clang-19 libclang-rt-19-dev lld llvm-19
  # CMAKE_LINKER joins the microkernels, with an option that Debian 12's lld lacks.
  cmake -S "$root" -B "$build" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=clang++-19 \
    -DCMAKE_LINKER="$(command -v ld.bfd)" \
    -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -DCMAKE_CXX_FLAGS="$flags"
fi
ninja -C "$build" -j "${PASSLENS_JOBS:-$(nproc)}" "$@"
