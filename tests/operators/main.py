"""Checks each operator, through the service, against its formula in NumPy.

usage: main.py OPKILN TARGET

Bazel's --test_filter is a regular expression for the names of the cases to run.
"""

import os
import re
import sys
import tempfile
import traceback
from functools import partial
from importlib import import_module
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from graph import CASES, Graph
from refusals import REFUSALS
from service import CommandError, Service

FLOATS_NEED_F64 = ("mod", "floor_mod", "floor_div")


def agrees(name, service):
    graph = Graph(name)
    CASES[name](graph)
    if not service.has_f64:
        graph.drop("f64")
        if name in FLOATS_NEED_F64:
            is_refused("\n".join(graph.lines), ["has no f64"], service)
            graph.drop("f32", "b?f16")
    graph.verify(service)


def is_refused(text, parts, service):
    try:
        service.run(text, {})
    except CommandError as error:
        assert all(part in str(error) for part in parts), f"{parts} are not all in: {error}"
    else:
        raise AssertionError(f"accepted: {text}")


def every_operator_has_a_case(service):
    names = service.operator_names()
    assert names, "no operators are listed"
    assert not names - CASES.keys(), f"no case for {sorted(names - CASES.keys())}"


def all_tests():
    for file in sorted(Path(__file__).parent.glob("*_cases.py")):
        import_module(file.stem)
    yield "every operator has a case", every_operator_has_a_case
    for name in CASES:
        yield name, partial(agrees, name)
    for name, (text, *parts) in REFUSALS.items():
        yield f"refuses {name}", partial(is_refused, text, parts)


def run_tests(service):
    """Returns a JUnit report."""
    suite = ElementTree.Element("testsuite", name="operators")
    for name, test in all_tests():
        if not re.search(os.environ.get("TESTBRIDGE_TEST_ONLY", ""), name):
            continue
        entry = ElementTree.SubElement(suite, "testcase", name=name)
        try:
            test(service)
        except Exception as error:
            is_verdict = isinstance(error, AssertionError | CommandError)
            message = str(error) if is_verdict else traceback.format_exc()
            ElementTree.SubElement(entry, "failure").text = message
            print(f"FAILED {name}\n{message}\n", flush=True)
    return suite


def main():
    np.seterr(all="ignore")
    with tempfile.TemporaryDirectory() as folder:
        service = Service(sys.argv[1], folder, sys.argv[2])
        try:
            suite = run_tests(service)
        finally:
            service.command("stop")
    if report := os.environ.get("XML_OUTPUT_FILE"):
        ElementTree.ElementTree(suite).write(report)
    failures = len(suite.findall("*/failure"))
    print(f"{len(suite)} cases, {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
