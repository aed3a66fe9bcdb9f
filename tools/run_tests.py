"""Runs Bazel test targets and ends with `N passed, N failed`, counted in test cases.

A binary that crashes, times out or does not build counts as one failure.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from tools.workspace import BAZEL, ROOT


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_cases(result: dict[str, Any]) -> Counter[str]:
    """The outcomes in one run of one binary, given its `testResult` build event."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            counts.update(outcome(case) for case in report.iter("testcase"))
    if result["status"] != "PASSED":
        counts["failed"] = max(counts["failed"], 1)
    return counts


def main(targets: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "events.json"
        log.touch()
        flags = ["--keep_going", "--build_tests_only", f"--build_event_json_file={log}"]
        status = subprocess.call([*BAZEL, "test", *flags, *targets], cwd=ROOT)
        events = [json.loads(line) for line in log.read_bytes().splitlines()]

    counts: Counter[str] = Counter()
    for event in events:
        if "testResult" in event:
            counts += count_cases(event["testResult"])
        elif "completed" in event and not event["completed"].get("success"):
            counts["failed"] += 1
    if status != 0:
        counts["failed"] = max(counts["failed"], 1)

    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
