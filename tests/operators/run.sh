#!/usr/bin/env bash
exec "$(realpath "$PYTHON")" -B tests/operators/main.py bin/opkiln "$@"
