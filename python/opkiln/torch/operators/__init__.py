"""Users' graphs and functions as PyTorch operators. docs/pytorch-operators.md is the manual."""
