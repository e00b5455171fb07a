"""A server's answer to a request, and its stored form."""

import hashlib
import json
from dataclasses import asdict, dataclass

from opkiln.errors import ArtifactError

_HEADER = b"opkiln kernel 1"


@dataclass(frozen=True)
class Parameter:
    name: str
    dtype: str  # Such as "f32".
    shape: tuple[int, ...]  # As stored, with -1 for an extent that is known only at launch.
    slot: int
    assigned: bool


@dataclass(frozen=True)
class CompiledKernel:
    key: str
    digest: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    artifact: bytes
    cache_hit: bool

    def encode(self) -> bytes:
        """As a file of the node-local cache, which docs/client.md describes."""
        fields = {
            "key": self.key,
            "digest": self.digest,
            "inputs": [asdict(parameter) for parameter in self.inputs],
            "outputs": [asdict(parameter) for parameter in self.outputs],
        }
        body = json.dumps(fields).encode() + b"\n" + self.artifact
        return _prefix(body) + b"\n" + body

    @staticmethod
    def decode(data: bytes) -> "CompiledKernel":
        prefix, _, body = data.partition(b"\n")
        if prefix != _prefix(body):
            raise ArtifactError("the stored kernel is damaged, or of an unknown version")
        line, _, artifact = body.partition(b"\n")
        return CompiledKernel.from_json(line, artifact, cache_hit=True)

    @staticmethod
    def from_json(line: bytes, artifact: bytes, cache_hit: bool) -> "CompiledKernel":
        fields = json.loads(line)
        inputs, outputs = (
            tuple(Parameter(**item | {"shape": tuple(item["shape"])}) for item in fields[kind])
            for kind in ("inputs", "outputs")
        )
        return CompiledKernel(fields["key"], fields["digest"], inputs, outputs, artifact, cache_hit)


def _prefix(body: bytes) -> bytes:
    return _HEADER + b" " + hashlib.sha256(body).hexdigest().encode()
