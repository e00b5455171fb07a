# Clang, for libFuzzer. It uses the toolchain's headers and libraries.
channels:
  - conda-forge
dependencies:
  - clang=21.1
  - compiler-rt=21.1
