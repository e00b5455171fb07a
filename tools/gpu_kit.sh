#!/usr/bin/env bash
# usage: gpu_kit.sh FOLDER WHEEL GPU_TEST
#
# Fills FOLDER with all that tests/gpu_kit/run.py needs.
set -euo pipefail

kit=$1
site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
mkdir -p "$kit/examples"

pip install --quiet --no-deps --no-compile --target "$site" "$2"
python tools/install.py "$site/opkiln" "$3" >/dev/null
# Pure Python, with what the oldest supported version needs besides.
pip install --quiet --no-compile --upgrade --target "$site" --python-version 3.10 --platform any \
  --only-binary :all: pytest exceptiongroup tomli
python -c 'import shutil, sys; shutil.make_archive(sys.argv[1], "xztar", sys.argv[2])' "$kit/site" "$site"

cp tests/gpu_kit/*.py tests/python/{comparison,conftest,plain_models,test_real_gpu}.py \
  tests/support/servers.py "$kit"
cp examples/*.okg "$kit/examples"
echo "opkiln $(git describe --always --dirty 2>/dev/null || echo 'from no commit')" >"$kit/VERSION"
if [[ -d ../shared/bench ]]; then
  mkdir -p "$kit/cases"
  cp ../shared/bench/*.json "$kit/cases"
  cp ../shared/tools/graph_kernel.py "$kit"
else
  echo "gpu-kit: there is no ../shared/bench, so the parts that time kernels will not run" >&2
fi
echo "gpu-kit: $(du -sh "$kit" | cut -f 1); on the GPU's machine, run python $kit/run.py --help"
