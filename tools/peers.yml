# The compilers that `./dev bench` compares opkiln with, and what draws its chart. Inductor's kernels
# need a C++ compiler, and fall back to scalar code if it cannot build PyTorch's vector headers.
channels:
  - conda-forge
dependencies:
  - gxx=14
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - matplotlib-base=3.10
  - python=3.12
  - pytorch-cpu=2.10.0
