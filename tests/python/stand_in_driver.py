"""A CUDA driver for machines without one. It runs launches in the compiler's emulator.

It keeps the rules that a real one would enforce or suffer from: a function runs only in the context
that loaded it, only on that GPU's memory, and not before `synchronize`; a capture forbids set-up
calls; and every call that could wait for the device is an error.
"""

import ctypes
import inspect
import itertools
import mmap
import os
import re
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_uint, c_uint64
from dataclasses import dataclass
from pathlib import Path

from artifacts import sections

import opkiln

BUILT = Path(__file__).resolve().parents[2] / "bazel-bin/tests/support/gpu"
CAPABILITIES = [(9, 0), (8, 6), (7, 5), (12, 0)]
MEMORY_BYTES = 64 << 20
RELAXED = 2
INVALID_DEVICE, NO_BINARY, NO_JIT, NOT_FOUND, NOT_READY, UNKNOWN = 101, 209, 221, 500, 600, 999
STORE_WORDS = ".entry store_words(.param to, .param words[1024])"


def with_stand_in(test):
    """Runs `test(driver, ...)` in a new process, since a process opens its driver only once."""

    def run(**parameters):
        code = (
            f"import stand_in_driver, {test.__module__} as tests\n"
            f"stand_in_driver.run_test(tests.{test.__name__}.body, {parameters!r})"
        )
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        done = subprocess.run(
            [sys.executable, "-c", code], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr

    signature = inspect.signature(test)
    run.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    run.body = test
    return run


def run_test(test, parameters):
    # The seed that conftest.py sets does not reach this process.
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        driver = Driver(Path(folder))
        test(driver, **parameters)
        assert not driver.broken_rules, driver.broken_rules


class LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("blocks", c_uint * 3),
        ("threads", c_uint * 3),
        ("shared_bytes", c_uint),
        ("stream", c_uint64),
    )


@dataclass(frozen=True)
class Function:
    context: int
    ptx: str
    symbol: str


@dataclass(frozen=True)
class Launch:
    function: Function
    stream: int
    blocks: int
    words: list


class ThreadState(threading.local):
    def __init__(self):
        self.contexts = []
        self.capture_mode = 0


def put(address, kind, value):
    kind.from_address(address).value = value


def as_int(register):
    return c_int(register).value


def _ptx_of(parts):
    return parts["CODE"][4:].decode()


