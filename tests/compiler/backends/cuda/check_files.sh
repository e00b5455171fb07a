#!/usr/bin/env bash
# Checks graph files as far as can be done without a GPU. Needs opkiln and ptxas on PATH.
#   check_files.sh assemble FILE...   each must assemble for both GPUs, with no spill
#   check_files.sh emulate FILE...    the small ones must agree with the interpreter
set -euo pipefail
dev=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../../../../dev
mapfile -d '' files < <(realpath -z -- "${@:2}")

if [[ $1 == emulate ]]; then
  "$dev" bazel build --noshow_progress --show_result=0 //tests/compiler/backends/cuda:emulate_files
  exec "${dev%dev}bazel-bin/tests/compiler/backends/cuda/emulate_files" "${files[@]}"
fi

unset OPKILN_SERVER
OPKILN_HOME=$(mktemp -d)
export OPKILN_HOME OPKILN_PTXAS=ptxas
trap 'opkiln stop; rm -rf "$OPKILN_HOME"' EXIT
for target in sm_80 sm_90; do
  for file in "${files[@]}"; do
    report=$(opkiln explain "$file" --target "$target" | grep 'bytes spill')
    if grep -E '[1-9][0-9]* bytes spill' <<<"$report"; then
      echo "$file spills on $target" >&2
      exit 1
    fi
  done
done
echo "${#files[@]} files assemble for both GPUs without a spill"
