"""sysident response on measured rooms, beside Welch's H1 and regularised deconvolution.

Prints the misalignment in dB with noise 40 dB down, and with a cough: half a second, 10 dB above
the recording. The peers are told the true length, and have the best of a grid of settings. The
command is told nothing. Last come the share of true gains that the table's 95% intervals cover,
and the command's CPU time. SYSIDENT_SEED draws other noise.
"""

import os
import resource
import sys
import tempfile
import warnings

import harness
import numpy as np
from command import read_audio, read_table, sysident, write_audio
from scipy import fft, signal

SECONDS = 20
ROOMS = {48000: "seminar_clap.wav", 16000: "stl_leabp01.wav"}
RANDOM = np.random.default_rng(int(os.environ.get("SYSIDENT_SEED", 0)))


def load(name, rate):
    stored, samples = read_audio(harness.data_file(name))
    return signal.resample_poly(samples, rate, stored)


def pink(rate):
    spectrum = fft.rfft(RANDOM.standard_normal(SECONDS * rate))
    return fft.irfft(spectrum / np.sqrt(np.maximum(np.arange(len(spectrum)), 10 * SECONDS)))


def sweeps(rate, count):
    seconds = SECONDS / count - 1
    one = signal.chirp(np.arange(int(seconds * rate)) / rate, 10, seconds, rate / 2, "log", -90)
    return np.tile(np.pad(one, (0, rate)), count)


def sounds():
    yield "Pink noise", 48000, pink(48000)
    yield "One sweep", 48000, sweeps(48000, 1)
    yield "Three sweeps", 48000, sweeps(48000, 3)
    yield "Speech", 48000, load("speech/studio_mix_48k.wav", 48000)[2 * 48000:]
    yield "Speech", 16000, load("speech/libri_3080.wav", 16000)
    yield "Music", 16000, load("speech/vibe_ace_16k.wav", 16000)


def misalignment(found, truth):
    error = np.pad(found, (0, max(len(truth) - len(found), 0)))
    error[:len(truth)] -= truth
    return 10 * np.log10(np.sum(error**2) / np.sum(truth**2))


def best_quotient(cross, power, truth):
    return min(misalignment(fft.irfft(cross / (power + ridge * power.mean()))[:len(truth)], truth)
               for ridge in np.logspace(-8, -1, 8))


def deconvolution(played, heard, truth):
    size = fft.next_fast_len(len(heard) // 2 + len(truth)) * 2
    x, y = fft.rfft(played, size), fft.rfft(heard, size)
    return best_quotient(y * x.conj(), abs(x)**2, truth)


def welch(played, heard, truth):
    def with_segments(length):
        x, y = (np.pad(z, (length // 2, length + len(heard) - len(z))) for z in (played, heard))
        return best_quotient(signal.csd(x, y, nperseg=length, detrend=False)[1],
                             signal.welch(x, nperseg=length, detrend=False)[1], truth)
    return min(with_segments(1 << len(truth).bit_length() + more) for more in range(4))


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def ours(rate, played, heard, truth):
    write_audio("played.wav", rate, played)
    write_audio("heard.wav", rate, heard)
    start = cpu_seconds()
    sysident("response", "played.wav", "heard.wav", "--save", "path.wav", "--table", "table.csv")
    seconds = cpu_seconds() - start
    hertz, gain, phase, _, error = read_table("table.csv").T
    size = 2 * (len(hertz) - 1)
    true = fft.rfft(np.pad(truth, (0, -len(truth) % size)).reshape(-1, size).sum(axis=0))
    missed = abs(10**(gain / 20) * np.exp(1j * np.radians(phase)) - true)
    covered = np.mean(missed < 1.73 * 10**(error / 20))
    return misalignment(read_audio("path.wav")[1], truth), covered, seconds


def compare(name, rate, played):
    played = 0.05 * played[:SECONDS * rate] / played.std()
    truth = np.pad(load("rooms/" + ROOMS[rate], rate), (rate // 100, 0))
    truth /= np.linalg.norm(truth)
    clean = signal.oaconvolve(played, truth)
    clean += 0.01 * clean.std() * RANDOM.standard_normal(len(clean))
    cough = signal.lfilter([1], [1, -0.8], RANDOM.standard_normal(rate // 2))
    coughed = clean.copy()
    coughed[11 * rate:11 * rate + len(cough)] += 10**0.5 * clean.std() * cough / cough.std()
    for label, heard in (("", clean), (", cough", coughed)):
        error, covered, seconds = ours(rate, played, heard, truth)
        print(f"{name + label:20} {rate:6} {error:6.1f} {welch(played, heard, truth):6.1f} "
              f"{deconvolution(played, heard, truth):6.1f} {covered:7.0%} {seconds:6.2f}",
              flush=True)


def main():
    warnings.filterwarnings("ignore", "Chunk")
    print(f"{'played':20}   rate   ours  Welch deconv covered      s")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for sound in sounds():
            compare(*sound)


if __name__ == "__main__":
    try:
        main()
    except harness.Skip as reason:
        print(reason)
        sys.exit(77)
