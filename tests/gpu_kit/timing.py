"""Times work on a GPU, or on the CPU for a rehearsal."""

import statistics
import time

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def synchronize():
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def milliseconds(call):
    """Until the device has ended too. Also returns the call's result."""
    synchronize()
    start = time.perf_counter()
    result = call()
    synchronize()
    return (time.perf_counter() - start) * 1e3, result


def captured(call):
    """Replays `call` from a CUDA graph. On the CPU there is none, and it is `call` itself."""
    if DEVICE == "cpu":
        return call
    # Libraries set up on their first calls, which a capture forbids, and PyTorch wants those
    # calls off the default stream.
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    synchronize()
    with torch.cuda.stream(side):
        for _ in range(3):
            call()
    synchronize()
    with torch.cuda.graph(graph):
        call()
    return graph.replay


def device_milliseconds(call):
    """Between two events on the stream, so without the host's wait for the last of them."""
    if DEVICE == "cpu":
        return milliseconds(call)[0]
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end)


def microseconds(call):
    """The median time of one call on the device, with no gaps that the CPU leaves."""
    launches, replays = (20, 15) if DEVICE == "cuda" else (1, 3)

    def repeat():
        for _ in range(launches):
            call()

    replay = captured(repeat)
    return statistics.median(device_milliseconds(replay) for _ in range(replays)) * 1e3 / launches
