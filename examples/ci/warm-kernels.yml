# A GitHub Actions workflow. It expects requests that OPKILN_RECORD wrote into kernels/, and a
# runner that has opkiln and PyTorch, and can reach the server. prepare.py is as in examples/python.
name: Warm kernels

on:
  pull_request:
    paths: ["kernels/**"]
  push:
    branches: [main]
    paths: ["kernels/**"]

permissions:
  contents: read

env:
  OPKILN_SERVER: tls://kiln.example:7433
  TARGETS: x86-64-v3,x86-64-v4,x86-64-v4-bf16

jobs:
  warm:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4

      # Only main gets the administrator's token, which pinning needs.
      - name: Put the token in a file
        env:
          TOKEN: ${{ github.event_name == 'push' && secrets.OPKILN_ADMIN || secrets.OPKILN_COMPILE }}
        run: |
          umask 077
          printenv TOKEN > "$RUNNER_TEMP/token"
          echo "OPKILN_TOKEN_FILE=$RUNNER_TEMP/token" >> "$GITHUB_ENV"

      - name: Compile every request
        run: opkiln warm kernels --target "$TARGETS"

      - name: Pin them, and make a bundle for clusters without a server
        if: github.event_name == 'push'
        run: |
          opkiln cache pin "$GITHUB_REPOSITORY" kernels --target "$TARGETS"
          opkiln bundle export kernels --target "$TARGETS" -o kernels.bundle

      # A machine then runs the model with no tracing and no server: python prepare.py run FILE.
      - name: Prepare the model, for any CPU with AVX2
        if: github.event_name == 'push'
        env:
          ATEN_CPU_CAPABILITY: avx2
        run: python prepare.py save model.prepared

      - uses: actions/upload-artifact@v4
        if: github.event_name == 'push'
        with:
          name: kernels
          path: |
            kernels.bundle
            model.prepared
