"""Compiles MindSpore's graph kernels and custom operators. docs/mindspore.md is the manual.

Only the functions import MindSpore, which takes seconds, since the build server needs none of it.
"""

from opkiln.mindspore.custom_operator import custom
from opkiln.mindspore.hook import enable

__all__ = ["custom", "enable"]
