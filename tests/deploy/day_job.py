"""A job of test_a_day.py. For each line of input it takes a step, and prints its fused share."""

import sys

import torch

import opkiln.torch


@torch.compile(backend="opkiln")
def step(x):
    # Sorting is not fused, and cuts the graph into two regions of two nodes each.
    return x.exp().sin().sort().values.cos().tanh()


for _ in sys.stdin:
    step(torch.ones(8))
    print(opkiln.torch.report().fused_share, flush=True)
