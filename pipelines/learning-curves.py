#!/usr/bin/python3
"""Runs the sparse experiment of Yazdanpanah and Diniz through rlsident, draws the learning curves
and prints the steady errors and update rates. It needs numpy and matplotlib."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

Array = NDArray[np.float64]

TAPS = 15
FRAMES = 1500
EARLY_END = 500
STEADY_START = 1000
REPORT_EVERY = 25
SMOOTHED_FRAMES = 10
DRIFT = 0.002
NOISE_DB = -20
SNR_DB = 18.29  # puts this plant's noise at NOISE_DB
RUNS_PER_LAUNCH = 25

COMMON = (f"taps={TAPS} robust=false lambda=0.97 initial-covariance=0.2 "
          f"initial-coefficients=<{','.join(['1.0'] * TAPS)}>")
# Each algorithm's own properties, and its colour.
ALGORITHMS = {
    "RLS": ("", "#777777"),
    "S-RLS": ("epsilon=0.015", "#0072b2"),
    "l0-RLS": ("beta=5", "#e69f00"),
    "DS-S-RLS": ("epsilon=0.015 gamma-bar=0.2236", "#56b4e9"),
    "DS-l0-RLS": ("beta=5 gamma-bar=0.2236", "#cc79a7"),
    "prune": ("prune=true", "#009e73"),
}


@dataclass
class Runs:
    errors: Array  # [run][frame]
    coefficients: Array  # [run][report][tap]
    updates: Array  # [run][report]


def simulate(plant: str, identifier: str, runs: int, report_every: int) -> Runs:
    """Runs one pipeline for each seed."""
    with tempfile.TemporaryDirectory() as folder:
        chains = [
            f"identtestsrc plant=sparse seed={seed} samplesperbuffer={FRAMES} num-buffers=1 {plant}"
            f" ! rlsident {identifier} report-every={report_every} post-messages=false"
            f" ! identlog location={seed}.jsonl ! filesink location={seed}.f64"
            for seed in range(runs)]
        for first in range(0, runs, RUNS_PER_LAUNCH):
            words = " ".join(chains[first:first + RUNS_PER_LAUNCH]).split()
            if subprocess.run(["gst-launch-1.0", "-q", *words], cwd=folder).returncode:
                sys.exit("learning-curves: the pipeline failed")
        errors = [np.fromfile(Path(folder, f"{seed}.f64")) for seed in range(runs)]
        logs = [list(map(json.loads, Path(folder, f"{seed}.jsonl").read_text().splitlines()))
                for seed in range(runs)]
    return Runs(np.array(errors),
                np.array([[report["coefficients"][0] for report in log] for log in logs]),
                np.array([[report["updates"] for report in log] for log in logs]))


def decibels(power: Array) -> Array:
    return np.asarray(10 * np.log10(power))


def misalignment(runs: Runs, truth: Array) -> Array:
    """The mean of |w - truth|^2 at each report."""
    return np.asarray(((runs.coefficients - truth) ** 2).sum(axis=2).mean(axis=0))


def print_table(fixed: dict[str, Runs], drifting: dict[str, Runs], truth: Array) -> None:
    print("           steady error, dB   misalignment   updates, %")
    print("             fixed drifting             dB   first 500  later")
    for name, runs in fixed.items():
        steady = [decibels(np.mean(result.errors[:, STEADY_START:] ** 2))
                  for result in (runs, drifting[name])]
        misaligned = decibels(misalignment(runs, truth)[STEADY_START // REPORT_EVERY:].mean())
        early = runs.updates[:, EARLY_END // REPORT_EVERY - 1].mean()
        later = (runs.updates[:, -1].mean() - early) / (FRAMES - EARLY_END)
        print(f"{name:10} {steady[0]:7.2f} {steady[1]:8.2f} {misaligned:14.1f}"
              f" {100 * early / EARLY_END:11.1f} {100 * later:6.1f}")


def draw_errors(axes: Axes, title: str, results: dict[str, Runs], names: list[str]) -> None:
    frames = np.arange(0, FRAMES, SMOOTHED_FRAMES) + SMOOTHED_FRAMES / 2
    for name in names:
        power = (results[name].errors ** 2).mean(axis=0).reshape(-1, SMOOTHED_FRAMES).mean(axis=1)
        axes.plot(frames, decibels(power), label=name, color=ALGORITHMS[name][1], linewidth=1.2)
    axes.axhline(NOISE_DB, color="black", linestyle=":", linewidth=1, label="noise")
    axes.set(title=title, ylabel="mean squared error, dB", ylim=(NOISE_DB - 1, NOISE_DB + 10))


def draw(fixed: dict[str, Runs], drifting: dict[str, Runs], truth: Array) -> Figure:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    panels = figure.subplots(2, 2).flatten()
    selective = [name for name in ALGORITHMS if name.startswith("DS-")]
    others = [name for name in ALGORITHMS if name not in selective]
    draw_errors(panels[0], "Fixed system", fixed, others)
    draw_errors(panels[1], "Drifting system", drifting, others)
    draw_errors(panels[2], "Fixed system, data-selective", fixed, ["RLS", *selective])
    for name, runs in fixed.items():
        panels[3].plot(np.arange(REPORT_EVERY, FRAMES + 1, REPORT_EVERY),
                       decibels(misalignment(runs, truth)), label=name, color=ALGORITHMS[name][1])
    panels[3].set(title="Fixed system, coefficients", ylabel="misalignment, dB", ylim=(-25, 0))
    for axes in panels:
        axes.set(xlabel="sample", xlim=(0, FRAMES))
        axes.grid(alpha=0.25)
        axes.legend(ncols=2, loc="upper right")
    return figure


def main(picture: str, runs: int) -> None:
    # Without noise, least squares gives the plant itself.
    truth = simulate("snr=300", f"taps={TAPS} robust=false", 1, FRAMES).coefficients[0, 0]
    fixed, drifting = (
        {name: simulate(f"snr={SNR_DB} drift={drift}", f"{COMMON} {properties}", runs, every)
         for name, (properties, _) in ALGORITHMS.items()}
        for drift, every in ((0, REPORT_EVERY), (DRIFT, FRAMES)))
    print_table(fixed, drifting, truth)
    try:
        draw(fixed, drifting, truth).savefig(picture, dpi=100)
    except OSError as error:
        sys.exit(f"learning-curves: cannot write '{picture}': {error.strerror}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path, metavar="PICTURE", help="a .png, .svg or .pdf file")
    parser.add_argument("runs", type=int, nargs="?", default=100, metavar="RUNS",
                        help="that each curve is the mean of (100)")
    given = parser.parse_args()
    if given.picture.suffix not in (".png", ".svg", ".pdf"):
        parser.error(f"the picture's name must end in .png, .svg or .pdf: '{given.picture}'")
    if not given.picture.parent.is_dir():
        parser.error(f"there is no folder for '{given.picture}'")
    if not 1 <= given.runs <= 9999:
        parser.error(f"RUNS must be a number from 1 to 9999, not {given.runs}")
    main(str(given.picture), given.runs)
