"""The service's messages."""

import functools
import hashlib
from collections.abc import Iterable
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, message_factory

from opkiln.compiled import CompiledKernel, Parameter
from opkiln.errors import Error, ServerError


def message_type(name: str) -> Any:
    return _types()[f"opkiln.v1.{name}"]


def kernel_of(response: Any, artifact: bytes) -> CompiledKernel | Error:
    if hashlib.sha256(artifact).hexdigest() != response.digest:
        return ServerError("the artifact does not match its digest")
    return CompiledKernel(
        key=response.key,
        digest=response.digest,
        inputs=_parameters(response.inputs),
        outputs=_parameters(response.outputs),
        artifact=artifact,
        cache_hit=response.cache_hit,
    )


@functools.cache
def _types() -> dict[str, Any]:
    data = resources.files("opkiln").joinpath("service.descriptors").read_bytes()
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(data).file)


def _parameters(slots: Iterable[Any]) -> tuple[Parameter, ...]:
    return tuple(Parameter(s.name, s.dtype, tuple(s.shape), s.slot, s.assigned) for s in slots)
