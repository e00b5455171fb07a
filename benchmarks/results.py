"""Reads the JSON that `./dev bench --json` writes, and prints it as Markdown."""

import json
import statistics
from pathlib import Path

PEERS = {"inductor": "Inductor", "xla": "XLA"}
MEASURES = {"run_ms": "Run", "compile_ms": "Compile"}


def load(file):
    """A file may also be one bare comparison: "files", and a list of times for each compiler."""
    results = json.loads(Path(file).read_text())
    return {"peers": {"host": results}} if "files" in results else results


def case_names(comparison):
    return [Path(file).stem for file in comparison["files"]]


def gains(comparison, measure):
    """By case, the faster peer's time over opkiln's."""
    return [
        min(comparison[peer][i][measure] for peer in PEERS) / row[measure]
        for i, row in enumerate(comparison["opkiln"])
    ]


def print_table(title, header, rows):
    print(f"### {title}\n")
    for row in (header, ["---"] + ["---:"] * (len(header) - 1), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def figure(value):
    """Three digits, without an exponent."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def print_comparison(target, comparison):
    header = ["Case"]
    rows = [[name] for name in (*case_names(comparison), "**Geometric mean**", "**Worst case**")]
    for measure, title in MEASURES.items():
        header += [f"{title}, ms", *PEERS.values(), "Gain"]
        ratios = gains(comparison, measure)
        for i, ratio in enumerate(ratios):
            rows[i] += [figure(comparison[who][i][measure]) for who in ("opkiln", *PEERS)]
            rows[i].append(f"{ratio:.2f}x")
        rows[-2] += ["", "", "", f"**{statistics.geometric_mean(ratios):.2f}x**"]
        rows[-1] += ["", "", "", f"**{min(ratios):.2f}x**"]
    print_table(f"Against Inductor and XLA on {target}", header, rows)


PRODUCT_GROUPS = {
    "f32": "f32, with both gradients",
    "gelu": "Linear, bias and GELU",
    "rows": "Few rows against 50 MB",
    "half": "Half types, with both gradients",
}


def print_products(title, cases, unbound):
    """Each peer's column has its time over opkiln's. Those in `unbound` are never the best."""

    def gain(case, peer, measure="run_ms"):
        times = case["times"]
        peers = times.keys() - {"opkiln", *unbound} if peer == "Best" else [peer]
        theirs = [times[who][measure] for who in peers if who in times]
        return min(theirs) / times["opkiln"][measure] if theirs else None

    def share(case):
        return case["peak_ms"] / case["times"]["opkiln"]["run_ms"]

    peers = list(dict.fromkeys(who for case in cases for who in case["times"] if who != "opkiln"))
    columns = {peer: [gain(case, peer) for case in cases] for peer in (*peers, "Best")}
    if "XLA" in peers:
        columns["XLA's compile"] = [gain(case, "XLA", "compile_ms") for case in cases]
    columns = {name: ratios for name, ratios in columns.items() if any(ratios)}
    rows = [
        [case["name"], figure(case["times"]["opkiln"]["run_ms"]), f"{share(case):.0%}"]
        + [f"{ratios[i]:.2f}x" if ratios[i] else "" for ratios in columns.values()]
        for i, case in enumerate(cases)
    ]
    for name, join in (("Geometric mean", statistics.geometric_mean), ("Worst case", min)):
        joined = [f"**{join(filter(None, ratios)):.2f}x**" for ratios in columns.values()]
        rows.append([f"**{name}**", "", f"**{join(map(share, cases)):.0%}**", *joined])
    print_table(title, ["Case", "ms", "Of the peak", *columns], rows)


def print_launches(times):
    plain = times["function pointer"]
    rows = [[name, figure(time), f"{time / plain:.1f}x"] for name, time in times.items()]
    print_table("Adding two f32[4, 16]", ["Call", "ns", "Over the function pointer"], rows)


def print_scaling(unit, families):
    def cell(point):
        return (
            f"{figure(point['compile_ms'])} / {point['server_mb']:.0f} / {point['worker_mb']:.0f}"
        )

    sizes = next(iter(families.values()))
    header = ["Graph", *(f"{size} {unit}" for size in sizes)]
    rows = [[family, *map(cell, points.values())] for family, points in families.items()]
    print_table(f"Compile ms / server MB / worker MB, against {unit}", header, rows)


def print_training(models):
    tables = {
        "first_s": ("First step, s", ["aot_eager", "inductor"]),
        "later_ms": ("Later steps, ms", ["eager", "inductor", "inductor with huge pages"]),
    }
    for measure, (title, peers) in tables.items():
        rows = []
        for name, found in models.items():
            ours = found["opkiln"][measure]
            theirs = [found[peer][measure] for peer in peers]
            rows.append([name, figure(ours), *(f"{figure(t)} ({t / ours:.2f}x)" for t in theirs)])
        print_table(title, ["Model", "opkiln", *peers], rows)


def print_service(found):
    def cells(times, point):
        hit, echo = times["hit"][point], times["echo"][point]
        return [figure(hit), figure(echo), f"{hit / echo:.2f}x"]

    rows = [
        [name, *cells(times, "p50"), *cells(times, "p99")] for name, times in found["hits"].items()
    ]
    header = ["Server", "Median hit, µs", "Echo", "Ratio", "p99 hit, µs", "Echo", "Ratio"]
    print_table("A hit beside a bare gRPC echo", header, rows)
    if soak := found["soak"]:
        rows = [
            [name, f"{soak[name]:,}"] for name in ("requests", "failures", "compiles", "evictions")
        ]
        rows += [[f"{point}, µs", figure(time)] for point, time in soak["time"].items()]
        rows.append(["server MB, each minute", ", ".join(map(figure, soak["memory_mb"]))])
        print_table("1,000 clients", ["What", "Value"], rows)


def print_cluster(found):
    local, queued, echo = (found["misses"][way]["p50"] for way in ("local", "queued", "echo"))
    one, two = found["rates"]
    rows = [
        ["A miss without its compile, local worker, µs", figure(local)],
        ["The same through the queue, µs", figure(queued)],
        ["A bare gRPC echo, µs", figure(echo)],
        ["The queue adds, in echoes", f"{(queued - local) / echo:.2f}"],
        ["Compiles a second, one worker", figure(one)],
        ["Two workers", f"{figure(two)} ({two / one:.2f}x)"],
    ]
    rows += [
        [f"CPU of a miss in the {who}, µs", figure(us)] for who, us in found["miss_cpu_us"].items()
    ]
    rows += [
        [f"CPU of a hit of {hit['bytes']:,.0f} bytes, µs", figure(hit["us"])]
        for hit in found["hits"]
    ]
    print_table("The queue", ["What", "Median"], rows)


def print_results(results):
    for target, comparison in results.get("peers", {}).items():
        print_comparison(target, comparison)
    for target, found in results.get("products", {}).items():
        for group, title in PRODUCT_GROUPS.items():
            if cases := [case for case in found if case["group"] == group]:
                # No setting holds XLA's products to AVX2.
                unbound = ["XLA"] if target == "x86-64-v3" else []
                print_products(f"{title}, on {target}", cases, unbound)
    if "launch" in results:
        print_launches(results["launch"])
    for unit, families in results.get("scaling", {}).items():
        print_scaling(unit, families)
    if "training" in results:
        print_training(results["training"])
    if "service" in results:
        print_service(results["service"])
    if "cluster" in results:
        print_cluster(results["cluster"])
