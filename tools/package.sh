#!/usr/bin/env bash
# usage: package.sh FOLDER WHEEL
#
# Makes FOLDER a conda channel with the wheel's programs and libraries, and puts the wheel in it.
set -euo pipefail

folder=$1
wheel=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

pip install --quiet --no-deps --no-compile --target "$scratch" "$wheel"
IFS=- read -r _ OPKILN_VERSION _ <<<"${wheel##*/}"
export OPKILN_STAGE=$scratch/opkiln OPKILN_VERSION
rattler-build build --quiet --recipe deploy/conda/recipe.yaml --output-dir "$scratch/channel" --no-include-recipe
mkdir -p "$folder"
cp -r "$scratch"/channel/{linux-64,noarch} "$folder"
chmod a+r "$folder"/*/*.conda
cp "$wheel" "$folder"
ls "$folder"/*.whl "$folder"/*/*.conda
