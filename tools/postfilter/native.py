"""The calls of trainer.h, on NumPy arrays."""

import ctypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]

RATE = 16000
STEP = 160  # samples
EXTRA_STEPS = 3  # by which a call outlasts its example
FEATURES = UNITS = POOLS = 32
NARROW_POOLS = 24  # at 8 kHz
CACHE_LINE = 64


@dataclass
class Call:
    far: Floats  # [sample][loudspeaker]
    microphone: Floats
    talker: Floats
    noise: Floats
    tail: int  # ms: the canceller's setting


def words(*values: NDArray[Any] | int) -> NDArray[np.uintp]:
    """A struct of pointers and sizes."""
    return np.array([v if isinstance(v, int) else v.ctypes.data for v in values], np.uintp)


def at(array: NDArray[Any]) -> ctypes.c_void_p:
    assert array.flags.c_contiguous
    return ctypes.c_void_p(array.ctypes.data)


def zeros(count: int) -> Floats:
    """Floats that start on a cache line, which makes the products a third faster."""
    room = np.zeros(count + CACHE_LINE, np.float32)
    return room[-room.ctypes.data % CACHE_LINE // room.itemsize:][:count]


class Library:
    def __init__(self, path: Path) -> None:
        self.calls = ctypes.CDLL(str(path.resolve()))
        self.calls.trainer_observe.restype = ctypes.c_bool
        self.weight_count = self.size("weight_count")
        self.tape = zeros(0)
        self.run = words()

    def size(self, name: str) -> int:
        return ctypes.c_size_t.in_dll(self.calls, "trainer_" + name).value

    def observe(self, call: Call) -> tuple[NDArray[np.int8], Floats]:
        """features[step][feature][pool], and powers[step][talker, noise, echo][pool]."""
        signals = [np.ascontiguousarray(signal, np.float64)
                   for signal in (call.far, call.microphone, call.talker, call.noise)]
        steps = len(call.far) // STEP - EXTRA_STEPS
        features = np.empty((steps, FEATURES, POOLS), np.int8)
        powers = np.empty((steps, 3, POOLS), np.float32)
        pointers = words(*signals, call.far.shape[1], call.tail)
        if not self.calls.trainer_observe(at(pointers), ctypes.c_size_t(steps), at(features),
                                          at(powers)):
            raise MemoryError
        return features, powers

    def new_weights(self) -> Floats:
        """Zeros, padded to a whole number of matrices."""
        return zeros(self.weight_count + -self.weight_count % UNITS**2)

    def first_weights(self, seed: int) -> Floats:
        weights = self.new_weights()
        self.calls.trainer_initialise(at(weights), ctypes.c_uint64(seed))
        return weights

    def first_states(self) -> Floats:
        return zeros(self.size("state_bytes") // 4)

    def forward(self, weights: Floats, features: NDArray[np.int8], states: Floats,
                pools: int) -> Floats:
        """logits[step][pool]. The arrays must live until backward() has been called."""
        length = len(features) * self.size("step_bytes") // 4
        if len(self.tape) < length:
            self.tape = zeros(length)
        self.run = words(weights, len(features), pools, features, states, self.tape)
        logits = np.empty((len(features), pools), np.float32)
        self.calls.trainer_forward(at(self.run), at(logits))
        return logits

    def backward(self, slopes: Floats, gradient: Floats) -> None:
        """Adds to the gradient for the latest forward(), and moves its states on."""
        single = np.ascontiguousarray(slopes, np.float32)
        self.calls.trainer_backward(at(self.run), at(single), at(gradient))
