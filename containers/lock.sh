#!/usr/bin/env bash
# Bring requirements.txt in line with setup.cfg. Needs uv. Add --upgrade for the newest versions.
set -euo pipefail
cd "$(dirname "$0")/.."

uv pip compile setup.cfg containers/requirements.in --extra unet \
    --find-links "${TORCH_WHEELS:-https://download.pytorch.org/whl/cpu/torch/}" \
    --python-version 3.11 --python-platform x86_64-manylinux_2_36 \
    --generate-hashes --no-annotate --custom-compile-command containers/lock.sh \
    --quiet --output-file containers/requirements.txt "$@"
