"""CPU tensors in the stand-in's memory play CUDA's, since PyTorch's own need a real driver."""

import torch
from stand_in_tensors import DLPACK_CUDA, claim_gpu
from torch.overrides import TorchFunctionMode

import opkiln.torch.launcher

_to_dlpack = torch._C._to_dlpack


def stream_of(gpu):
    return 700 + gpu


def play_cuda(driver):
    """For the rest of the process. Returns the mode under which tensors are made and passed."""

    def export(tensor):
        gpu = driver.gpu_at(tensor.untyped_storage().data_ptr())
        return _to_dlpack(tensor) if gpu is None else claim_gpu(_to_dlpack(tensor), gpu)

    driver.runs_at_once = True  # As ATen's operators do.
    torch._C._to_dlpack = opkiln.torch.launcher._to_dlpack = export
    opkiln.torch.native_launch._to_dlpack = export
    torch._C._cuda_getCurrentRawStream = stream_of
    return _Placing(driver)


class _Placing(TorchFunctionMode):
    def __init__(self, driver):
        super().__init__()
        self._driver = driver

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        device = torch.device(kwargs.get("device") or "cpu")
        if device.type == "cuda":
            return self._moved(function(*args, **kwargs | {"device": "cpu"}), device.index or 0)
        if function is torch.Tensor.cuda:
            return self._moved(args[0], args[1] if args[1:] else 0)
        is_method = args and isinstance(args[0], torch.Tensor)
        gpu = self._driver.gpu_at(args[0].untyped_storage().data_ptr()) if is_method else None
        if gpu is not None and function == torch.Tensor.is_cuda.__get__:
            return True
        if gpu is not None and function is torch.Tensor.__dlpack_device__:
            return DLPACK_CUDA, gpu
        result = function(*args, **kwargs)
        is_copy = (
            function in (torch.Tensor.clone, torch.Tensor.contiguous) and result is not args[0]
        )
        return self._moved(result, gpu) if gpu is not None and is_copy else result

    def _moved(self, tensor, gpu):
        source = tensor.untyped_storage()
        memory = self._driver.allocate(source.nbytes(), gpu)
        storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
        if source.nbytes():
            storage.copy_(source)
        return tensor.new_empty(0).set_(
            storage, tensor.storage_offset(), tensor.shape, tensor.stride()
        )
