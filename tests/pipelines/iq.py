"""Radio signals for the tests of rlsident and of the command."""

import numpy as np

RATE = 1000000
# Its zeros lie on both sides of the unit circle.
CHANNEL = np.array([0.3 - 0.2j, 0.8 + 0.3j, -0.25 + 0.3j, 0.1j])
NOISE = 0.03


def qpsk(count, seed=0):
    return np.exp(0.5j * np.pi * (np.random.default_rng(seed).integers(4, size=count) + 0.5))


def receive(sent, offset, channel=CHANNEL, noise=NOISE, seed=0):
    """`offset` is in cycles a sample, and may be one for each."""
    hiss = [1, 1j] @ np.random.default_rng(seed + 1000).standard_normal((2, len(sent)))
    phase = np.cumsum(np.r_[0, np.broadcast_to(offset, len(sent))[:-1]])
    clean = np.convolve(sent, channel)[:len(sent)] * np.exp(2j * np.pi * phase)
    return clean + noise * hiss / np.sqrt(2)


def write(path, samples):
    np.asarray(samples, "<c8").tofile(path)


def read(path):
    return np.fromfile(path, "<c8")


def taps_of(report):
    return np.array(report["coefficients"][0]) + 1j * np.array(report["coefficients-imag"][0])


def distance(found, wanted):
    """Between two responses from the same lag, whatever their common phase."""
    size = max(len(found), len(wanted))
    found, wanted = (np.pad(taps, (0, size - len(taps))) for taps in (found, wanted))
    return np.linalg.norm(found * np.exp(1j * np.angle(np.vdot(found, wanted))) - wanted)


def symbol_errors(found, wanted):
    return np.count_nonzero(np.abs(np.angle(found / wanted)) >= np.pi / 4)
