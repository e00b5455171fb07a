"""Times steps of Hugging Face models under each back end of torch.compile.

Each back end has a process of its own, and starts with empty caches. For the later steps they take
turns, so that a slow spell of the machine falls on all alike.
"""

import contextlib
import functools
import multiprocessing
import os
import re
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from peers.compare import supported
from private_server import private_server
from products.compare import environment_for
from training_cases import CASES

# A tuned malloc keeps freed memory, on huge pages. Such a process finds the caches that the one
# before it has filled, so its first step is a second start.
BACKENDS = ("eager", "opkiln", "opkiln with malloc tuned", "inductor", "inductor with malloc tuned")
PREPARING = ("preparing", "prepared")
ROUNDS = 5
LEAST_STEPS_PER_TURN = 2
LEAST_SECONDS_PER_TURN = 0.25
PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm")


def build_step(case, backend):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/python"))
    import models
    import torch

    size = models.Size(
        case.layers, case.width, case.vocabulary, case.batch, case.length, case.dropout, case.heads
    )
    torch.manual_seed(0)
    model = models.MODELS[case.model](size).train(case.group != "request")
    batch = models.batch_for(case.model, size, seed=0)
    if case.group == "request":
        model, batch = model.base_model, {"input_ids": batch["input_ids"]}
    elif getattr(model, "loss_type", "") is None and backend in PREPARING:
        model.loss_type = "ForCausalLM"  # The default, but without a warning that breaks the graph.
    # Not before the first step, which so includes the imports and the loading.
    get_compiled = functools.cache(lambda: compile_model(model, batch, case, backend))
    if case.group == "request":
        return torch.no_grad()(lambda: get_compiled()(**batch))

    def step():
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=case.group == "bf16"):
            loss = get_compiled()(**batch).loss
        loss.backward()

    return step


def call_model(model, batch):
    return model(**batch)


def compile_model(model, batch, case, backend):
    import torch

    if backend == "eager":
        return model
    if backend not in PREPARING:
        # Inductor then packs the weights once, and may generate its own products.
        is_tuned = backend == "inductor" and case.group == "request"
        options = {"freezing": True, "max_autotune": True} if is_tuned else None
        return torch.compile(model, backend=backend, options=options)
    path = Path(os.environ["TMPDIR"]) / "prepared"
    if backend == "preparing":
        options = {"guard_filter_fn": torch.compiler.keep_portable_guards_unsafe}
        compiled = torch.compile(call_model, backend="opkiln", fullgraph=True, options=options)
        compiled.aot_compile(((model, batch), {})).save_compiled_function(str(path))
    with path.open("rb") as file:
        loaded = torch.compiler.load_compiled_function(file)
    return lambda **batch: loaded(model, batch)


def seconds_of(step):
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def take_turn(step, least_seconds=LEAST_SECONDS_PER_TURN):
    seconds = []
    while len(seconds) < LEAST_STEPS_PER_TURN or sum(seconds) < least_seconds:
        seconds.append(seconds_of(step))
    return seconds


def peak_mb(step):
    """The most that the process has resident during one step."""
    Path("/proc/self/clear_refs").write_text("5")
    step()
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def share_of_products(step):
    """Of a step's time, what ATen's matrix products take."""
    import torch

    with torch.profiler.profile() as profile:
        seconds = seconds_of(step)
    events = (event for event in profile.key_averages() if event.key in PRODUCTS)
    return sum(event.cpu_time_total for event in events) / 1e6 / seconds


def serve_steps(connection, case, backend, environment):
    """Answers each function that arrives with its result for the step."""
    os.environ.clear()
    os.environ.update(environment)
    step = build_step(case, backend)
    while measure := connection.recv():
        connection.send(measure(step))


@contextlib.contextmanager
def stepper(case, backend, target, folder, home):
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    environment = environment_for(target, folder, home) | {
        "OPKILN_STRICT": "1",
        "TORCHINDUCTOR_FREEZING": str(int(case.group == "request" and "inductor" in backend)),
    }
    if backend == "prepared":
        environment |= {"OPKILN_SERVER": f"unix:{folder}/absent", "OPKILN_LOCAL_CACHE_MIB": "0"}
    # The C library reads this when a process starts.
    tunables = environment.pop("GLIBC_TUNABLES")
    os.environ["GLIBC_TUNABLES"] = tunables if backend.endswith("tuned") else ""
    process = spawn.Process(
        target=serve_steps, args=(theirs, case, backend.split()[0], environment)
    )
    process.start()
    del os.environ["GLIBC_TUNABLES"]
    theirs.close()

    def run(measure):
        # Between its turns it is stopped, since idle threads spin.
        os.kill(process.pid, signal.SIGCONT)
        ours.send(measure)
        result = ours.recv()
        os.kill(process.pid, signal.SIGSTOP)
        return result

    try:
        yield run
    finally:
        os.kill(process.pid, signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            ours.send(None)
        process.join()


def measure_model(case, target):
    print(f"{target}: {case.title}", file=sys.stderr)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home = stack.enter_context(private_server()).environment["OPKILN_HOME"]
        start = functools.partial(stepper, case, target=target, folder=folder, home=home)
        steppers, found = {}, {}
        for backend in BACKENDS:
            run = steppers[backend] = stack.enter_context(start(backend))
            found[backend] = {"first_s": run(seconds_of)}
            run(take_turn)
        later = {backend: [] for backend in BACKENDS}
        for _ in range(ROUNDS):
            for backend, run in steppers.items():
                later[backend] += run(take_turn)
        for backend, run in steppers.items():
            found[backend] |= {
                "later_ms": 1e3 * statistics.median(later[backend]),
                "peak_mb": run(peak_mb),
            }
        share = steppers[BACKENDS[-1]](share_of_products)
        for backend in PREPARING:
            with start(backend) as run:
                prepared = run(seconds_of)
    result = {"group": case.group, "name": case.title, "products_share": share}
    return result | {"times": found, "prepared_s": prepared}


def measure_training(targets, words):
    """Of the cases whose title has one of `words`, or of all if there are none."""
    cases = [case for case in CASES if not words or any(word in case.title for word in words)]
    # Where oneDNN lacks bf16 instructions, ATen's bf16 steps take minutes, and nobody trains so.
    return {
        target: [
            measure_model(case, target)
            for case in cases
            if case.group != "bf16" or target != "x86-64-v3"
        ]
        for target in supported(targets)
    }
