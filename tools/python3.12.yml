# Headers for the wheel's native module, and the interpreter of the Python tests.
channels:
  - conda-forge
dependencies:
  - libstdcxx  # For PyTorch, where a test has hidden the system's.
  - python=3.12
