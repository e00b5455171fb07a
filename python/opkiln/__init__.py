"""Compiles fused tensor operators on an opkiln server, and runs them on NumPy or DLPack arrays.

kernel = opkiln.Client().compile("input x: f32[n, 8]; output y = softmax(x)")
y = kernel(x)
"""

from opkiln import ops
from opkiln.client import Client
from opkiln.compiled import CompiledKernel, Parameter
from opkiln.custom import operator
from opkiln.errors import (
    ArgumentError,
    ArtifactError,
    Error,
    GradientError,
    GraphError,
    KernelError,
    KernelIndexError,
    ServerError,
)
from opkiln.gpu import check_gpus
from opkiln.gradients import grad
from opkiln.graph import Graph, assign, trace
from opkiln.kernel import Kernel
from opkiln.settings import Credentials
from opkiln.value import Value

__version__ = "0.2.0"
__all__ = [
    "ArgumentError",
    "ArtifactError",
    "Client",
    "CompiledKernel",
    "Credentials",
    "Error",
    "GradientError",
    "Graph",
    "GraphError",
    "Kernel",
    "KernelError",
    "KernelIndexError",
    "Parameter",
    "ServerError",
    "Value",
    "__version__",
    "assign",
    "check_gpus",
    "grad",
    "operator",
    "ops",
    "trace",
]
