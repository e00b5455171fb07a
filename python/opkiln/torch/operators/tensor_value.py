"""What stands for a tensor in a function that opkiln.torch.operator traces."""

import functools
from collections.abc import Callable
from typing import Any

import torch

from opkiln.arrays.array import Array, ArrayScope
from opkiln.torch.operators.program import TORCH_DTYPES
from opkiln.torch.operators.torch_functions import TORCH_FUNCTIONS, torch_function
from opkiln.value import Value

# A method that is called with one of these is NumPy's.
_NUMPY_KEYWORDS = {"axes", "axis", "ddof", "keepdims"}


class TensorScope(ArrayScope):
    follows_torch = True

    def new_value(self, name: str) -> Value:
        return TensorValue(self, name)


class TensorValue(Array):
    """It has PyTorch's methods, and NumPy's where PyTorch has none of the name."""

    __hash__ = Value.__hash__

    @property
    def dtype(self) -> torch.dtype:
        return TORCH_DTYPES[self._type.dtype]

    @property
    def size(self) -> Any:
        return lambda dim=None: self.shape if dim is None else self.shape[dim]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name in TORCH_FUNCTIONS:
            return functools.partial(self._call_method, name)
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_"):
                raise
            return functools.partial(torch_function(name, AttributeError), self)

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs.keys() & _NUMPY_KEYWORDS:
            return super().__getattr__(name)(*args, **kwargs)
        if name == "where":  # As a method, it takes the condition second.
            return TORCH_FUNCTIONS[name](args[0], self, *args[1:], **kwargs)
        return TORCH_FUNCTIONS[name](self, *args, **kwargs)

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: object, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return torch_function(function.__name__, NotImplementedError)(*args, **(kwargs or {}))
