"""SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each matrix's gradient covariances.

The network's vectors count as one more matrix.
"""

import numpy as np

from native import UNITS, Floats

MOMENTUM = 0.95
MEMORY = 0.99
REFRESH_EVERY = 20  # updates between new eigenvectors
DECAY = 0.01
# No gradient is longer than this many times the usual, so that one odd call does no harm.
LONGEST = 2.0
TINY = 1e-20


def turned(matrices: Floats) -> Floats:
    return matrices.swapaxes(-1, -2)


class Soap:
    def __init__(self, weights: Floats) -> None:
        self.weights = weights.reshape(-1, UNITS, UNITS)
        self.mean = np.zeros(self.weights.shape)
        self.square = np.zeros(self.weights.shape)
        self.covariances = np.zeros((2, *self.weights.shape))  # of the rows, and of the columns
        self.bases = self.covariances + np.eye(UNITS)
        self.updates = 0

    def update(self, slopes: Floats, rate: float) -> None:
        gradient = slopes.reshape(self.weights.shape).astype(np.float64)
        if self.updates > REFRESH_EVERY:
            usual = np.sqrt(self.square.sum() / (1 - MEMORY**self.updates))
            gradient /= max(1, float(np.linalg.norm(gradient) / (LONGEST * usual)))
        products = np.stack([gradient @ turned(gradient), turned(gradient) @ gradient])
        self.covariances += (1 - MEMORY) * (products - self.covariances)
        if self.updates % REFRESH_EVERY == 0:
            self.bases = np.linalg.eigh(self.covariances)[1]
        self.updates += 1

        left, right = self.bases
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.square += (1 - MEMORY) * ((turned(left) @ gradient @ right) ** 2 - self.square)
        deviation = np.sqrt(self.square / (1 - MEMORY**self.updates) + TINY)
        step = left @ (turned(left) @ self.mean @ right / deviation) @ turned(right)
        self.weights -= rate * (step + DECAY * self.weights)
