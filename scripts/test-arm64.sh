#!/usr/bin/env bash
# On x86-64 Debian: cross-compiles the layers without Qt in build-arm64/, and runs their tests under qemu-user.
# It adds the arm64 architecture to the system's packages, so run it as root in a container. Arguments go to ctest.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

dpkg --add-architecture arm64
"$root/scripts/install-packages.sh" \
  g++-aarch64-linux-gnu qemu-user cmake ninja-build pkgconf flatbuffers-compiler glslc libeigen3-dev nlohmann-json3-dev \
  libcli11-dev qt6-base-dev {qt6-base-dev,libflatbuffers-dev,libfmt-dev,libxxhash-dev,libzip-dev,libvulkan-dev}:arm64 \
  libsndfile1-dev:arm64

cmake -S "$root" -B "$root/build-arm64" -G Ninja --toolchain "$root/cmake/arm64.cmake" -DPASSLENS_GUI=OFF
ninja -C "$root/build-arm64" -j "${PASSLENS_JOBS:-$(nproc)}"
ctest --test-dir "$root/build-arm64" --output-on-failure -j "${PASSLENS_JOBS:-$(nproc)}" "$@"
