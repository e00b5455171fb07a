#!/usr/bin/env bash
# usage: replay.sh CHECKOUT WORK REV PATH... [--target T]
#
# Installs the commit REV and the checkout under WORK, and compares their kernels.
set -euo pipefail

root=$1 work=$2
commit=$(git -C "$root" rev-parse --verify --short "$3^{commit}")
unset OPKILN_SERVER OPKILN_BUNDLE OPKILN_PTXAS

if [[ ! -d $work/$commit ]]; then
  rm -rf "$work/source"
  mkdir -p "$work/source"
  git -C "$root" archive "$commit" | tar --extract --directory "$work/source"
  (
    cd "$work/source"
    # Another toolchain must not replace the checkout's.
    cmp -s environment.yml "$root/environment.yml" || export OPKILN_DEV_HOME=$work/$commit-tools
    ./dev install "$work/installing"
    ./dev bazel clean --expunge
  ) >&2
  mv "$work/installing" "$work/$commit"
fi
"$root/dev" install "$work/checkout" >&2
exec "$root/bazel-bin/tools/replay" "$work/$commit" "$work/checkout" "${@:4}"
