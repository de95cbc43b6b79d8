"""rlsecho with suppression=1, on calls that were recorded on real devices."""

import numpy
import soundfile
from scipy import signal

import harness


def heard_and_left(name):
    """The microphone and the output, above 150 Hz."""
    for part in ("far", "mic"):
        samples, rate = soundfile.read(harness.data_file(f"calls/{name}_{part}.flac"))
        soundfile.write(f"{part}.wav", samples, rate, subtype="FLOAT")
    harness.launch("rlsecho name=a suppression=1 ! wavenc ! filesink location=out.wav "
                   "filesrc location=mic.wav ! wavparse ! a.sink "
                   "filesrc location=far.wav ! wavparse ! a.reference")
    high_pass = signal.butter(4, 150, "highpass", fs=rate, output="sos")
    return signal.sosfilt(high_pass, [samples, soundfile.read("out.wav")[0]])


def decibels(above, below):
    return 10 * numpy.log10(numpy.sum(above**2) / (numpy.sum(below**2) + 1e-12))


def test_the_far_end_alone_is_removed():
    erle = []
    for name in ("fst_0BYT", "fst_5Glx", "fst_IA1B", "fstmove_0sKU", "fstmove_dFw0"):
        heard, left = heard_and_left(name)
        erle.append(decibels(heard[len(heard) // 2:], left[len(heard) // 2:]))
    print("# ERLE", numpy.round(erle, 1))
    assert numpy.mean(erle) >= 19


def test_the_near_end_alone_is_kept():
    for name in ("nst_1fd9", "nst_DLhj", "nst_zfl8"):
        heard, left = heard_and_left(name)
        print(f"# {name}: harm is {decibels(heard, left - heard):.1f} dB down")
        assert decibels(heard, left - heard) >= 40


harness.main(globals())
