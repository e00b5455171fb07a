"""Matrix products. `linear`, `matmul` and `einsum` reach the back end as these."""

import torch

from opkiln import ops
from opkiln.torch.layout import DTYPES
from opkiln.torch.lowering.call import Call, Scalar, Tensor, UnsupportedError, aten, lowers
from opkiln.value import Value

ON_GPU = "NVIDIA's libraries are faster at products"
WITH_AMX = "ATen is faster at products of this dtype, with this CPU's AMX"
IN_BF16 = "float32_matmul_precision lets ATen multiply in bf16"
WITH_BF16_PAIRS = "oneDNN is faster at bf16 convolutions, with this CPU's AVX512-BF16"
NARROW_GROUPS = "oneDNN is faster at groups of so few channels"
DYNAMIC_IMAGES = "oneDNN runs convolutions whose images have dynamic sizes"
WITH_ATOMICS = "on a GPU, ATen runs this with atomic updates"
LEFT_TO_ATEN = (
    ON_GPU,
    WITH_AMX,
    IN_BF16,
    WITH_BF16_PAIRS,
    NARROW_GROUPS,
    DYNAMIC_IMAGES,
    WITH_ATOMICS,
)

_NOT_MULTIPLIED = (torch.bool, torch.uint16, torch.uint32, torch.uint64)


def why_aten_is_faster(call: Call) -> str | None:
    if call.device.type != "cpu":
        return ON_GPU
    if not torch.backends.mkldnn.enabled:
        return None
    cpu = torch.cpu
    if call.dtype == torch.bfloat16 and cpu._is_amx_tile_supported():
        return WITH_AMX
    if call.dtype == torch.float16 and cpu._is_amx_fp16_supported():
        return WITH_AMX
    allows_bf16 = torch.backends.mkldnn.matmul.fp32_precision == "bf16"  # type: ignore[attr-defined]
    if call.dtype == torch.float32 and allows_bf16 and cpu._is_amx_tile_supported():
        return IN_BF16
    return None


def require_cpu(call: Call) -> None:
    """For work that ends in a scatter, of which a GPU's kernel would apply one update at a time."""
    if call.device.type != "cpu":
        raise UnsupportedError(WITH_ATOMICS)


@lowers(aten.mm.default, aten.bmm.default, aten.mv.default, aten.dot.default)
def multiply(call: Call, a: Tensor, b: Tensor) -> Value:
    if reason := why_aten_is_faster(call):
        raise UnsupportedError(reason)
    if not a.dtype == b.dtype == call.dtype or call.dtype in _NOT_MULTIPLIED:
        raise UnsupportedError("ATen refuses a product of these dtypes")
    return ops.matmul(a, b, dtype=DTYPES[call.math_dtype])


def _is_ordinary(factor: Scalar) -> bool:
    """ATen skips an operand whose factor rounds to 0, and scales no empty sum."""
    limits = torch.finfo(torch.float16)
    return isinstance(factor, int | float) and limits.tiny * limits.eps <= abs(factor) <= limits.max


@lowers(aten.addmm.default, aten.baddbmm.default, aten.addmv.default)
def multiply_and_add(
    call: Call, addend: Tensor, a: Tensor, b: Tensor, beta: Scalar = 1, alpha: Scalar = 1
) -> Value:
    if not _is_ordinary(alpha) or not (
        _is_ordinary(beta) or (isinstance(beta, int | float) and beta == 0)
    ):
        raise UnsupportedError("its alpha or beta is dynamic, infinite or nearly 0")
    if addend.dtype != call.dtype:
        raise UnsupportedError("ATen refuses a product of these dtypes")
    product = multiply(call, a, b)
    if alpha != 1:
        product = product * call.math(alpha)
    # Then even a NaN in the addend is ignored.
    if beta == 0:
        return product
    return product + (call.math(addend) if beta == 1 else call.math(addend) * call.math(beta))
