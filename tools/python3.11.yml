# Headers for the wheel's native module, and an interpreter to test it on.
channels:
  - conda-forge
dependencies:
  - numpy
  - python=3.11
