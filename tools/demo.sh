#!/usr/bin/env bash
# Shows a miss, a hit, a checked run and a benchmark, with the opkiln on PATH and an empty cache.
set -euo pipefail

unset OPKILN_SERVER
OPKILN_HOME=$(mktemp -d)
export OPKILN_HOME
trap 'opkiln stop; rm -rf "$OPKILN_HOME"' EXIT

show() {
  printf '\n# %s\n$ %s\n' "$1" "${*:2}"
  local start
  start=$(date +%s%N)
  "${@:2}"
  echo "(the whole command took $((($(date +%s%N) - start) / 1000000)) ms)"
}

example=examples/layer_norm.okg
printf '\n$ cat %s\n' "$example"
cat "$example"
show "The first command starts a private server." opkiln status
show "A miss: a worker compiles the graph." opkiln compile "$example"
show "A hit: the kernel comes from the cache." opkiln compile "$example"
show "Run it, and compare with the reference interpreter." opkiln run "$example" --check
show "Time a compile, and the kernel on all cores." opkiln bench "$example"
