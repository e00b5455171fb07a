from collections.abc import Callable, Sequence

GPU_ALIGNMENT: int

def host_target() -> str: ...
def gpu_target(gpu: int, /) -> str: ...
def is_for_gpu(artifact: bytes, /) -> bool: ...
def check_gpus() -> None: ...
def advise_huge_pages(address: int, size: int, /) -> None: ...
def fill_keep_mask(mask: object, seed: int, threshold: int, /) -> None:
    """Sets a dense bool array to `random_bits(seed, its shape) >= threshold`."""

class TaskRunner: ...

def start_thread_pool() -> TaskRunner: ...

class TorchRunner(TaskRunner):
    def __init__(self, library: str, /) -> None: ...

class Kernel:
    def __init__(
        self, artifact: bytes, names: Sequence[str], slots: Sequence[int], name: str, /
    ) -> None:
        """`names` go by slot. `slots` are those of the request's inputs and then its outputs."""

    def launch(
        self,
        inputs: list[object],
        allocate: Callable[[list[list[int]]], list[object]],
        runner: TaskRunner,
        /,
    ) -> None:
        """Asks `allocate` for outputs of the right shapes, and runs with the GIL released."""

class GpuKernel:
    def __init__(
        self, artifact: bytes, names: Sequence[str], slots: Sequence[int], name: str, /
    ) -> None:
        """`name` is what the report of a failure calls it."""

    def load(self, gpu: int, /) -> None:
        """Does now what the first launch in this context would do."""

    def launch(
        self,
        inputs: list[object],
        allocate: Callable[[list[list[int]]], list[object]],
        gpu: int,
        stream: int,
        allocate_scratch: Callable[[int], object] | None,
        holds_arguments: bool,
        /,
    ) -> None:
        """Queues the kernel, unless an earlier one has failed. Scalar inputs may be on the host.

        `allocate_scratch` gives so many bytes, which are dropped once the kernel is queued. Without
        it they come from the driver's stream-ordered pool. With `holds_arguments`, the arrays are
        kept until a later launch or `check_gpus` finds that the kernel has ended.
        """
