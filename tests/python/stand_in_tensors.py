"""Tensors in the stand-in driver's memory, which claim to be on its GPUs."""

import ctypes

import numpy as np

DLPACK_CUDA = 2

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def claim_gpu(capsule, gpu):
    """A DLTensor's device follows its data pointer."""
    device = (ctypes.c_int32 * 2).from_address(_capsule_pointer(capsule, b"dltensor") + 8)
    device[:] = DLPACK_CUDA, gpu
    return capsule


class DeviceArray:
    """Like an array of CuPy's. `values` is a window on it, which waits for nothing."""

    def __init__(self, driver, values, gpu=0, offset=0):
        values = np.asarray(values)
        memory = driver.allocate(values.nbytes + offset, gpu)
        self.values = np.ndarray(values.shape, values.dtype, memory, offset)
        self.values[...] = values
        self.gpu = gpu
        self.consumer_stream = None

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.gpu

    def __dlpack__(self, *, stream=None, **_):
        self.consumer_stream = stream
        return claim_gpu(self.values.__dlpack__(), self.gpu)
