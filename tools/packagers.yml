# For `./dev package`.
channels:
  - conda-forge
dependencies:
  - rattler-build
