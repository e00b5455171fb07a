# Everything that builds and tests opkiln. `./dev` installs it on first use.
channels:
  - conda-forge
dependencies:
  - bazel=7.7.1
  - binutils=2.46  # Bazel looks for plain `ar` and `ld.lld` on PATH, and would take the host's.
  - cli11=2.7.2
  - cpp-httplib=0.43.2
  - gtest=1.18.0
  - gxx_impl_linux-aarch64=15.2
  - gxx_linux-64=16.2
  - libgrpc=1.78.1
  - libhiredis=1.3.0
  - lld=21.1.8
  - llvmdev=21.1.8
  - mypy=1.20
  - nanobind=2.12
  - nlohmann_json=3.12.0
  - numpy=2.5
  - openssl=3
  - patchelf=0.19
  - prometheus-cpp=1.3.0
  - python=3.12
  - qemu-execve-aarch64=10.2
  - rocksdb=11.8.1
  - sysroot_linux-64=2.28  # The oldest glibc that the programs run on.
