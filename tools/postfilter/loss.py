"""What the network is to achieve.

In a pool and step, let S, N and R be the powers of the talker, the noise and the residual echo, and
G the gain. The loss has two terms. The first compares loudness, taken as power to the COMPRESSION:

    ((G^2 (S + N + R))^c - (S + N)^c)^2

The noise is wanted too: a network that may remove it also removes a voice's faint parts. That term
hardly sees a loss of a few percent, which is all that matters where the linear stage does well.
The second term does. It is the logarithm of the whole run's squared error:

    log(sum of (1 - G)^2 S + G^2 R + a floor)
"""

import numpy as np
from scipy import ndimage

from native import Floats

COMPRESSION = 0.15
NOISE_MASK = 1e-6  # what is this far below the noise is as good as silence
# Echo that is left counts this many times when nobody has spoken within TALK_STEPS.
LONE_ECHO_WEIGHT = np.float32(3)
TALK_STEPS = 15
TALK_SHARE = 0.1  # of the noise and the echo: a talker below this does not count as speaking
FIDELITY_WEIGHT = 0.002
# Shares of S, N and R below which the squared error no longer matters.
ERROR_FLOORS = np.array([1e-4, 0.3, 1e-2], np.float32)
TINY = 1e-12


def compress(powers: Floats, microphone: Floats) -> Floats:
    """Powers[step][S, N, R][pool] as amplitudes of 16 bits, on a scale that suits the call.

    The scale lies midway between the microphone and the linear output, so that a faint residual
    counts, but for less than a loud one.
    """
    scale = np.sqrt(np.mean(powers) * np.mean(microphone**2) * 12) + TINY**2
    amplitudes: Floats = np.sqrt(powers / scale).astype(np.float16)
    return amplitudes


def loss(logits: Floats, amplitudes: Floats) -> tuple[float, Floats]:
    """The loss of a run of steps, and its slope by each logit."""
    powers = amplitudes[:, :, :logits.shape[1]].astype(np.float32) ** 2 + np.float32(TINY)
    talker, noise, echo = np.moveaxis(powers, 1, 0)
    gain = 1 / (1 + np.exp(-logits.clip(-40, 40)))

    masked = NOISE_MASK * noise
    passed = gain**2 * (talker + noise + echo)
    got = (passed + masked) ** COMPRESSION
    excess = got - (talker + noise + masked) ** COMPRESSION
    faint = talker.sum(axis=1) < TALK_SHARE * (noise + echo).sum(axis=1)
    silent = ndimage.minimum_filter1d(faint, TALK_STEPS)
    weighted = np.where((excess > 0) & silent[:, None], LONE_ECHO_WEIGHT * excess, excess)
    by_log_gain = weighted * got * passed / (passed + masked) * (4 * COMPRESSION / gain.size)

    floor = float(powers.sum(axis=(0, 2)) @ ERROR_FLOORS)
    error = float(np.sum((1 - gain) ** 2 * talker + gain**2 * echo)) + floor
    by_log_gain += (gain * echo - (1 - gain) * talker) * gain * (2 * FIDELITY_WEIGHT / error)
    value = np.mean(weighted * excess) + FIDELITY_WEIGHT * np.log(error / floor)
    return float(value), by_log_gain * (1 - gain)
