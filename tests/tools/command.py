"""Runs sysident as a user would, and makes its inputs."""

import json
import subprocess

import harness
import numpy as np
from scipy import signal
from scipy.io import wavfile


def sysident(*words, status=0, **options):
    """Returns the finished process, whose exit status must be the one given."""
    done = subprocess.run(["sysident", *map(str, words)], capture_output=True, encoding="utf-8",
                          timeout=harness.TIMEOUT_SECONDS, check=False, **options)
    assert done.returncode == status, f"{words} gave {done.returncode}\n{done.stdout}{done.stderr}"
    assert "CRITICAL" not in done.stderr and "WARNING" not in done.stderr, done.stderr
    return done


def report(*words):
    return json.loads(sysident(*words, "--json").stdout)


def refusal(*words, status=1):
    return sysident(*words, status=status).stderr


def write_log(path, header, *columns, **options):
    np.savetxt(path, np.column_stack(columns), header=header, comments="",
               **{"delimiter": ",", "fmt": "%.12g", **options})


def read_table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def lag(u, gain, time_constant, dead_time=1):
    """A first-order plant. Times are in rows."""
    pole = np.exp(-1 / time_constant)
    return signal.lfilter([0] * dead_time + [gain * (1 - pole)], [1, -pole], u)


def steps(random, rows, hold):
    return np.repeat(random.standard_normal(rows), hold)[:rows]


def write_audio(path, rate, samples):
    wavfile.write(path, rate, np.asarray(samples, np.float32))


def read_audio(path):
    """The rate, and the samples with full scale at 1."""
    rate, samples = wavfile.read(path)
    return rate, samples / (-np.iinfo(samples.dtype).min if samples.dtype.kind == "i" else 1.0)


def noise(rate, seconds, seed=0):
    """Noise below 3 kHz, the same at every rate."""
    white = np.random.default_rng(seed).standard_normal(int(8000 * seconds))
    low = signal.sosfilt(signal.butter(8, 3000, fs=8000, output="sos"), white)
    return 0.1 * signal.resample_poly(low, rate, 8000)


def room(taps, delay, seed=0):
    """A direct path, and a tail that falls by 45 dB."""
    tail = np.random.default_rng(seed).standard_normal(taps) * np.exp(-5.2 * np.arange(taps) / taps)
    return np.r_[np.zeros(delay), 0.5, 0.3 * tail / np.linalg.norm(tail)]


def through(response, samples):
    return signal.oaconvolve(samples, response)[:len(samples)]


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples)) + 1e-30)


def colour_mask(pixels, colour):
    return np.abs(pixels[:, :, :3] * 255 - list(bytes.fromhex(colour))).max(axis=2) < 30
