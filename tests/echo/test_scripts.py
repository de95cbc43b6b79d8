"""The echo scripts in pipelines/, with a simulated room in place of a sound card."""

import os
import shutil

import harness
import numpy as np
from scipy import signal
from scipy.io import wavfile

# What the loudspeaker plays comes back at half its level, 1 ms later and mixed with itself.
ROOM = {
    "LOUDSPEAKER": "volume volume=0.5 ! audioecho delay=1000000 intensity=0.5 name=room",
    "MICROPHONE": "room.",
}


def noise(rate, seconds):
    """Noise below 3 kHz, so that it survives resampling."""
    white = np.random.default_rng(0).standard_normal(int(8000 * seconds))
    low = signal.sosfilt(signal.butter(8, 3000, fs=8000, output="sos"), white)
    return (0.1 * signal.resample_poly(low, rate, 8000)).astype(np.float32)


def last_second_db(path):
    rate, samples = wavfile.read(path)
    return 10 * np.log10(np.mean(samples[-rate:].astype(float) ** 2) + 1e-20)


def test_files_of_other_rates_and_lengths():
    wavfile.write("played.wav", 44100, noise(44100, 5))
    echo = 0.5 * np.concatenate([np.zeros(1600, np.float32), noise(16000, 5)])[:64001]
    wavfile.write("microphone.wav", 16000, np.stack([echo, -echo, echo], axis=1))
    shutil.copy("microphone.wav", harness.AWKWARD_NAME)
    harness.script("echo-files.sh", harness.AWKWARD_NAME, "played.wav", "clean.wav", "tail=128")
    assert wavfile.read("clean.wav")[1].shape == (64001, 3)
    assert last_second_db("clean.wav") < last_second_db("microphone.wav") - 30


def test_files_refuses_what_is_not_sound():
    wavfile.write("played.wav", 8000, noise(8000, 1))
    error = harness.script("echo-files.sh", __file__, "played.wav", "clean.wav", fails=True)
    assert "not a WAV file" in error
    error = harness.script("echo-files.sh", "played.wav", __file__, "clean.wav", fails=True)
    assert "wavparse" in error


def test_live_removes_the_echo():
    wavfile.write("play.wav", 16000, noise(16000, 3))
    harness.script("echo-live.sh", "play.wav", "clean.wav", env=os.environ | ROOM)
    assert last_second_db("clean.wav") < last_second_db("play.wav") - 30


def test_live_keeps_every_frame_of_a_clocked_microphone():
    wavfile.write("play.wav", 16000, noise(16000, 1))
    devices = {
        "LOUDSPEAKER": "fakesink sync=true",
        "MICROPHONE": "audiotestsrc is-live=true samplesperbuffer=480 num-buffers=150",
    }
    harness.script("echo-live.sh", "play.wav", "clean.wav", env=os.environ | devices)
    assert len(wavfile.read("clean.wav")[1]) == 150 * 480


def test_the_stream_ends_once():
    wavfile.write("played.wav", 8000, noise(8000, 1))
    debug = {"GST_DEBUG": "wavenc:5", "GST_DEBUG_FILE": "debug.log"}
    harness.script("echo-files.sh", "played.wav", "played.wav", "clean.wav", env=os.environ | debug)
    with open("debug.log", encoding="utf-8") as log:
        assert log.read().count("got EOS") == 1


def test_response_is_the_rooms():
    harness.script("echo-response.sh", "room.wav", env=os.environ | ROOM)
    rate, response = wavfile.read("room.wav")
    truth = np.zeros(len(response))
    truth[[0, rate // 1000]] = 0.5, 0.25
    assert np.sum((response - truth) ** 2) < 10 ** -2.5 * np.sum(truth ** 2)


def test_response_says_when_nothing_is_heard():
    devices = {"LOUDSPEAKER": "fakesink", "MICROPHONE": "audiotestsrc samplesperbuffer=480"}
    error = harness.script("echo-response.sh", "room.wav", env=os.environ | devices, fails=True)
    assert "hardly hears" in error


harness.main(globals())
