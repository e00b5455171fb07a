"""The values of `opkiln.trace`, which behave as NumPy's arrays do."""