class Driver:
    """A primary context's handle is its GPU's number plus one."""

    def __init__(self, folder):
        self.version = 13000
        self.has_jit = True
        self.runs_at_once = False
        self.thread = ThreadState()
        self.broken_rules = []
        self.launches = []
        self.modules = []
        self.pool = {}  # The stream of each block that cuMemAllocAsync has lent.
        self.events = {}  # Whether each has been reached.
        self._event_handles = itertools.count(1)
        self._gpus = {gpu + 1: gpu for gpu in range(len(CAPABILITIES))}  # By context.
        self._functions = []
        self._queue = []
        self._captured = None
        self._status_words = {}
        self._blocks = []
        self._used = 0
        self._requests = folder / "requests"
        os.environ["OPKILN_RECORD"] = str(self._requests)

        self._file = folder / "memory"
        with self._file.open("w+b") as file:
            file.truncate(MEMORY_BYTES)
            self._memory = mmap.mmap(file.fileno(), 0)
        self._base = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._handler = ctypes.CFUNCTYPE(c_int, c_char_p, *[c_uint64] * 3)(self._handle)
        # A later dlopen of that name finds the library that is already there.
        ctypes.CDLL(str(BUILT / "libcuda.so.1")).SetHandler(self._handler)

    def allocate(self, size, gpu):
        """Device memory, which starts as rubbish and is never reused."""
        start = self._used
        self._used += (size // 256 + 1) * 256
        self._memory[start : self._used] = b"\xa5" * (self._used - start)
        self._blocks.append((self._base + start, size, gpu))
        return memoryview(self._memory)[start : start + max(size, 1)]

    def gpu_at(self, address):
        return self._block_at(address)[2]

    def create_context(self, gpu):
        context = len(self._gpus) + 1
        self._gpus[context] = gpu
        return context

    def synchronize(self):
        queue, self._queue = self._queue, []
        for launch in queue:
            self._run(launch)
        self.events = dict.fromkeys(self.events, True)

    @contextmanager
    def capture(self):
        """Gives a function that queues what was captured."""
        captured = self._captured = []
        yield lambda: self._queue.extend(captured)
        self._captured = None

    def _block_at(self, address):
        inside = (block for block in self._blocks if 0 <= address - block[0] <= block[1])
        return next(inside, (address, 0, None))

    def _run(self, launch):
        function, (*words, last) = launch.function, launch.words
        gpu = self._gpus[function.context]
        if function.symbol == "store_words":
            start, size, owner = self._block_at(words[0])
            assert owner == gpu
            assert words[0] + len(last) <= start + size
            ctypes.memmove(words[0], last, len(last))
            return
        parameters = []
        for word in words:
            start, size, owner = self._block_at(word)
            reach = (word - self._base, start + size - word) if owner == gpu else (0, 0)
            parameters.append(f"{word},{reach[0]},{reach[1]}")
        command = [BUILT / "emulate", *self._request_of(function.ptx), function.symbol]
        output = subprocess.check_output([*command, str(launch.blocks), self._file, *parameters])
        word = self._status_words[last]
        word.value = int(output) or word.value

    def _request_of(self, ptx):
        """The emulator runs no PTX, so it lowers the recorded request that gave this."""
        target = re.search(r"\.target (\w+)", ptx)[1]
        for file, parts in self._recorded(target):
            if _ptx_of(parts) == ptx.removesuffix(STORE_WORDS):
                return file, target
        raise AssertionError("no request gave this module")

    def _recorded(self, target):
        files = list(self._requests.glob("*.okg"))
        kernels = opkiln.Client().fetch(files, target=target, offline=True)
        for file, kernel in zip(files, kernels, strict=True):
            if isinstance(kernel, opkiln.CompiledKernel):
                yield file, sections(kernel.artifact)

    def _source_of_cubin(self, image):
        for _, parts in itertools.chain(*map(self._recorded, ("sm_80", "sm_90"))):
            cubin = parts.get("cubn", b"")[4:]
            # The header holds the length, so it is safe to read on if that is equal.
            if cubin and all(ctypes.string_at(image, n) == cubin[:n] for n in (64, len(cubin))):
                return _ptx_of(parts) + (STORE_WORDS if b"store_words" in cubin else "")
        raise AssertionError("no request gave this cubin")

    def _handle(self, name, *arguments):
        try:
            assert name.decode() in _CALLS, f"{name} may wait for the device"
            call = _CALLS[name.decode()]
            return call(self, *arguments[: call.__code__.co_argcount - 1]) or 0
        except Exception:
            self.broken_rules.append(traceback.format_exc())
            print(self.broken_rules[-1], file=sys.stderr)
            return UNKNOWN

    def _require_no_capture(self):
        assert self._captured is None or self.thread.capture_mode == RELAXED

    def _init(self):
        return 0

    def _get_version(self, version):
        put(version, c_int, self.version)

    def _get_error_string(self, result, text):
        put(text, c_uint64, 0)

    def _get_attribute(self, value, attribute, gpu):
        if as_int(gpu) not in range(len(CAPABILITIES)):
            return INVALID_DEVICE
        return put(value, c_int, CAPABILITIES[as_int(gpu)][(75, 76).index(as_int(attribute))])

    def _retain_primary_context(self, context, gpu):
        put(context, c_uint64, as_int(gpu) + 1)

    def _get_context(self, context):
        put(context, c_uint64, self.thread.contexts[-1] if self.thread.contexts else 0)

    def _get_device(self, gpu):
        put(gpu, c_int, self._gpus[self.thread.contexts[-1]])

    def _get_context_id(self, context, identity):
        put(identity, c_uint64, 1000 + context)

    def _push_context(self, context):
        self.thread.contexts.append(context)

    def _pop_context(self, context):
        put(context, c_uint64, self.thread.contexts.pop())

    def _exchange_capture_mode(self, mode):
        given = c_int.from_address(mode)
        given.value, self.thread.capture_mode = self.thread.capture_mode, given.value

    def _load_module(self, module, image):
        self._require_no_capture()
        context, ptx = self.thread.contexts[-1], ctypes.string_at(image).decode(errors="replace")
        if ptx.startswith("\x7fELF"):
            ptx = self._source_of_cubin(image)
        elif not self.has_jit:
            return NO_JIT
        target = re.search(r"\.target sm_(\d)(\d)", ptx)
        if not target or tuple(map(int, target.groups())) > CAPABILITIES[self._gpus[context]]:
            return NO_BINARY
        self.modules.append((context, ptx))
        return put(module, c_uint64, len(self.modules))

    def _get_function(self, function, module, symbol):
        wanted = Function(*self.modules[module - 1], ctypes.string_at(symbol).decode())
        if f".entry {wanted.symbol}(" not in wanted.ptx:
            return NOT_FOUND
        self._functions.append(wanted)
        return put(function, c_uint64, len(self._functions))

    def _get_capture_status(self, _stream, status):
        put(status, c_int, self._captured is not None)

    def _create_event(self, event):
        handle = next(self._event_handles)
        self.events[handle] = True
        put(event, c_uint64, handle)

    def _record_event(self, event):
        assert self._captured is None
        assert event in self.events
        self.events[event] = not self._queue

    def _query_event(self, event):
        self._require_no_capture()
        return 0 if self.events[event] else NOT_READY

    def _destroy_event(self, event):
        del self.events[event]

    def _allocate_on_host(self, memory, size):
        self._require_no_capture()
        assert self.thread.contexts
        assert size == 4
        word = c_int(-1)
        self._status_words[ctypes.addressof(word)] = word
        put(memory, c_uint64, ctypes.addressof(word))

    def _allocate_on_stream(self, memory, size, stream):
        self.allocate(size, self._gpus[self.thread.contexts[-1]])
        self.pool[self._blocks[-1][0]] = stream
        put(memory, c_uint64, self._blocks[-1][0])

    def _free_on_stream(self, memory, stream):
        assert self.pool.pop(memory) == stream

    def _launch(self, config, handle, parameters):
        config, function = LaunchConfig.from_address(config), self._functions[handle - 1]
        assert function.context == self.thread.contexts[-1]
        declared = re.search(rf"\.entry {function.symbol}\(([^)]*)\)", function.ptx)[1]
        addresses = (c_uint64 * declared.count(".param")).from_address(parameters)
        words = [c_uint64.from_address(address).value for address in addresses]
        if function.symbol == "store_words":
            capacity = int(re.search(r"words\[(\d+)\]", declared)[1])
            words[1] = ctypes.string_at(addresses[1], capacity)[: 8 * config.threads[0]]
        self.launches.append(Launch(function, config.stream, config.blocks[0], words))
        (self._queue if self._captured is None else self._captured).append(self.launches[-1])
        if self.runs_at_once:
            self.synchronize()


_CALLS = {
    "cuCtxGetCurrent": Driver._get_context,
    "cuCtxGetDevice": Driver._get_device,
    "cuCtxGetId": Driver._get_context_id,
    "cuCtxPopCurrent_v2": Driver._pop_context,
    "cuCtxPushCurrent_v2": Driver._push_context,
    "cuDeviceGetAttribute": Driver._get_attribute,
    "cuDevicePrimaryCtxRetain": Driver._retain_primary_context,
    "cuDriverGetVersion": Driver._get_version,
    "cuEventCreate": Driver._create_event,
    "cuEventDestroy_v2": Driver._destroy_event,
    "cuEventQuery": Driver._query_event,
    "cuEventRecord": Driver._record_event,
    "cuGetErrorString": Driver._get_error_string,
    "cuInit": Driver._init,
    "cuLaunchKernelEx": Driver._launch,
    "cuMemAllocAsync": Driver._allocate_on_stream,
    "cuMemFreeAsync": Driver._free_on_stream,
    "cuMemHostAlloc": Driver._allocate_on_host,
    "cuModuleGetFunction": Driver._get_function,
    "cuModuleLoadData": Driver._load_module,
    "cuStreamIsCapturing": Driver._get_capture_status,
    "cuThreadExchangeStreamCaptureMode": Driver._exchange_capture_mode,
}
