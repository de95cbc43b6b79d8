"""Prints the last model in a file that identlog wrote beside the true one.

    compare.py TRUE-COEFFICIENTS REPORTS.jsonl

The true coefficients are JSON, in the shape of a report's.
"""

import json
import math
import sys
from pathlib import Path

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


def main(truth: str, reports: Path) -> None:
    true = json.loads(truth)
    report = json.loads(reports.read_text(encoding="utf-8").splitlines()[-1])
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
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
