"""How the back end says that operators run on ATen after all."""

import warnings


class FallbackWarning(UserWarning):
    """Operators that opkiln could fuse are running on ATen."""


def warn(cause: object, extent: str) -> None:
    message = f"opkiln: {cause}. Operators run unfused {extent}. OPKILN_STRICT=1 raises instead."
    warnings.warn(message, FallbackWarning, stacklevel=1)


def describe_failure(stage: str, error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{stage} failed with {type(error).__name__}: {first_line}"
