"""Times training steps of Hugging Face models under each back end of torch.compile.

Each back end has a process of its own, and starts with empty caches. For the later steps they take
turns, so that a slow spell of the machine falls on all alike.
"""

import contextlib
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from private_server import private_server

MODELS = ("gpt2", "gpt2 without dropout", "llama", "bert", "resnet")
BACKENDS = ("eager", "aot_eager", "opkiln", "inductor", "inductor with huge pages")
ROUNDS = 15
STEPS_PER_TURN = 3
SECONDS_BETWEEN_TURNS = 0.25  # OpenMP's threads spin for a while after their work.


def build_step(title, backend):
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/python"))
    import models
    import torch

    name = title.split()[0]
    dropout = 0 if title.endswith("without dropout") else 0.1
    if name == "resnet":
        size = models.Size(layers=4, width=256, vocabulary=0, batch=16, length=128, dropout=0)
    else:
        size = models.Size(4, 256, vocabulary=8000, batch=8, length=128, dropout=dropout)
    torch.manual_seed(0)
    model = models.MODELS[name](size).train()
    batch = models.batch_for(name, size, seed=0)
    compiled = model if backend == "eager" else torch.compile(model, backend=backend)

    def step():
        model.zero_grad()
        compiled(**batch).loss.backward()

    return step


def serve_steps(connection, title, backend, environment):
    """For each count that arrives, answers with the seconds of so many steps."""
    os.environ.clear()
    os.environ.update(environment)
    step = build_step(title, backend)
    while count := connection.recv():
        seconds = []
        for _ in range(count):
            start = time.perf_counter()
            step()
            seconds.append(time.perf_counter() - start)
        connection.send(seconds)


@contextlib.contextmanager
def stepper(title, backend, cache):
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    with private_server() as server:
        # Inductor keeps its precompiled headers under TMPDIR, outside its own cache.
        settings = {"TORCHINDUCTOR_CACHE_DIR": cache, "TMPDIR": cache, "OPKILN_STRICT": "1"}
        if backend.endswith("huge pages"):
            settings["THP_MEM_ALLOC_ENABLE"] = "1"
        arguments = (theirs, title, backend.split()[0], server.environment | settings)
        process = spawn.Process(target=serve_steps, args=arguments)
        process.start()
        theirs.close()

        def run(count):
            time.sleep(SECONDS_BETWEEN_TURNS)
            ours.send(count)
            return ours.recv()

        try:
            yield run
        finally:
            with contextlib.suppress(BrokenPipeError):
                ours.send(0)
            process.join()


def measure_model(title):
    with contextlib.ExitStack() as stack:
        steppers, first = {}, {}
        # Inductor's second process finds the first one's kernels, so its first step is not shown.
        cache = stack.enter_context(tempfile.TemporaryDirectory())
        for backend in BACKENDS:
            steppers[backend] = stack.enter_context(stepper(title, backend, cache))
            first[backend] = steppers[backend](STEPS_PER_TURN)[0]
        later = {backend: [] for backend in BACKENDS}
        for _ in range(ROUNDS):
            for backend, run in steppers.items():
                later[backend] += run(STEPS_PER_TURN)
    return {
        backend: {"first_s": first[backend], "later_ms": 1e3 * statistics.median(later[backend])}
        for backend in BACKENDS
    }


def measure_training(titles):
    return {title: measure_model(title) for title in titles}
