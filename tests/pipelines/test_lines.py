"""The lines of pipelines/README.md, with a simulated room in place of a sound card."""

import os
import re
from pathlib import Path

import harness
import numpy as np
from numpy.testing import assert_allclose
from scipy import signal
from scipy.io import wavfile

PAGE = (harness.CHECKOUT / "pipelines/README.md").read_text(encoding="utf-8")
# What the loudspeaker plays comes back at half its level, 1 ms later and mixed with itself.
ROOM = ("volume volume=0.5 ! audioecho delay=1000000 intensity=0.5 name=room", "room.")


def run_section(heading, devices=ROOM, **options):
    lines = re.search(rf"^## {re.escape(heading)}.*?```\w+\n(.*?)```", PAGE, re.M | re.S)[1]
    Path("pipelines").symlink_to(harness.CHECKOUT / "pipelines")
    lines = lines.replace("autoaudiosink", devices[0]).replace("autoaudiosrc", devices[1])
    return harness.run("bash", "-e", "-o", "pipefail", "-c", lines, **options)


def noise(rate, seconds):
    """Noise below 3 kHz, so that it survives resampling."""
    white = np.random.default_rng(0).standard_normal(int(8000 * seconds))
    low = signal.sosfilt(signal.butter(8, 3000, fs=8000, output="sos"), white)
    return (0.1 * signal.resample_poly(low, rate, 8000)).astype(np.float32)


def last_second_db(path):
    rate, samples = wavfile.read(path)
    return 10 * np.log10(np.mean(samples[-rate:].astype(float) ** 2) + 1e-20)


def test_a_response_and_its_residual():
    response = [0, 0.6, -0.3, 0.15]
    frames = harness.played_and_recorded(response)
    harness.write_wav("probe.wav", frames)
    run_section("A response")
    found = harness.read_reports("path.jsonl")[-1]["coefficients"][0]
    assert_allclose(found, response + [0] * 28, atol=0.0005)
    residual = wavfile.read("residual.wav")[1] / 32768
    assert len(residual) == len(frames)
    assert_allclose(residual[1000:].std(), 0.001 / 12**0.5, rtol=0.05)


def test_the_echo_stream_ends_once():
    for name in ("played.wav", "recorded.wav"):
        wavfile.write(name, 8000, noise(8000, 1))
    debug = {"GST_DEBUG": "wavenc:5", "GST_DEBUG_FILE": "debug.log"}
    run_section("Echo from two files", env=os.environ | debug)
    assert Path("debug.log").read_text(encoding="utf-8").count("got EOS") == 1


def test_live_removes_the_echo():
    wavfile.write("played.wav", 16000, noise(16000, 3))
    run_section("Echo from a live")
    assert last_second_db("clean.wav") < last_second_db("played.wav") - 30


def test_live_keeps_every_frame_of_a_clocked_microphone():
    wavfile.write("played.wav", 16000, noise(16000, 1))
    run_section("Echo from a live", (
        "fakesink sync=true async=false",
        "audiotestsrc is-live=true samplesperbuffer=480 num-buffers=150"))
    assert len(wavfile.read("clean.wav")[1]) == 150 * 480


def test_the_response_is_the_rooms():
    run_section("A room")
    rate, response = wavfile.read("room.wav")
    truth = np.zeros(len(response))
    truth[[0, rate // 1000]] = 0.5, 0.25
    assert np.sum((response - truth) ** 2) < 10 ** -2.5 * np.sum(truth ** 2)


def test_iq_separates_the_channel_from_its_image():
    channel, image = np.array([0.5 + 0.25j, 0, -0.125j]), np.array([0.03 - 0.01j, 0, 0])
    sent = np.random.default_rng(1).uniform(-0.5, 0.5, (8000, 2)) @ [1, 1j]
    received = (np.convolve(sent, channel) + np.convolve(sent.conj(), image))[:len(sent)]
    harness.write_wav("capture.wav", np.column_stack([sent, received]).view(float))
    rows = run_section("An I/Q channel").splitlines()[1:]
    assert_allclose(np.loadtxt(rows, dtype=complex).T, [[0, 1, 2], channel, image], atol=0.0002)


harness.main(globals())
