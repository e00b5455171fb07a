"""Times a transformer's training step: forward, backward and AdamW, under bf16 autocast.

Each way to run it has a process of its own, so that one that fails leaves the others.
"""

import argparse
import multiprocessing
import statistics
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

import torch
from plain_models import Transformer
from timing import DEVICE, captured, milliseconds

import opkiln.torch

# Layers, width, heads, vocabulary and length; then the batch and the number of timed steps.
GPT2_SMALL = (12, 768, 12, 50304, 512), 8, 30
REHEARSAL = (1, 32, 2, 100, 16), 2, 3
# Inductor's own use of CUDA graphs cannot be captured again.
WAYS = {
    "eager": None,
    "opkiln": {"backend": "opkiln"},
    "inductor": {},
    "inductor reduce-overhead": {"mode": "reduce-overhead"},
}


def measure(way):
    sizes, batch, steps = GPT2_SMALL if DEVICE == "cuda" else REHEARSAL
    torch.manual_seed(0)
    model = Transformer(*sizes).to(DEVICE)
    tokens, labels = torch.randint(sizes[3], (2, batch, sizes[4]), device=DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True, capturable=DEVICE == "cuda")
    compiled = model if WAYS[way] is None else torch.compile(model, **WAYS[way])

    def step():
        optimiser.zero_grad()
        # Autocast's cache of weights must not outlive a capture.
        with torch.autocast(DEVICE, torch.bfloat16, cache_enabled=False):
            loss = compiled(tokens, labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    def median_ms(call):
        return statistics.median(milliseconds(call)[0] for _ in range(steps))

    first_ms, loss = milliseconds(step)
    print(f"{way}: first step {first_ms / 1e3:.1f} s, with a loss of {loss.item():.4f}")
    times = {"plain": median_ms(step)}
    print(f"{way}: later steps {times['plain']:.2f} ms", flush=True)
    if way == "opkiln":
        print(opkiln.torch.report(), flush=True)
    if way != "inductor reduce-overhead":
        times["graph"] = median_ms(captured(step))
        print(f"{way}: in a CUDA graph {times['graph']:.2f} ms", flush=True)
    return times


def summarise(results):
    """Inductor at its best: with CUDA graphs, that may be its own mode for them."""
    ours = results.get("opkiln", {})
    own_graphs = results.get("inductor reduce-overhead", {}).get("plain", float("inf"))
    for peer in ("eager", "inductor"):
        for kind, theirs in results.get(peer, {}).items():
            best = min(theirs, own_graphs) if (peer, kind) == ("inductor", "graph") else theirs
            if kind in ours:
                print(f"speed of {peer}, {kind}: {best / ours[kind]:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--way", action="append", choices=WAYS, help="by default, all")
    ways, results = parser.parse_args().way or WAYS, {}
    for way in ways:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                results[way] = pool.submit(measure, way).result()
            except Exception:
                traceback.print_exc()
    summarise(results)
    sys.exit(len(results) < len(ways))


if __name__ == "__main__":
    main()
