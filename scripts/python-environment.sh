# shellcheck shell=bash disable=SC2154  # The script that reads this sets `root`.
# Makes build-python/venv with the tools that build the Python package.
venv=$root/build-python/venv
pip=("$venv/bin/pip" --quiet --disable-pip-version-check)

"$root/scripts/build.sh" build.ninja # Installs the libraries.
"$root/scripts/install-packages.sh" python3-dev python3-venv
[[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
"${pip[@]}" install scikit-build-core nanobind

# Takes pip's command and options. With the compiler and the flags of build/, and a folder beside it, ccache gives the engine's objects
# without compiling them again.
build_package() {
  local setting settings=()
  while read -r setting; do
    settings+=("--config-settings=cmake.define.$setting")
  done < <(sed -En 's/^(CMAKE_CXX_COMPILER(_LAUNCHER)?|CMAKE_COMPILE_WARNING_AS_ERROR):[A-Z]+/\1/p' "$root/build/CMakeCache.txt")
  CCACHE_BASEDIR=$root CMAKE_BUILD_PARALLEL_LEVEL=${PASSLENS_JOBS:-$(nproc)} "${pip[@]}" "$@" "$root" \
    --no-build-isolation --config-settings=build-dir="$root/build-python" "${settings[@]}"
}
