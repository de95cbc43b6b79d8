"""Random calls, on good devices and on bad ones, made from clean speech alone.

Each range below is meant to be wider than real devices', so that the network cannot rely on any.
"""

import numpy as np
from scipy import fft, signal

from native import EXTRA_STEPS, RATE, STEP, Call, Floats

SECONDS = 12
LENGTH = SECONDS * RATE + EXTRA_STEPS * STEP
TIME = np.arange(LENGTH, dtype=np.float32) / RATE
HOP = 128  # of a device's own spectral processing
FRAMES = -(-LENGTH // HOP) + 1
WINDOW = np.sqrt(signal.get_window("hann", 2 * HOP)).astype(np.float32)
DEFAULT_TAIL = 256  # ms
TINY = 1e-12


def single(values: Floats) -> Floats:
    return values.astype(np.float32, copy=False)


def unit(values: Floats) -> Floats:
    return single(values / (np.sqrt(np.mean(values**2)) + TINY))


def peak(values: Floats) -> float:
    return float(np.max(np.abs(values))) + TINY


def convolve(samples: Floats, taps: Floats) -> Floats:
    return single(signal.fftconvolve(single(samples), single(taps))[:LENGTH])


def smooth(values: Floats, count: float) -> Floats:
    """A running mean along the first axis, with a time constant of `count`."""
    kept = np.exp(-1 / count)
    return single(signal.lfilter([1 - kept], [1, -kept], values, axis=0))


def analyse(samples: Floats) -> Floats:
    padded = np.pad(single(samples), (HOP, FRAMES * HOP - LENGTH))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * HOP)[::HOP]
    spectra: Floats = fft.rfft(frames * WINDOW)
    return spectra


def synthesise(spectra: Floats) -> Floats:
    frames = fft.irfft(spectra) * WINDOW
    return single((frames[1:, :HOP] + frames[:-1, HOP:]).ravel()[:LENGTH])


