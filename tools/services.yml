# The programs that tests run opkiln against.
channels:
  - conda-forge
dependencies:
  - prometheus>=2.34
