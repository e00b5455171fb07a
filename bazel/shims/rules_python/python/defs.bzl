"""Forwards to the native rules."""

def py_binary(**kwargs):
    native.py_binary(**kwargs)  # buildifier: disable=native-py-binary

def py_library(**kwargs):
    native.py_library(**kwargs)  # buildifier: disable=native-py-library

def py_runtime(**kwargs):
    native.py_runtime(**kwargs)  # buildifier: disable=native-py-runtime

def py_test(**kwargs):
    native.py_test(**kwargs)  # buildifier: disable=native-py-test
