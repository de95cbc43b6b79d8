#!/usr/bin/python3
"""Prints the last model of a pipeline beside the true one.

    gst-launch-1.0 -m identtestsrc ! rlsident ! fakesink | compare.py
    compare.py TRUE-COEFFICIENTS REPORTS.jsonl

The true coefficients are JSON, in the shape of a report's.
"""

import json
import math
import re
import sys
from pathlib import Path
from typing import Any

Matrix = list[list[float]]


def distance(one: Matrix, other: Matrix) -> float:
    return math.dist(sum(one, []), sum(other, []))


def print_model(true: Matrix, found: Matrix, std_errors: Matrix) -> None:
    print(f"  {'lag' if len(true) == 1 else 'row, column':>11}      true      found   std. error")
    for row, values in enumerate(true):
        for column, value in enumerate(values):
            term = f"{column}" if len(true) == 1 else f"{row}, {column}"
            print(f"  {term:>11}  {value:8.4f}  {found[row][column]:9.4f}"
                  f"  {std_errors[row][column]:11.5f}")
    print(f"Relative error: {distance(true, found) / math.hypot(*sum(true, [])):.2%}")


def numbers_in(message: str) -> dict[str, Any]:
    """The numeric fields of a message that gst-launch printed."""
    fields = re.findall(r" ([a-z-]+)=((?:\(\w+\)|[-+.,<> \de])+)[,;]", message)
    plain = str.maketrans("<>", "[]")
    return {name: json.loads(re.sub(r"\(\w+\)", "", value).translate(plain))
            for name, value in fields}


def read_messages() -> tuple[Any, dict[str, Any]]:
    models = [line for line in sys.stdin if " coefficients=" in line]
    found = [line for line in models if "identtestsrc" not in line]
    if not found:
        sys.exit("The pipeline reported no model.")
    return numbers_in(models[0])["coefficients"], numbers_in(found[-1])


def compare(true: Any, report: dict[str, Any]) -> None:
    found, std_errors = report["coefficients"], report["std-errors"]
    if "transition" not in report:
        true, found, std_errors = [true], [found], [std_errors]
    if [len(row) for row in true[0]] != [len(row) for row in found[0]]:
        sys.exit("The model has other terms than the plant, so they cannot be compared.")

    for number, model in enumerate(true):
        nearest = min(range(len(found)), key=lambda mode: distance(model, found[mode]))
        if "transition" in report:
            print(f"True mode {number} is nearest to mode {nearest} of the {len(found)} found")
        print_model(model, found[nearest], std_errors[nearest])
    print(f"Learnt from {report['updates'] / report['offset']:.1%} of {report['offset']} frames")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        compare(*read_messages())
    elif len(sys.argv) == 3:
        last = Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()[-1]
        compare(json.loads(sys.argv[1]), json.loads(last))
    else:
        sys.exit(__doc__)
