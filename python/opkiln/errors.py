"""The package's exceptions."""


class Error(Exception):
    """The base of the others."""


class ServerError(Error):
    """No server gave a kernel in time. A later call may succeed."""


class GraphError(Error, ValueError):
    """The request is wrong, or past a limit. Sending it again will not help."""


class ArtifactError(Error):
    """The kernel is damaged, or for another machine."""


class ArgumentError(Error, ValueError):
    """The arrays do not fit the kernel. Nothing ran."""


class KernelError(Error, RuntimeError):
    """An index was out of range, or an integer was divided by zero."""


class KernelIndexError(KernelError, IndexError):
    """An index was out of range."""


class GradientError(ArgumentError, RuntimeError):
    """A kernel would have dropped a tensor's gradient. Nothing ran."""
