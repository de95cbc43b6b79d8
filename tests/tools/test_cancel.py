"""sysident cancel."""

import struct
from pathlib import Path

import harness
import numpy as np
from command import (decibels, noise, read_audio, refusal, report, room, sysident, through,
                     write_audio)
from matplotlib.image import imread
from scipy import signal

RATE = 16000
FILES = ("cancel", "mic.wav", "far.wav", "--save", "clean.wav")


def write_scene(seconds=4, rate=RATE):
    far = noise(rate, seconds)
    echo = through(room(rate // 20, rate // 100), far)
    write_audio("far.wav", rate, far)
    write_audio("mic.wav", rate, echo)
    return far, echo


def test_other_rates_lengths_and_channels():
    write_audio("far.wav", 44100, noise(44100, 5))
    echo = 0.5 * np.r_[np.zeros(1600), noise(RATE, 5)][:64001]
    write_audio(harness.AWKWARD_NAME, RATE, np.stack([echo, -echo, echo], axis=1))
    sysident("cancel", harness.AWKWARD_NAME, "far.wav", "--save", "clean.wav", "--set", "tail=128")
    rate, clean = read_audio("clean.wav")
    assert rate == RATE and clean.shape == (64001, 3)
    assert decibels(clean) < decibels(echo) - 30


def test_each_format_keeps_its_depth_and_every_frame():
    _, echo = write_scene(2)
    for name, options, bits, least in (("a.wav", "-b 24 -e signed", 24, 35),
                                       ("b.wav", "-e u-law", 16, 25), ("c.flac", "-b 16", 16, 35),
                                       ("d.aiff.wav", "-b 64", 64, 35), ("e.wav", "-b 8", 8, 15)):
        harness.run("sox", "-D", "mic.wav", *options.split(), name, "trim", "0", "31001s")
        figure = report("cancel", name, "far.wav", "--save", "clean.wav")["erle-total"]
        assert int(harness.run("soxi", "-b", "clean.wav")) == bits, name
        harness.run("sox", "clean.wav", "-e", "float", "-b", "32", "float.wav")
        clean = read_audio("float.wav")[1]
        assert len(clean) == 31001 and decibels(clean) < decibels(echo) - least, name
        assert figure > least, name


def test_mp3_in_and_flac_out():
    write_scene()
    harness.launch("filesrc location=far.wav ! wavparse ! audioconvert ! lamemp3enc"
                   " target=bitrate bitrate=160 ! filesink location=far.mp3")
    harness.run("sox", "mic.wav", "-b", "24", "mic.flac")
    assert report("cancel", "mic.flac", "far.mp3", "--save", "clean.flac")["erle-total"] > 20
    assert [harness.run("soxi", option, "clean.flac").strip() for option in ("-t", "-b", "-s")] == [
        "flac", "24", "64000"]


def test_high_rates_are_cancelled_across_their_band():
    for rate in (96000, 192000):
        far = 0.1 * np.random.default_rng(1).standard_normal(2 * rate)
        write_audio("far.wav", rate, far)
        write_audio("mic.wav", rate, through(room(2000, rate // 50), far))
        assert abs(report(*FILES)["delay"] - 20) < 0.1
        found, clean = read_audio("clean.wav")
        assert found == rate and len(clean) == len(far) and decibels(clean) < decibels(far) - 35


def test_seventy_microphones_keep_their_places():
    far = noise(8000, 2)
    talkers = 0.001 * np.random.default_rng(2).standard_normal((len(far), 70))
    echoes = np.column_stack([through(room(50, 10 + i, i), far) for i in range(70)])
    write_audio("far.wav", 8000, far)
    write_audio("mic.wav", 8000, echoes + talkers)
    sysident(*FILES, "--set", "tail=32")
    left = read_audio("clean.wav")[1] - talkers
    assert all(decibels(left[:, i]) < decibels(talkers) for i in range(70))


def test_either_file_may_start_minutes_first():
    rate, seconds = 8000, 290
    far = noise(rate, seconds + 8)
    hiss = 1e-4 * np.random.default_rng(3).standard_normal(len(far))
    echo = through(room(400, 80), far)
    late = np.r_[np.zeros(seconds * rate), echo[:8 * rate]]
    for played, heard, lead in ((far[:8 * rate], late, seconds), (far, echo[-8 * rate:], -seconds)):
        write_audio("far.wav", rate, played)
        write_audio("mic.wav", rate, heard + hiss[:len(heard)])
        assert abs(report(*FILES)["delay"] - 1000 * lead - 10) < 1
        clean = read_audio("clean.wav")[1]
        assert len(clean) == len(heard)
        assert decibels(clean[-8 * rate:-6 * rate]) < decibels(echo) - 35


def test_the_first_seconds_are_as_clean_as_the_rest():
    far = noise(RATE, 24, 4) * (1.1 + np.sin(np.arange(24 * RATE) * 20 / RATE))
    fine = signal.resample_poly(through(room(2000, 100), far), 16, 1)
    hiss = 3e-4 * np.random.default_rng(5).standard_normal(20 * RATE)
    write_audio("far.wav", RATE, far)
    for start, drift in ((0, 0), (3, 0), (0, 2e-6), (0, -3e-6), (0, 60e-6), (0, 150e-6)):
        times = start * RATE + np.arange(len(hiss)) / (1 + drift)
        echo = np.interp(16 * times, np.arange(len(fine)), fine)
        write_audio("mic.wav", RATE, echo + hiss)
        figure = report(*FILES)["erle-total"]
        clean = read_audio("clean.wav")[1]
        assert abs(figure - decibels(echo + hiss) + decibels(clean)) < 0.01
        left = clean - hiss
        assert decibels(left[:2 * RATE]) < decibels(left[10 * RATE:]) + 10, (start, drift)


def test_a_delay_that_drifts_through_zero_is_followed():
    far = noise(RATE, 60, 6)
    echo = 0.5 * np.r_[np.zeros(128), signal.resample(far, round(len(far) / 1.0003))]
    write_audio("far.wav", RATE, far)
    write_audio("mic.wav", RATE, echo)
    # With an offset the files are paired as they are, as in a pipeline.
    for setting in ("max-delay=20", "sink::offset=0"):
        assert abs(report(*FILES, "--set", setting)["delay"] + 10) < 1.5, setting
        late = read_audio("clean.wav")[1][5 * RATE:59 * RATE].reshape(-1, RATE)
        assert max(decibels(second) for second in late) < decibels(echo) - 30, setting


def test_two_microphones_keep_their_own_talkers():
    turn = np.arange(12 * RATE) // (2 * RATE) % 2
    own, other = noise(RATE, 12, 7) * turn, noise(RATE, 12, 8) * (1 - turn)
    for level in (0.5, 2):
        write_audio("mic.wav", RATE, own + 0.5 * through(room(800, 60, 1), level * other))
        write_audio("far.wav", RATE, level * other + 0.5 * through(room(800, 60, 2), own))
        sysident(*FILES)
        assert decibels(read_audio("clean.wav")[1] - own) < decibels(own) - 18, level


def test_hum_is_removed_from_start_to_end():
    t = np.arange(12 * RATE) / RATE
    for mains in (50, 60):
        hum = 0.01 * np.sin(2 * np.pi * mains * t + 1)
        kept = 0.01 * noise(RATE, 12, mains) + 0.003 * np.sin(6 * np.pi * mains * t)
        write_audio("far.wav", RATE, 0.3 * np.sin(2 * np.pi * mains * t))
        write_audio("mic.wav", RATE, hum + kept)
        assert abs(report(*FILES)["delay"]) < 500
        tone = np.exp(2j * np.pi * mains * t)
        left = (read_audio("clean.wav")[1] * tone).reshape(-1, RATE).mean(axis=1)
        assert max(abs(left)) < 0.1 * abs(np.mean(hum * tone)), mains


def test_suppression_and_an_offset_reach_the_element():
    far, echo = write_scene()
    write_audio("mic.wav", RATE, np.tanh(20 * echo) / 20)
    assert report(*FILES, "--suppression=1")["erle-total"] > report(*FILES)["erle-total"] + 1
    write_audio("mic.wav", RATE, echo[RATE:])
    assert report(*FILES, "--set", "sink::offset=1050000000")["erle-total"] > 30
    assert "No echo" in refusal(*FILES, "--set", "sink::offset=0")


def test_causes_are_named():
    far, _ = write_scene(2)
    write_audio("silent.wav", RATE, 0 * far)
    write_audio("other.wav", RATE, noise(RATE, 2, 9))
    write_audio("six.wav", RATE, np.tile(far[:, None], 6))
    for microphone, reference, cause in (
            ("mic.wav", "mic.wav", "identical"), ("mic.wav", "silent.wav", "is silent"),
            ("silent.wav", "far.wav", "is silent"), ("mic.wav", "other.wav", "minutes apart"),
            ("mic.wav", "six.wav", "limit is 2"), (__file__, "far.wav", "cannot be read as audio"),
            ("mic.wav", __file__, "cannot be read as audio")):
        assert cause in refusal("cancel", microphone, reference, "--save", "clean.wav")
        assert not Path("clean.wav").exists()
    assert "swapped" in sysident("cancel", "far.wav", "mic.wav", "--save", "clean.wav").stderr


def test_a_recording_that_says_it_is_long_gets_rf64():
    write_scene(1)
    harness.run("sox", "mic.wav", "-b", "16", "mic.flac")
    whole = bytearray(Path("mic.flac").read_bytes())
    struct.pack_into(">I", whole, 22, 2**31)  # the count of frames in STREAMINFO
    Path("mic.flac").write_bytes(whole)
    sysident("cancel", "mic.flac", *FILES[2:])
    assert Path("clean.wav").read_bytes()[:4] == b"RF64"


def test_the_picture_has_its_curves():
    write_scene()
    sysident(*FILES, "--plot", "echo.png")
    pixels = imread("echo.png")
    assert pixels.shape[:2] == (600, 960)
    assert (np.ptp(pixels[66:180, :, :3], axis=2) > 0.3).sum() > 800


harness.main(globals())
