#!/usr/bin/env bash
# Installs what is missing and builds the given targets (default: all) in build/. Writes only to standard error.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
exec >&2

"$root/scripts/install-packages.sh" g++ cmake ninja-build ccache mold pkgconf qt6-base-dev qt6-svg-dev \
  qt6-qpa-plugins qt6-image-formats-plugins libgl-dev libgraphviz-dev graphviz libeigen3-dev libflatbuffers-dev \
  flatbuffers-compiler libcli11-dev nlohmann-json3-dev libfmt-dev libxxhash-dev libzip-dev libpng-dev libjemalloc-dev \
  libjpeg-dev libsndfile1-dev fonts-dejavu-core fonts-inter libvulkan-dev glslc mesa-vulkan-drivers \
  vulkan-validationlayers

# Relative paths let every checkout share one compiler cache.
export CCACHE_BASEDIR=$root
if [[ ! -f $root/build/build.ninja ]]; then
  cmake -S "$root" -B "$root/build" -G Ninja -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold
fi
if [[ -n ${PASSLENS_WERROR:-} ]] && ! grep -q '^CMAKE_COMPILE_WARNING_AS_ERROR.*=ON' "$root/build/CMakeCache.txt"; then
  cmake -B "$root/build" -S "$root" -DCMAKE_COMPILE_WARNING_AS_ERROR=ON
fi
ninja -C "$root/build" -j "${PASSLENS_JOBS:-$(nproc)}" "$@"
