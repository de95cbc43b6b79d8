"""The command's CPU time and peak memory, beside the bare pipeline's for the same job."""

import os
import subprocess
import tempfile

import numpy as np
from scipy import signal
from scipy.io import wavfile

RATE = 16000
JOBS = {
    "cancel, 20 minutes": (
        "cancel heard.wav played.wav --save clean.wav",
        "rlsecho name=aec ! wavenc ! filesink location=clean.wav filesrc location=heard.wav"
        " ! wavparse ! aec.sink filesrc location=played.wav ! wavparse ! aec.reference"),
    "cancel, 1 minute": ("cancel short.wav played.wav --save clean.wav", None),
    "response, 20 minutes": (
        "response both.wav --taps 64",
        "filesrc location=both.wav ! wavparse ! rlsident taps=64 lambda=1 ! fakesink"),
    "response, 8 inputs": ("response eight.wav one.wav", None),
    "fit, 3 million rows": (
        "fit long.csv --input u --output y",
        "filesrc location=long.csv ! csvparse columns=u,y"
        " ! rlsident taps=1 delay=1 feedback=1 intercept=true lambda=1 ! fakesink"),
    "fit, 3000 rows": ("fit short.csv --input u --output y", None),
    "fit, 10 inputs": (f"fit wide.csv --input {','.join('abcdefghij')} --output y", None),
    "regimes, 24 modes": ("regimes many.csv --input u --output y --modes 24", None),
    "regimes, a million rows": (
        "regimes valve.csv --input u --output y --save labels.csv",
        "filesrc location=valve.csv ! csvparse ! jmlsident taps=1 intercept=true output=mode"
        " ! csvenc ! filesink location=labels.csv"),
}


def write_inputs():
    random = np.random.default_rng(0)
    played = 3000 * random.standard_normal(1200 * RATE)
    heard = signal.lfilter([0] * 20 + [0.5, -0.2], 1, played) + random.normal(0, 10, len(played))
    for name, samples in (("played", played), ("heard", heard), ("short", heard[:60 * RATE]),
                          ("both", np.column_stack([played, heard]))):
        wavfile.write(f"{name}.wav", RATE, samples.astype(np.int16))
    u = np.repeat(random.standard_normal(150000), 20)
    y = signal.lfilter([0, 0.1], [1, -0.95], u) + random.normal(0, 0.002, len(u))
    rows = np.column_stack([np.arange(len(u)), u, y])
    for name, count in (("long", len(u)), ("short", 3000)):
        np.savetxt(f"{name}.csv", rows[:count], "%d,%.4f,%.4f", header="time (s),u,y", comments="")
    u = random.uniform(0, 100, 1000000)
    y = np.where(np.arange(len(u)) // 3000 % 2, 0.4, 0.8) * u + random.normal(5, 1, len(u))
    np.savetxt("valve.csv", np.column_stack([u, y]), "%.3f,%.3f", header="u,y", comments="")


def write_wide_inputs():
    random = np.random.default_rng(1)
    played = 0.1 * random.standard_normal((20 * RATE, 8))
    rooms = 0.01 * random.standard_normal((3000, 8)) * np.logspace(0, -3, 3000)[:, None]
    heard = signal.oaconvolve(played, rooms, axes=0)[:len(played)].sum(axis=1)
    for name, samples in (("eight", played), ("one", random.normal(heard, 3e-4))):
        wavfile.write(f"{name}.wav", RATE, samples.astype(np.float32))
    u = np.repeat(random.standard_normal((250, 10)), 20, axis=0)
    y = sum(signal.lfilter([0] * k + [0.1], [1, -0.9], u[:, k]) for k in range(10))
    np.savetxt("wide.csv", np.column_stack([u, random.normal(y, 0.1)]), "%.4f", ",",
               header=",".join("abcdefghijy"), comments="")
    modes, u = np.repeat(random.integers(24, size=200), 50), random.standard_normal(10000)
    y = random.normal(modes // 4 * u + modes % 4, 0.2)
    np.savetxt("many.csv", np.column_stack([u, y]), "%.3f,%.3f", header="u,y", comments="")


def measure(line):
    """The least CPU seconds of three runs, and MiB."""
    runs = []
    for _ in range(3):
        subprocess.run(["time", "-f%U %S %M", "-ousage", *line.split()], check=True,
                       stdout=subprocess.DEVNULL)
        user, system, kib = np.loadtxt("usage")
        runs.append((user + system, kib / 1024))
    return "{:6.2f} s {:4.0f} MiB".format(*min(runs))


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    write_inputs()
    write_wide_inputs()
    for job, (words, pipeline) in JOBS.items():
        bare = f", pipeline {measure(f'gst-launch-1.0 -q {pipeline}')}" if pipeline else ""
        own = measure(f"{os.environ['SYSIDENT_BUILD']}/tools/sysident {words}")
        print(f"{job:23} {own}{bare}")
