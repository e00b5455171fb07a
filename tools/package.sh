#!/usr/bin/env bash
# usage: package.sh FOLDER PROGRAM...
#
# Makes FOLDER a conda channel with the programs, and puts the wheel in it.
set -euo pipefail

folder=$1
shift
OPKILN_STAGE=$(mktemp -d)
OPKILN_VERSION=$(sed -n 's/^version = "\(.*\)"$/\1/p' pyproject.toml)
export OPKILN_STAGE OPKILN_VERSION
trap 'rm -rf "$OPKILN_STAGE"' EXIT

install -D -t "$OPKILN_STAGE/bin" "$@"
patchelf --force-rpath --set-rpath "\$ORIGIN/../lib" "$OPKILN_STAGE"/bin/*
rattler-build build --quiet --recipe deploy/conda/recipe.yaml --output-dir "$folder" --no-include-recipe
pip wheel --quiet --no-build-isolation --no-deps -w "$folder" .
ls "$folder"/*.whl "$folder"/*/*.conda
