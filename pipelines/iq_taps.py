#!/usr/bin/python3
"""Reads a report on (I, Q) in and (I, Q) out from standard input, and prints complex taps.

Four real responses are exactly two complex ones: y = h * x + g * conj(x). The image g is zero
unless the I and Q branches differ in gain or phase.
"""

import json
import sys


def main() -> None:
    report = json.load(sys.stdin)
    taps = report["taps"]
    to_i, to_q = report["coefficients"]
    print(f"{'lag':>5}  {'channel h':>18}  {'image g':>18}")
    for tap in range(taps):
        from_i = complex(to_i[tap], to_q[tap])
        from_q = complex(to_i[taps + tap], to_q[taps + tap])
        channel, image = (from_i - 1j * from_q) / 2, (from_i + 1j * from_q) / 2
        print(f"{report['delay'] + tap:5}  {channel:18.4f}  {image:18.4f}")


if __name__ == "__main__":
    main()
