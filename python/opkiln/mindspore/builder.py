"""Turns MindSpore's requests into the files that it loads."""

import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opkiln import relay
from opkiln.client import Client
from opkiln.compiled import CompiledKernel, Parameter
from opkiln.errors import Error, ServerError
from opkiln.outages import OutageWatcher
from opkiln.settings import DEFAULT_RETRY, flag_setting, number_setting


class Builder:
    def __init__(self) -> None:
        self._client = Client()
        self._is_strict = flag_setting(None, "OPKILN_STRICT")
        retry_seconds = number_setting(None, "OPKILN_RETRY", DEFAULT_RETRY)
        self._server = OutageWatcher(self._client.settings, retry_seconds)
        self._has_warned = False

    def build(
        self, requests: Sequence[str], attributes: str, processes: str, timeout: str, platform: str
    ) -> None:
        """Every request must get its files, since MindSpore cannot safely do without a kernel."""
        folder = Path(json.loads(attributes)["compile_cache"]) / "akg_kernel_meta"
        folder.mkdir(parents=True, exist_ok=True)
        left = []
        for request, result in zip(requests, self._fetch(requests), strict=True):
            description = json.loads(request)
            is_for_cpu = description.get("process") == "cpu"
            if is_for_cpu and isinstance(result, CompiledKernel):
                _write_files(description, result, folder)
            else:
                reason = result if is_for_cpu else "it does not run on a CPU"
                self._note_failure(f"{description['op']}: {reason}")
                left.append(request)
        if left:
            _compile_with_akg(left, attributes, int(processes), int(timeout), platform)

    def _fetch(self, requests: Sequence[str]) -> list[CompiledKernel | Error]:
        is_offline = not self._server.is_due and not self._is_strict
        results = self._client.fetch([text.encode() for text in requests], offline=is_offline)
        if not is_offline and any(isinstance(result, ServerError) for result in results):
            self._server.note_failure()
        return results

    def _note_failure(self, reason: str) -> None:
        if self._is_strict:
            raise Error(f"opkiln: {reason}")
        if not self._has_warned:
            self._has_warned = True
            print(
                f"opkiln: {reason}. MindSpore's own compiler builds what opkiln cannot. "
                "OPKILN_STRICT=1 raises instead.",
                file=sys.stderr,
            )


def _write_files(description: dict[str, Any], kernel: CompiledKernel, folder: Path) -> None:
    inputs = [tensor for group in description["input_desc"] or [] for tensor in group]
    arguments = [
        *_arguments(inputs, kernel.inputs),
        *_arguments(description["output_desc"], kernel.outputs),
    ]
    name = description["op"]
    library = relay.make_library(kernel.artifact, name, arguments)
    (folder / f"{name}.so").write_bytes(library)
    about = {"kernelName": f"{name}_kernel", "sha256": hashlib.sha256(library).hexdigest()}
    (folder / f"{name}.json").write_text(json.dumps(about))


def _arguments(
    tensors: Sequence[dict[str, Any]], parameters: Sequence[Parameter]
) -> list[tuple[str, int | None]]:
    """MindSpore also passes a pointer for the result of an Assign, which has no slot."""
    slots = {parameter.name: parameter.slot for parameter in parameters}
    return [(tensor["tensor_name"], slots.get(tensor["tensor_name"])) for tensor in tensors]


def _compile_with_akg(
    requests: Sequence[str], attributes: str, processes: int, timeout: int, platform: str
) -> None:
    from mindspore._extends.parallel_compile.akg_compiler.akg_process import AkgProcess

    compiler = AkgProcess(processes, timeout, platform)
    for request in requests:
        compiler.accept_json(request)
    compiler.compile(attributes)
