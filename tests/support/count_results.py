"""Counts the cases in Meson's testlog.json. Meson's own total counts whole programs."""

import json
import re
import sys
from collections import Counter


def count_cases(program):
    output = program.get("stdout", "")
    counts = Counter()
    for verdict, remark in re.findall(r"^(ok|not ok) \d+(.*)", output, re.MULTILINE):
        skipped = "# skip" in remark.lower()
        counts["skipped" if skipped else "passed" if verdict == "ok" else "failed"] += 1
    for ran, *faults in re.findall(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", output):
        failed = sum(map(int, faults))
        counts.update(passed=int(ran) - failed, failed=failed)

    # A program may print no cases, or crash after its last good one.
    verdict = {"OK": "passed", "SKIP": "skipped"}.get(program["result"], "failed")
    counts[verdict] = max(counts[verdict], 1)
    return counts


with open(sys.argv[1], encoding="utf-8") as log:
    total = sum((count_cases(json.loads(line)) for line in log), Counter())
print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
