#!/usr/bin/env bash
# usage: install.sh PREFIX PROGRAM...
#
# Copies programs to PREFIX/bin, and the libraries that they take from the conda environment to
# PREFIX/lib/opkiln, where they cannot shadow another program's. The result can be moved.
set -euo pipefail

prefix=$1
shift
mkdir -p "$prefix/bin" "$prefix/lib/opkiln"

# place SOURCE TARGET RPATH. Renames, because a running server may have the old file mapped.
place() {
  install -m 755 "$1" "$2.new"
  # Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which may hold another protobuf or LLVM.
  patchelf --force-rpath --set-rpath "$3" "$2.new"
  mv -f "$2.new" "$2"
}

libraries=$(env -u LD_LIBRARY_PATH ldd "$@" | sed -n 's/^.* => \(.*\) (0x[0-9a-f]*)$/\1/p' | sort -u)
while read -r library; do
  if [[ $library == "$CONDA_PREFIX"/* ]]; then
    place "$library" "$prefix/lib/opkiln/${library##*/}" "\$ORIGIN"
  fi
done <<<"$libraries"

for program in "$@"; do
  place "$program" "$prefix/bin/${program##*/}" "\$ORIGIN/../lib/opkiln"
  echo "installed $prefix/bin/${program##*/}"
done
