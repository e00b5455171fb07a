"""Times `torch.compile` beside eager mode: on work that only moves data, and on generating text.

Both run in one process and take turns, so that a slow spell of the machine falls on both alike.
"""

import itertools
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from peers.compare import supported
from private_server import private_server
from products.compare import environment_for
from training import take_turn

ROUNDS = 3
PROMPT_TOKENS, NEW_TOKENS = 64, 32


def medians_ms(steps, seconds=0.1):
    times = {name: [] for name in steps}
    for step in steps.values():
        step()
    for _ in range(ROUNDS):
        for name, step in steps.items():
            times[name] += take_turn(step, seconds)
    return {name: 1e3 * statistics.median(found) for name, found in times.items()}


def step_of(function, inputs):
    import torch

    leaves = [x for x in inputs if x.requires_grad]
    result = function(*inputs)
    if not leaves:
        return lambda: function(*inputs)
    seeds = list(map(torch.randn_like, result if isinstance(result, tuple) else [result]))
    return lambda: torch.autograd.grad(function(*inputs), leaves, seeds)


def measure_movement(words):
    import torch
    from eager_cases import CASES

    found = []
    for case in CASES:
        if words and not any(word in f"{case.group}: {case.name}" for word in words):
            continue
        print(case.name, file=sys.stderr)
        inputs = case.inputs()
        torch.compiler.reset()
        steps = {"eager": step_of(case.function, inputs)}
        for name in ("static", "dynamic"):
            compiled = torch.compile(
                case.function, backend="opkiln", dynamic=name == "dynamic", isolate_recompiles=True
            )
            steps[name] = step_of(compiled, inputs)
        found.append({"group": case.group, "name": case.name, "ms": medians_ms(steps)})
    return found


def generate(model, forward, prompt, cache):
    """The tokens, and the seconds from each call of the model to the next."""
    times = []
    model.forward = forward
    with model.register_forward_pre_hook(lambda *_: times.append(time.perf_counter())):
        tokens = model.generate(
            prompt,
            do_sample=False,
            max_new_tokens=NEW_TOKENS,
            cache_implementation=cache,
            disable_compile=True,
        )
    return tokens, [end - start for start, end in itertools.pairwise(times[1:])]


def measure_generation(words):
    import torch
    import transformers as hf

    torch.manual_seed(0)
    model = hf.GPT2LMHeadModel(hf.GPT2Config(eos_token_id=None)).eval()
    eager, found = model.forward, []
    for cache, title in [("dynamic", "growing"), ("static", "static")]:
        for batch in (1, 4):
            name = f"{title} cache, batch of {batch}"
            if words and not any(word in name for word in words):
                continue
            print(name, file=sys.stderr)
            torch.compiler.reset()
            forwards = {"eager": eager, "opkiln": torch.compile(eager, backend="opkiln")}
            prompt = torch.randint(model.config.vocab_size, (batch, PROMPT_TOKENS))
            first, second = (generate(model, f, prompt, cache)[0] for f in forwards.values())
            times = {who: [] for who in forwards}
            for _ in range(ROUNDS):
                for who, forward in forwards.items():
                    times[who] += generate(model, forward, prompt, cache)[1]
            ms = {who: 1e3 * statistics.median(seconds) for who, seconds in times.items()}
            found.append({"name": name, "ms": ms, "has_same_tokens": torch.equal(first, second)})
    return found


def in_own_process(measure, target, words):
    """PyTorch and the C library read their settings when a process starts."""
    with tempfile.TemporaryDirectory() as folder, private_server() as server:
        environment = environment_for(target, Path(folder), server.environment["OPKILN_HOME"])
        environment["OPKILN_STRICT"] = "1"
        with mock.patch.dict(os.environ, environment, clear=True):
            pool = multiprocessing.get_context("spawn").Pool(1)
        with pool:
            return pool.apply(measure, [words])


def measure_beside_eager(measure, targets, words):
    return {target: in_own_process(measure, target, words) for target in supported(targets)}
