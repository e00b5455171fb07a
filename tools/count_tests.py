"""Ends a run of the tests with the line "N passed, N failed".

usage: count_tests.py FOLDER EXIT_CODE

FOLDER holds Bazel's build events (*.json) and pytest's report (*.xml). It counts test cases. A
target that did not build, or a program that failed without blaming a case, counts as one failure.
"""

import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def case_outcomes(report: Path) -> Iterator[str]:
    try:
        cases = ElementTree.parse(report).iter("testcase")
    except (OSError, ElementTree.ParseError):
        yield "failed"
        return
    for case in cases:
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            yield "failed"
        elif "skipped" in tags or case.get("status") == "notrun":
            yield "skipped"
        else:
            yield "passed"


def count_program(result: dict[str, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            counts.update(case_outcomes(Path(unquote(urlparse(output["uri"]).path))))
    if result.get("status") != "PASSED" and not counts["failed"]:
        counts["failed"] = 1
    return counts


def count_events(events: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for event in map(json.loads, events.read_text().splitlines()):
        if "testResult" in event:
            counts += count_program(event["testResult"])
        elif "targetCompleted" in event["id"] and not event.get("completed", {}).get("success"):
            counts["failed"] += 1
    return counts


def main() -> int:
    folder, exit_code = Path(sys.argv[1]), int(sys.argv[2])
    counts: Counter[str] = sum(map(count_events, folder.glob("*.json")), Counter())
    for report in folder.glob("*.xml"):
        counts.update(case_outcomes(report))
    if exit_code and not counts["failed"]:
        counts["failed"] = 1
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
