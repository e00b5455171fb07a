"""Attention and convolutions with their gradients, beside ATen and oneDNN."""
