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
    columns = {peer: [gain(case, peer) for case in cases] for peer in peers}
    if len(peers) > 1:
        columns["Best"] = [gain(case, "Best") for case in cases]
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


def print_training(title, cases):
    """Each ratio is the other back end's figure over opkiln's."""

    def ratios(case):
        times = case["times"]
        ours, plain = times["opkiln"], times["inductor"]
        best = {
            name: min(found["later_ms"] for who, found in times.items() if who.startswith(name))
            for name in ("opkiln", "inductor")
        }
        steps = (peer["later_ms"] / ours["later_ms"] for peer in (times["eager"], plain))
        others = (plain[measure] / ours[measure] for measure in ("first_s", "peak_mb"))
        return [*steps, best["inductor"] / best["opkiln"], *others]

    header = ["Model", "Step, ms", "First, s", "Peak, MB", "Inductor's share in ATen's products"]
    header += ["Eager", "Inductor", "Both at their best", "Its first step", "Its peak"]
    rows = [
        [case["name"]]
        + [
            figure(case["times"]["opkiln"][measure])
            for measure in ("later_ms", "first_s", "peak_mb")
        ]
        + [f"{case['products_share']:.0%}", *(f"{ratio:.2f}x" for ratio in ratios(case))]
        for case in cases
    ]
    means = map(statistics.geometric_mean, zip(*map(ratios, cases), strict=True))
    rows.append(["**Geometric mean**", "", "", "", "", *(f"**{mean:.2f}x**" for mean in means)])
    print_table(title, header, rows)


def print_starts(title, cases):
    def ratios(case):
        first = {who: found["first_s"] for who, found in case["times"].items()}
        return [
            first["inductor"] / first["opkiln"],
            first["inductor with malloc tuned"] / first["opkiln with malloc tuned"],
            case["prepared_s"] / first["eager"],
        ]

    def seconds(case):
        cold, second = (case["times"][who] for who in ("opkiln", "opkiln with malloc tuned"))
        return [cold["first_s"], second["first_s"], case["prepared_s"]]

    header = ["Model", "Cold, s", "Second, s", "Prepared, s"]
    header += ["Inductor's cold", "Inductor's second", "Prepared over eager's first"]
    rows = [
        [case["name"], *map(figure, seconds(case)), *(f"{ratio:.2f}x" for ratio in ratios(case))]
        for case in cases
    ]
    print_table(title, header, rows + summary_rows(list(map(ratios, cases)), 3)[:1])


def print_mindspore(cases):
    def ratios(case):
        ours = case["opkiln"]
        first = min(case[peer]["first_s"] for peer in ("akg", "akg passive")) / ours["first_s"]
        peers = ("akg", "akg passive", "unfused")
        return [first, *(case[peer]["later_ms"] / ours["later_ms"] for peer in peers)]

    header = ["Model", "First step, s", "Later steps, ms", "Losses differ by"]
    header += ["AKG's first", "AKG's later", "With passive waits", "Unfused later"]
    rows = [
        [
            case["name"],
            *(figure(case["opkiln"][measure]) for measure in ("first_s", "later_ms")),
            f"{case['loss_error']:.0e}",
            *(f"{ratio:.2f}x" for ratio in ratios(case)),
        ]
        for case in cases
    ]
    print_table("MindSpore", header, rows + summary_rows(list(map(ratios, cases)), 3))


def by_group(cases):
    groups = {}
    for case in cases:
        groups.setdefault(case["group"], []).append(case)
    return groups.items()


def summary_rows(ratios, blank_cells, worst=min):
    columns = list(zip(*ratios, strict=True))
    return [
        [f"**{title}**", *[""] * blank_cells, *(f"**{of(column):.2f}x**" for column in columns)]
        for title, of in [("Geometric mean", statistics.geometric_mean), ("Worst", worst)]
    ]


def print_movement(title, cases):
    ratios = [
        [case["ms"]["eager"] / case["ms"][who] for who in ("static", "dynamic")] for case in cases
    ]
    rows = [
        [
            f"{case['group']}: {case['name']}",
            figure(case["ms"]["eager"]),
            *(f"{x:.2f}x" for x in pair),
        ]
        for case, pair in zip(cases, ratios, strict=True)
    ]
    print_table(title, ["Case", "Eager, ms", "Static", "Dynamic"], rows + summary_rows(ratios, 1))


def print_operators(title, cases):
    ratios = [
        [case["ms"][who] / case["ms"]["opkiln"] for who in ("eager", "inductor")] for case in cases
    ]
    rows = [
        [case["name"], figure(case["ms"]["opkiln"]), *(f"{x:.2f}x" for x in pair)]
        for case, pair in zip(cases, ratios, strict=True)
    ]
    header = ["Case", "opkiln, ms", "Over eager", "Over Inductor"]
    print_table(title, header, rows + summary_rows(ratios, 1))


def print_generation(title, cases):
    ratios = [[case["ms"]["eager"] / case["ms"]["opkiln"]] for case in cases]
    rows = [
        [
            case["name"],
            "yes" if case["has_same_tokens"] else "NO",
            *map(figure, case["ms"].values()),
            f"{ratio:.2f}x",
        ]
        for case, (ratio,) in zip(cases, ratios, strict=True)
    ]
    header = ["Case", "Same tokens", "Eager, ms a token", "opkiln", "Speedup"]
    print_table(title, header, rows + summary_rows(ratios, 3))


def print_dynamic(title, cases):
    """Each ratio is the dynamic kernel's time over the static one's."""
    ratios = {
        name: [case["ms"]["dynamic"] / case["ms"]["static"] for case in group]
        for name, group in by_group(cases)
    }
    rows = [[name, *(f"{ratio:.2f}x" for ratio in row)] for name, row in ratios.items()]
    header = ["Row length", *map(str, dict.fromkeys(case["length"] for case in cases))]
    print_table(title, header, rows + summary_rows(ratios.values(), 0, worst=max))
    print(f"In all: {statistics.geometric_mean(sum(ratios.values(), [])):.2f}x\n")  # noqa: RUF017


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
    for target, found in results.get("layers", {}).items():
        for group, cases in by_group(found):
            print_products(f"{group.capitalize()}, with gradients, on {target}", cases, [])
    if "launch" in results:
        print_launches(results["launch"])
    for unit, families in results.get("scaling", {}).items():
        print_scaling(unit, families)
    for target, found in results.get("training", {}).items():
        for group, cases in by_group(found):
            print_training(f"Steps, {group}, on {target}", cases)
        print_starts(f"Time to the end of the first step, on {target}", found)
    if "mindspore" in results:
        print_mindspore(results["mindspore"])
    for part, (title, print_part) in {
        "movement": ("Speedup over eager mode", print_movement),
        "generation": ("Generating text", print_generation),
        "operators": ("Forward and backward", print_operators),
        "dynamic": ("A dynamic kernel's time over a static one's", print_dynamic),
    }.items():
        for target, cases in results.get(part, {}).items():
            print_part(f"{title}, on {target}", cases)
    if "service" in results:
        print_service(results["service"])
    if "cluster" in results:
        print_cluster(results["cluster"])
