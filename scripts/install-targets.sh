#!/usr/bin/env bash
# Installs the runtimes that the tests of targets run against, in a folder of their own in the user's cache.
set -euo pipefail
folder=${XDG_CACHE_HOME:-$HOME/.cache}/passlens-targets

"$(dirname "${BASH_SOURCE[0]}")/install-packages.sh" python3 python3-venv libvulkan1
[[ -x $folder/python/bin/pip ]] || /usr/bin/python3 -m venv "$folder/python"
"$folder/python/bin/pip" install --quiet --disable-pip-version-check ai-edge-litert tflite-micro ethos-u-vela onert

# LiteRT's GPU accelerator runs without a GPU on Mesa's software device, but Debian 12's is too old for it.
if ! command -v micromamba >/dev/null; then
  echo "micromamba is missing, so mesa-lavapipe is not installed and the tests of litert-gpu will be skipped" >&2
elif [[ ! -d $folder/mesa/share/vulkan/icd.d ]]; then
  micromamba create --yes --quiet --prefix "$folder/mesa" --channel conda-forge 'mesa-lavapipe>=26.2'
fi
