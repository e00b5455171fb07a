"""Measures opkiln and prints Markdown tables. With no command, it runs the first three."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import results
from cluster import measure_cluster
from dynamic import measure_dynamic
from eager import measure_beside_eager, measure_generation, measure_movement
from mindspore_training import measure_mindspore
from operators import measure_operators
from peers.cases import CASES
from peers.compare import ISAS, compare
from private_server import PROGRAMS, private_server
from products.compare import PEERS, compare_suite
from scaling import measure_scaling
from scaling_graphs import FAMILIES
from service import measure_service
from training import measure_training


def measure_peers(args):
    cases = [case for case in CASES if not args.case or case.name in args.case]
    return compare(args.target or ISAS, cases)


def measure_launch(_args):
    with private_server() as server:
        return json.loads(subprocess.check_output(PROGRAMS / "launch", env=server.environment))


PARTS = {
    "peers": measure_peers,
    "products": lambda args: compare_suite(
        "products", args.target or ISAS, args.only, args.peer or PEERS
    ),
    "layers": lambda args: compare_suite("layers", args.target or ISAS, args.only, ["ATen"]),
    "launch": measure_launch,
    "scaling": lambda args: measure_scaling(args.family or FAMILIES),
    "cluster": lambda _args: measure_cluster(),
    "service": lambda args: measure_service(args.soak_minutes),
    "training": lambda args: measure_training(args.target or ISAS, args.only),
    "mindspore": lambda _args: measure_mindspore(),
    "movement": lambda args: measure_beside_eager(measure_movement, args.target or ISAS, args.only),
    "generation": lambda args: measure_beside_eager(
        measure_generation, args.target or ISAS, args.only
    ),
    "operators": lambda args: measure_beside_eager(
        measure_operators, args.target or ISAS, args.only
    ),
    "dynamic": lambda args: measure_beside_eager(measure_dynamic, args.target or ISAS, args.only),
}


def measure(args):
    found = {}
    for part in [args.command] if args.command else ["peers", "launch", "scaling"]:
        found[part] = PARTS[part](args)
        results.print_results({part: found[part]})
        if args.json:
            args.json.write_text(json.dumps(found, indent=1) + "\n")


def draw_chart(args):
    python = Path(os.environ["OPKILN_PEERS_PREFIX"]) / "bin/python"
    subprocess.check_call([python, Path(__file__).with_name("chart.py"), args.results, args.svg])


def parse_arguments():
    saving = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    saving.add_argument("--json", type=Path, metavar="FILE", help="also save the results")
    parser = argparse.ArgumentParser("./dev bench", description=__doc__, parents=[saving])
    commands = parser.add_subparsers(dest="command")

    peers = commands.add_parser("peers", parents=[saving], help="the examples, beside the peers")
    peers.add_argument("--target", action="append", choices=ISAS)
    peers.add_argument("--case", action="append", choices=[case.name for case in CASES])

    products = commands.add_parser("products", parents=[saving], help="beside the BLAS libraries")
    products.add_argument("--target", action="append", choices=ISAS)
    products.add_argument("--peer", action="append", choices=PEERS)
    products.add_argument("--only", action="append", default=[], help="a group, or part of a name")

    layers = commands.add_parser("layers", parents=[saving], help="attention and convolutions")
    layers.add_argument("--target", action="append", choices=ISAS)
    layers.add_argument("--only", action="append", default=[], help="a group, or part of a name")

    commands.add_parser("launch", parents=[saving], help="the cost of launching a tiny kernel")

    scaling = commands.add_parser("scaling", parents=[saving], help="compiles of growing graphs")
    scaling.add_argument("--family", action="append", choices=FAMILIES)

    for name, text in {
        "training": "models under torch.compile",
        "movement": "resampling, pooling, concatenation and writes, beside eager mode",
        "generation": "a GPT-2's tokens, beside eager mode",
        "operators": "opkiln.torch.operator, beside eager mode and Inductor",
        "dynamic": "dynamic kernels beside static ones",
    }.items():
        part = commands.add_parser(name, parents=[saving], help=text)
        part.add_argument("--target", action="append", choices=ISAS)
        part.add_argument("--only", action="append", default=[], help="part of a name")

    service = commands.add_parser("service", parents=[saving], help="hits, and a soak")
    service.add_argument("--soak-minutes", type=int, default=10)

    commands.add_parser("cluster", parents=[saving], help="the cost and the gain of the queue")

    commands.add_parser("mindspore", parents=[saving], help="MindSpore's training, beside AKG")

    table = commands.add_parser("table", help="print saved results")
    table.add_argument("results", type=Path)
    table.set_defaults(action=lambda args: results.print_results(results.load(args.results)))

    chart = commands.add_parser("chart", help="draw saved results of `peers`")
    chart.add_argument("results", type=Path)
    chart.add_argument("svg", type=Path)
    chart.set_defaults(action=draw_chart)

    defaults = argparse.Namespace(action=measure, json=None, target=None, case=None, family=None)
    return parser.parse_args(namespace=defaults)


def main():
    args = parse_arguments()
    try:
        args.action(args)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
