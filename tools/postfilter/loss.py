"""What the network is to achieve.

In a pool and step, let S, N and R be the powers of the talker, the noise and the residual echo, and
G the gain. The loss has two terms. The first compares loudness, taken as power to the COMPRESSION:

    ((G^2 (S + N + R))^c - (S + K)^c)^2        K = N (N / (N + MASKING R))^2

So noise is kept only where it masks the echo; elsewhere it may go, and comfort noise stands in.
That term hardly sees a loss of a few percent, which is all that matters where the linear stage
does well. The second term does. It is the logarithm of the whole run's squared error:

    log(sum of (1 - G)^2 S + G^2 R + a floor)
"""

import numpy as np
from scipy import ndimage

from native import Floats

COMPRESSION = 0.15
MASKING = 4.0
NOISE_MASK = 1e-6  # what is this far below the noise is as good as silence
# The weight of what is left over: under a talker, and when nobody has spoken for a while.
LEAK_WEIGHT = 1.5
LONE_LEAK_WEIGHT = 4.0
TALK_STEPS = 15
# The weight of losing noise, against that of losing a talker.
NOISE_WEIGHT = 0.15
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

    wanted = talker + noise * (noise / (noise + MASKING * echo)) ** 2
    masked = NOISE_MASK * noise
    passed = gain**2 * (talker + noise + echo)
    got = (passed + masked) ** COMPRESSION
    excess = got - (wanted + masked) ** COMPRESSION
    talking = ndimage.maximum_filter1d(talker.sum(1) > 0.1 * (noise + echo).sum(1), TALK_STEPS)
    leak_weight = np.where(talking, LEAK_WEIGHT, LONE_LEAK_WEIGHT).astype(np.float32)[:, None]
    weighted = excess * np.where(excess > 0, leak_weight, np.maximum(talker / wanted, NOISE_WEIGHT))
    by_log_gain = weighted * got * passed / (passed + masked) * (4 * COMPRESSION / gain.size)

    floor = float(powers.sum(axis=(0, 2)) @ ERROR_FLOORS)
    error = float(np.sum((1 - gain) ** 2 * talker + gain**2 * echo)) + floor
    by_log_gain += (gain * echo - (1 - gain) * talker) * gain * (2 * FIDELITY_WEIGHT / error)
    value = np.mean(weighted * excess) + FIDELITY_WEIGHT * np.log(error / floor)
    return float(value), by_log_gain * (1 - gain)
