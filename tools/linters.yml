# An environment apart from the toolchain, whose LLVM would hold clang-tools at version 21. Version
# 22 skips system headers, which makes clang-tidy about four times as fast.
channels:
  - conda-forge
dependencies:
  - buildifier=8.5.1
  - clang-tools=22.1.0
  - ruff=0.16
  - shellcheck=0.11
