"""Times csvparse beside numpy.loadtxt on the same files, and shows csvparse's peak memory.

    read.py [ROWS]

csvparse's time is that of a whole gst-launch-1.0 process; loadtxt's is that of the call alone. Both
are CPU time, the best of three. It fails if csvparse is slower, or if its memory grows.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

BLOCK_ROWS = 100_000
RUNS = 3
MEMORY_SLACK_MB = 2
STYLES = {
    "logger, %.6f": ("%.6f", ",", 1),
    "oscilloscope, %.7e": ("%.7e", ",", 1),
    "full precision, %.17g": ("%.17g", ",", 1),
    "converter counts, %d": ("%d", ",", 1000),
    "aligned, %12.5f": ("%12.5f", None, 1),
}


def write_table(path, rows, number_format, separator, scale):
    values = scale * np.random.default_rng(0).normal(size=(BLOCK_ROWS, 3))
    np.savetxt(path, values, fmt=number_format, delimiter=separator or " ")
    block = path.read_bytes()
    with path.open("wb") as table:
        table.write((separator or " ").join("tuy").encode() + b"\n")
        for _ in range(rows // BLOCK_ROWS):
            table.write(block)


def run_csvparse(path):
    """CPU seconds and peak megabytes. A child of this process would inherit its peak."""
    report = subprocess.run(
        ["time", "-f", "%U %S %M", "gst-launch-1.0", "-q", "filesrc", f"location={path}", "!",
         "csvparse", "!", "fakesink"], check=True, capture_output=True, text=True)
    user, system, kilobytes = map(float, report.stderr.split()[-3:])
    return user + system, kilobytes / 1024


def run_loadtxt(path, separator):
    start = time.thread_time()
    np.loadtxt(path, delimiter=separator, skiprows=1)
    return time.thread_time() - start


def main():
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    print(f"{rows} rows of 3 columns, numpy {np.__version__}")
    print(f"{'':24}{'csvparse s':>11}{'loadtxt s':>11}{'speed-up':>10}{'peak MB':>9}"
          f"{f'at {BLOCK_ROWS} rows':>16}")
    met = True
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for name, style in STYLES.items():
            write_table(path, BLOCK_ROWS, *style)
            small_peak = min(run_csvparse(path)[1] for _ in range(2))
            write_table(path, rows, *style)
            runs = [(*run_csvparse(path), run_loadtxt(path, style[1])) for _ in range(RUNS)]
            ours, peak, theirs = np.min(runs, axis=0)
            print(f"{name:24}{ours:11.2f}{theirs:11.2f}{theirs / ours:10.2f}{peak:9.1f}"
                  f"{small_peak:16.1f}", flush=True)
            met &= ours <= theirs and peak <= small_peak + MEMORY_SLACK_MB
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
