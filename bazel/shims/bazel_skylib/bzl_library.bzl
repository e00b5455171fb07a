"""Stands in for a rule that only Bazel's own documentation uses."""

def bzl_library(**_kwargs):
    pass