class Simulator:
    """One call, which depends only on the speech and the seed."""

    def __init__(self, speech: list[Floats], seed: list[int]) -> None:
        self.speech = speech
        self.random = np.random.default_rng(seed)

    def between(self, low: float, high: float) -> float:
        return self.random.uniform(low, high)

    def chance(self, probability: float) -> bool:
        return self.between(0, 1) < probability

    def decibels(self, low: float, high: float) -> float:
        return float(10 ** (self.between(low, high) / 20))

    def white(self, count: int = LENGTH) -> Floats:
        return self.random.standard_normal(count, np.float32)

    def wander(self, hertz: float) -> Floats:
        """Gaussian values this many times a second, joined by straight lines."""
        span = int(RATE / hertz)
        knots = self.white(LENGTH // span + 2)
        ramp = np.arange(span, dtype=np.float32) / span
        return single((knots[:-1, None] + np.diff(knots)[:, None] * ramp).ravel()[:LENGTH])

    def colour(self, spread: float, corner: float, tilt: float = 0) -> Floats:
        """A minimum-phase filter: `spread` dB of ripple, a high-pass, and sometimes a low-pass."""
        hertz = fft.rfftfreq(512, 1 / RATE) + 15
        ripple = np.interp(np.sqrt(hertz), np.linspace(0, 90, 12), spread * self.white(12))
        level = ripple / 8.7 + tilt * np.log(hertz) - np.log1p((corner / hertz) ** 4) / 2
        if self.chance(0.25):
            level -= np.minimum(np.log1p((hertz / self.between(3400, 7800)) ** 30), 14) / 2
        cepstrum = fft.irfft(level) * np.r_[1, np.full(255, 2), np.zeros(256)]
        taps = fft.irfft(np.exp(fft.rfft(cepstrum)))
        return single(taps / np.linalg.norm(taps))

    def room(self, decay: float, direct: float) -> Floats:
        """A direct path, `direct` times as strong as a tail whose bass rings the longest."""
        time = TIME[:int(1.3 * decay * RATE)]
        bass = unit(smooth(self.white(len(time)), self.between(2, 20))) * self.between(0, 0.7)
        tail = self.white(len(time)) * np.exp(-6.9 * time / decay)
        tail += bass * np.exp(-6.9 * time / (decay * self.between(1, 1.5)))
        tail /= np.linalg.norm(tail) * direct
        tail[0] = 1
        return single(tail / np.linalg.norm(tail))

    def talk(self, start: float, pause: float) -> Floats:
        """Spurts of one speaker, with up to `pause` seconds between them."""
        speech = self.speech[self.random.integers(len(self.speech))]
        if self.chance(0.5):
            speech = single(signal.resample_poly(speech, self.random.integers(8, 13), 10))
        out = np.zeros(LENGTH, np.float32)
        at = int(start * RATE)
        while at < LENGTH - RATE // 2:
            count = min(int(self.between(0.5, 6) * RATE), LENGTH - at, len(speech) - 1)
            fade = np.minimum(np.minimum(TIME[:count], TIME[:count][::-1]) / 0.03, 1)
            spurt = speech[self.random.integers(len(speech) - count):][:count]
            out[at:at + count] = spurt * fade * self.decibels(-4, 4)
            at += count + int(self.between(0, pause) * RATE)
        return out

    def music(self) -> Floats:
        """A few instruments that play struck or held notes, or drums, on one beat."""
        out = np.zeros(LENGTH, np.float32)
        beat = self.between(0.12, 0.5)
        for _ in range(self.random.integers(2, 6)):
            root, drum = 45 * 2 ** self.between(0, 4), self.chance(0.25)
            count = int(beat * self.random.integers(1, 5) * RATE)
            time = TIME[:2 * count]
            fading = self.between(0.02, 0.15) if drum else self.between(0.1, 2)
            shape = np.minimum(time / self.between(0.002, 0.05), 1) * np.exp(-time / fading)
            shape *= np.minimum(time[::-1] / 0.05, 1) * self.decibels(-15, 0)
            partials = self.white(16) * np.arange(1, 17) ** -self.between(0.5, 2.5)
            cycle = unit(fft.irfft(np.r_[0, partials[:int(RATE / 4 / root)]], 4096))
            for at in range(0, LENGTH, count):
                pitch = root * 2 ** (self.random.integers(12) / 12)
                phase = (time * (pitch * len(cycle))).astype(int) % len(cycle)
                note = self.white(len(time)) if drum else cycle[phase]
                out[at:at + len(time)] += (note * shape)[:LENGTH - at] * self.chance(0.8)
        return out

    def song(self) -> Floats:
        """A voice that glides between vowels, with purer harmonics than speech has."""
        pitch = self.between(80, 350) * np.exp(self.between(0.02, 0.2) * self.wander(5))
        phase = np.cumsum(pitch, dtype=np.float64) / RATE % 1
        count = int(0.45 * RATE / peak(pitch))
        partials = np.r_[0, np.arange(1, count + 1) ** -self.between(0, 1.5)]
        buzz = fft.irfft(partials, 4096)[(phase * 4096).astype(int)]
        out = np.zeros(LENGTH, np.float32)
        for _ in range(3):
            loudness = np.maximum(self.wander(self.between(2, 8)) - self.between(0, 0.8), 0)
            out += loudness * convolve(buzz, self.colour(9, 100))
        return out

    def background(self) -> Floats:
        noise = self.white()
        if self.chance(0.3):
            noise *= np.exp(self.between(0, 0.5) * self.wander(self.between(0.3, 5)))
        if self.chance(0.3):  # knocks and rustles
            noise *= 1 + self.between(3, 20) * np.maximum(self.wander(self.between(8, 60)) - 1.8, 0)
        if self.chance(0.8):
            noise = convolve(noise, self.colour(5, self.between(20, 200), self.between(-1.3, 0)))
        return unit(noise)

    def compression(self, samples: Floats) -> Floats:
        """The gain of a compressor."""
        level = np.sqrt(smooth(samples**2, self.between(0.005, 0.3) * RATE))
        over = np.maximum(level / (peak(level) * self.decibels(-25, -5)), 1)
        return single(over ** -self.between(0.3, 1))

    def distort(self, far: Floats) -> Floats:
        """What a poor amplifier, loudspeaker and clock make of the reference."""
        played = convolve(far, self.colour(2, self.between(30, 400))) if self.chance(0.5) else far
        played = played / peak(played)
        if self.chance(0.3):
            played *= self.compression(played)
        if self.chance(0.5):
            knee = self.decibels(-22, 0)
            played = (np.tanh(played / knee) * knee if self.chance(0.6)
                      else played.clip(-knee, knee * self.between(1, 2)))
        if self.chance(0.4):
            played += self.decibels(-40, -10) * (np.abs(played) if self.chance(0.5) else played**2)
        if self.chance(0.15):  # a rattle
            played += self.decibels(-35, -10) * self.white() * smooth(played**2, 40) / peak(played)
        if self.chance(0.25):
            index = np.arange(LENGTH)
            jitter = self.wander(1) * self.chance(0.4)
            played = np.interp(index * (1 + self.between(-2e-4, 2e-4)) + jitter, index, played)
        return single(played)

    def delay(self) -> float:
        return self.between(0.004, 0.08) if self.chance(0.6) else self.between(0.08, 0.45)

    def echo(self, played: Floats, delay: float, still: bool) -> Floats:
        corner = self.between(30, 200 if still else 800) * self.chance(0.85)  # a line has none
        speaker = self.colour(self.between(1, 7), corner)
        decay, direct = self.between(0.1, 0.5 if still else 0.8), self.decibels(-5, 20)

        def heard(ratio: float) -> Floats:
            return convolve(played, signal.fftconvolve(speaker, self.room(decay, ratio)))

        def later(samples: Floats, seconds: float) -> Floats:
            return np.pad(samples, (int(seconds * RATE), 0))[:LENGTH]

        echo = heard(direct)
        if not still and self.chance(0.6):  # someone moves, always or at times
            size = self.decibels(-35, -3) * (self.wander(0.5) > self.between(-3, 0.5))
            for _ in range(2):
                echo += single(size) * self.wander(self.between(0.3, 4)) * heard(0.3)
        before = after = later(echo, delay)
        if not still and self.chance(0.12):
            after = later(echo, max(delay + self.between(-0.02, 0.04), 0.002))
        elif self.chance(0.1):  # another path, or a headset
            after = later(heard(direct), delay) * self.decibels(-10, 6) * self.chance(0.7)
        return unit(np.where(TIME < self.between(2, SECONDS - 1), before, after))

    def blotches(self) -> Floats:
        """Values that vary slowly over [frame][bin], partly for all bins alike."""
        coarse = smooth(self.white(FRAMES * 18).reshape(FRAMES, -1), self.between(4, 25))
        across = np.repeat(coarse[:, 1:], 8, axis=1)[:, :HOP + 1]
        return unit(coarse[:, :1] + self.between(0, 1) * across)

    def half_suppressed(self, echo: Floats) -> Floats:
        """What a device's own echo canceller leaves."""
        mask = 1 + np.tanh(self.between(0.5, 3) * (self.blotches() - self.between(0, 1)))
        spectra = analyse(echo) * mask
        if self.chance(0.5):
            turn = self.between(0.5, 3) * self.blotches()
            spectra *= np.cos(turn) + 1j * np.sin(turn)
        return unit(synthesise(spectra)) * self.decibels(-12, 0)

    def gated(self, parts: list[Floats]) -> list[Floats]:
        """The parts of a microphone's signal after its noise gate or noise suppressor."""
        spectra = [analyse(part) for part in parts]
        power = np.abs(spectra[0] + spectra[1] + spectra[2]) ** 2
        if self.chance(0.3):
            power = power.mean(axis=1, keepdims=True)
        elif self.chance(0.5):
            power = smooth(power.T, 3).T
        power = smooth(power, self.between(1, 12))
        threshold = np.quantile(power[::10], self.between(0.15, 0.85), axis=0) + TINY
        ratio = np.minimum(power / single(threshold), 1e6) ** self.between(0.7, 3)
        mask = np.maximum(ratio / (1 + ratio), self.decibels(-70, -12))
        return [synthesise(part * mask) for part in spectra]

    def far_end(self) -> Floats:
        if self.chance(0.12):
            far = self.music() if self.chance(0.5) else self.song()
        else:
            far = self.talk(max(self.between(-0.3, 1.5), 0), self.between(0, 2.5))
        far = unit(convolve(far, self.colour(4, self.between(30, 200))))
        far += self.background() * (self.decibels(-30, -3) if self.chance(0.25)
                                    else self.decibels(-75, -35))
        return far * (self.decibels(-25, 0) / peak(far))

    def loudspeakers(self) -> list[Floats]:
        """Mostly one. A second plays another source, or the same from another place."""
        first = self.far_end()
        if self.chance(0.92):
            return [first]
        return [first, self.far_end() if self.chance(0.6) else convolve(first, self.room(0.3, 2))]

    def near_end(self) -> Floats:
        """Of unit power while it sounds."""
        if self.chance(0.18):
            return np.zeros(LENGTH, np.float32)
        if self.chance(0.13):
            near = self.music() if self.chance(0.7) else self.song()
            near *= TIME > self.between(-4, 5)
        elif self.chance(0.25):
            near = self.talk(max(self.between(-1, 1), 0), 0.1)
        else:
            near = self.talk(self.between(0, 7), self.between(0.1, 4))
        share = float(np.mean(near != 0))
        room = self.room(self.between(0.1, 0.7), self.decibels(-2, 30))
        voice = self.colour(4, self.between(20, 250), self.between(-0.3, 0.3))
        return single(unit(convolve(near, signal.fftconvolve(voice, room))) * share**0.5)

    def call(self) -> Call:
        good = self.chance(0.2)
        far = self.loudspeakers()
        delay = self.delay()
        echoes = [self.echo(one if good else self.distort(one), delay, good) for one in far]
        echo = unit(np.sum(echoes, axis=0))
        if not good and self.chance(0.22):
            echo = self.half_suppressed(echo)
        echo *= self.decibels(-40, -20) if self.chance(0.1) else self.decibels(-20, 18)
        if self.chance(0.08):  # a headset, at times with only noise to play
            echo *= 0
            far = far if self.chance(0.7) else [self.background() * self.decibels(-80, -25)]
        noise = self.background() * (self.decibels(-60, -30) if good else self.decibels(-55, -12))
        parts = [echo, self.near_end(), noise]
        if not good and self.chance(0.4):
            parts = self.gated(parts)
        heard = parts[0] + parts[1] + parts[2]
        gain = self.compression(heard) if not good and self.chance(0.25) else np.ones_like(heard)
        if not good and self.chance(0.15):  # clipping
            loudest = peak(heard * gain) * self.decibels(-20, -3)
            gain *= np.minimum(1, loudest / (np.abs(heard * gain) + TINY))
        gain *= self.decibels(-30, 0) / peak(heard * gain)
        tail = int(self.between(100, 500)) if self.chance(0.1) else DEFAULT_TAIL
        return Call(np.column_stack(far), heard * gain, parts[1] * gain, parts[2] * gain, tail)
