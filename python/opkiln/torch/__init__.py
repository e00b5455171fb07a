"""The back end of `torch.compile(model, backend="opkiln")`. docs/pytorch.md is its manual."""

from opkiln.torch.compiler import backend
from opkiln.torch.fallback import FallbackWarning
from opkiln.torch.operators.operator import operator
from opkiln.torch.optim import compile_optimizer
from opkiln.torch.reporting import Report, Row, clear_report, report

__all__ = [
    "FallbackWarning",
    "Report",
    "Row",
    "backend",
    "clear_report",
    "compile_optimizer",
    "operator",
    "report",
]
