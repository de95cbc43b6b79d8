"""sysident response."""

import struct

import harness
import numpy as np
from command import (colour_mask, decibels, noise, read_audio, read_table, refusal, report, room,
                     sysident, through, write_audio)
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy import signal

RATE = 8000
SHORT = [0, 0.6, -0.3, 0.15]
FILES = ("response", "played.wav", "heard.wav", "--save", "path.wav")


def white(seconds, seed=0):
    return 0.1 * np.random.default_rng(seed).standard_normal(int(seconds * RATE))


def write_pair(played, heard):
    write_audio("played.wav", RATE, played)
    write_audio("heard.wav", RATE, heard + 0.001 * white(len(heard) / RATE + 1, 7)[:len(heard)])


def misalignment(found, truth):
    length = max(len(found), len(truth))
    error = np.pad(found, (0, length - len(found))) - np.pad(truth, (0, length - len(truth)))
    return 10 * np.log10(np.sum(error**2) / np.sum(np.square(truth)))


def test_one_file_with_both_channels():
    harness.write_wav(harness.AWKWARD_NAME, harness.played_and_recorded(SHORT))
    found = report("response", harness.AWKWARD_NAME, "--taps", 4)
    assert found["delay"] == 0 and abs(found["fit"][0] - 57) < 1
    assert_allclose(found["coefficients"], [SHORT], atol=0.0005)
    assert "ch0[t-1]" in sysident("response", harness.AWKWARD_NAME).stdout


def test_a_wav_file_above_2_gib_is_read_to_its_last_frame():
    frames, width = 2**31 // 512 + 1000, 512
    start = np.zeros((16000, 64))
    start[:-10, :2] = harness.played_and_recorded(SHORT, 15990)
    with open("long.wav", "wb") as file:
        file.write(struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", 4140 + frames * width, b"WAVEfmt ", 16,
                               3, 64, RATE, RATE * width, width, 64, b"data", frames * width))
        file.write(start.tobytes())
        file.seek(44 + frames * width)
        file.write(struct.pack("<4sI4096x", b"JUNK", 4096))
    found = report("response", "long.wav", "--taps=4", "--set", "output-channels=<1>")
    assert found["offset"] == frames


def test_channels_can_be_chosen():
    frames = harness.played_and_recorded(SHORT)
    harness.write_wav("three.wav", frames[:, [1, 1, 0]])
    harness.run("sox", "-D", "three.wav", "-b", "24", "deep.wav")
    found = report("response", "deep.wav", "--taps=4", "--set", "input-channels=<2>",
                   "--set", "output-channels=<0>")
    assert_allclose(found["coefficients"], [SHORT], atol=0.0005)


def test_delay_and_length_are_found_from_noise_and_from_a_sweep():
    truth = room(300, 2500)
    sweep = 0.14 * signal.chirp(np.arange(3 * RATE) / RATE, 20, 3, 3950, "logarithmic", phi=-90)
    for played in (white(3), sweep):
        write_pair(played, signal.oaconvolve(played, truth))
        assert report(*FILES)["taps"] < 2 * 300
        rate, found = read_audio("path.wav")
        assert rate == RATE and misalignment(found, truth) < -45


def test_frequencies_that_were_not_played_do_not_fill_with_noise():
    truth = np.convolve(room(200, 20), signal.firwin(61, 2500, fs=RATE))
    sweep = 0.2 * signal.chirp(np.arange(3 * RATE) / RATE, 20, 3, 3400, "logarithmic", phi=-90)
    played = sweep * signal.windows.tukey(len(sweep), 0.02)
    write_pair(played, signal.oaconvolve(played, truth))
    sysident(*FILES)
    assert misalignment(read_audio("path.wav")[1], truth) < -25


def test_either_file_may_start_first():
    played, truth = white(50), room(60, 0)
    heard = through(truth, played)
    late = np.r_[np.zeros(45 * RATE), heard[:3 * RATE]]
    for first, second, lead in ((played[:3 * RATE], late, 45), (played, heard[45 * RATE:], -45)):
        write_pair(first, second)
        origin = round(RATE * report(*FILES)["origin"])
        found = read_audio("path.wav")[1]
        assert misalignment(found, np.r_[np.zeros(lead * RATE - origin), truth]) < -45


def test_files_at_two_rates():
    write_audio("played.wav", 44100, noise(44100, 3))
    write_audio("heard.wav", RATE, through(room(40, 100), noise(RATE, 3)))
    found = report(*FILES)
    assert found["rate"] == RATE and found["fit"][0] > 30


def test_many_microphones():
    played = white(1)
    truths = [room(20, 5 + i // 8, i) for i in range(65)]
    write_audio("played.wav", RATE, played)
    write_audio("heard.wav", RATE, np.column_stack([through(h, played) for h in truths]))
    sysident(*FILES)
    found = read_audio("path.wav")[1]
    assert all(misalignment(found[:, i], h) < -60 for i, h in enumerate(truths))


def test_loudspeakers_do_not_hide_each_others_rooms():
    played = [white(8, seed) for seed in (1, 2, 3)]
    truths = [np.r_[np.zeros(9), 0.5, np.zeros(80), 0.1 * room(3000, 0, seed)[1:]]
              for seed in range(3)]
    write_pair(np.column_stack(played),
               sum(signal.oaconvolve(x, h) for x, h in zip(played, truths)))
    sysident(*FILES)
    found = read_audio("path.wav")[1]
    assert all(misalignment(found[:, i], h) < -55 for i, h in enumerate(truths))


def hall(seconds, delay):
    """Falls by 60 dB in that time, and goes on for as long again as it takes to fall by 15."""
    lags = np.arange(int(1.25 * seconds * RATE))
    tail = np.random.default_rng(3).standard_normal(len(lags)) * 10**(-3 * lags / seconds / RATE)
    return np.r_[np.zeros(delay), 0.5, 0.02 * tail]


def test_a_whole_room_and_its_reverberation_time():
    truth = hall(1.5, 100)
    sweep = 0.14 * signal.chirp(np.arange(15 * RATE) / RATE, 5, 15, 4000, "logarithmic", phi=-90)
    for played in (white(15), sweep):
        write_pair(played, signal.oaconvolve(played, truth))
        found = report(*FILES)
        assert misalignment(read_audio("path.wav")[1], truth) < -45
        assert abs(found["reverberation-time"][0][0] - 1.5) < 0.05 and found["drift"] == 0
    assert "Reverberation time from ch0 to ch1: 1." in sysident(*FILES).stdout
    assert "is cut off" in sysident(*FILES, "--length", 0.01).stderr
    assert "limit" in refusal(*FILES, "--length", 200)


def drifting(heard, ppm):
    return signal.resample(np.pad(heard, (0, 1000000 - len(heard))), 1000000 + ppm)


def table_errors(truth):
    """The frequencies, the errors in dB that the table gives, and where its intervals hold."""
    hertz, gain, phase, _, error = read_table("spectrum.csv").T
    found = 10**(gain / 20) * np.exp(1j * np.radians(phase))
    missed = abs(found - signal.freqz(truth, 1, hertz, fs=RATE)[1])
    return hertz, error, missed < 1.73 * 10**(error / 20)


def test_two_clocks():
    truth = np.convolve(hall(0.2, 100), signal.firwin(61, 3300, fs=RATE))
    heard = signal.oaconvolve(white(15), truth)
    for ppm in (200, -37, 1):
        write_pair(white(15), drifting(heard, ppm)[:16 * RATE])
        assert abs(report(*FILES)["drift"] - ppm) < 0.01
        assert misalignment(read_audio("path.wav")[1], truth) < -50


def log_sweep(seconds):
    t = np.arange(seconds * RATE) / RATE
    return 0.14 * signal.chirp(t, 10, seconds, RATE / 2, "logarithmic", phi=-90)


def test_two_clocks_with_a_dead_microphone_or_loudspeaker():
    truth = np.convolve(hall(0.2, 100), signal.firwin(61, 3300, fs=RATE))
    heard = drifting(signal.oaconvolve(white(8), truth), 90)[:9 * RATE]
    write_pair(np.c_[white(8, 1), white(8)], heard)
    assert abs(report(*FILES)["drift"] - 90) < 0.05
    assert misalignment(read_audio("path.wav")[1][:, 1], truth) < -45
    write_audio("played.wav", RATE, white(8))
    write_audio("heard.wav", RATE, np.c_[0.001 * white(9, 2), heard + 0.001 * white(9, 3)])
    assert "little of ch1" in sysident(*FILES).stderr
    assert misalignment(read_audio("path.wav")[1][:, 1], truth) < -45


def test_copies_and_silence_among_the_played_channels_are_left_out():
    truth, played = hall(0.2, 100), white(4)
    dither = 1e-4 * white(4, 1)
    for channels, cause in (((played, played + dither), "a copy"), ((dither, played), "silent")):
        write_pair(np.column_stack(channels), signal.oaconvolve(played, truth))
        said = sysident(*FILES).stderr
        assert cause in said and "warning" not in said
        found = read_audio("path.wav")[1]
        assert found.ndim == 1 and misalignment(found, truth) < -55


def test_a_sweep_over_the_audible_band_is_not_called_uncertain():
    rate = 48000
    for top, warns in ((20000, False), (10000, True)):
        played = 0.3 * signal.chirp(np.arange(3 * rate) / rate, 20, 3, top, "logarithmic", phi=-90)
        played *= signal.windows.tukey(len(played), 0.03)
        heard = signal.oaconvolve(played, room(3000, 100))
        write_audio("played.wav", rate, played)
        write_audio("heard.wav", rate, heard + 0.01 * white(20, 7)[:len(heard)])
        assert ("uncertain" in sysident(*FILES).stderr) == warns


def test_two_clocks_with_sounds_that_repeat():
    truth = np.convolve(hall(0.2, 100), signal.firwin(61, 3300, fs=RATE))
    for played in (np.tile(np.pad(log_sweep(4), (0, RATE)), 3),
                   np.resize(0.2 * signal.max_len_seq(14)[0] - 0.1, 15 * RATE)):
        write_pair(played, drifting(signal.oaconvolve(played, truth), 180)[:16 * RATE])
        assert abs(report(*FILES)["drift"] - 180) < 0.01
        assert misalignment(read_audio("path.wav")[1], truth) < -50


def test_two_clocks_do_not_smear_one_long_sweep():
    truth, played = hall(0.2, 100), log_sweep(100)
    write_pair(played, drifting(signal.oaconvolve(played, truth), 180)[:101 * RATE])
    assert abs(report(*FILES)["drift"] - 180) < 5
    assert abs(read_audio("path.wav")[1]).max() > 0.6 * truth.max()


def test_a_sweep_of_over_a_million_frames_keeps_its_highest_band():
    truth, played = hall(0.5, 100), log_sweep(160)
    write_pair(played, signal.oaconvolve(played, truth))
    sysident(*FILES)
    assert misalignment(read_audio("path.wav")[1], truth) < -55


def test_the_table_shows_a_recording_that_ends_with_the_sweep():
    truth, played = hall(1, 100), log_sweep(15)
    write_pair(played, through(truth, played))
    sysident(*FILES, "--table", "spectrum.csv")
    hertz, _, covered = table_errors(truth)
    assert covered.mean() > 0.9 and covered[hertz > 3500].mean() > 0.8


def cough(heard, second):
    burst = signal.lfilter([1], [1, -0.8], white(0.5, 9))
    return heard + np.pad(burst, (second * RATE, len(heard) - second * RATE - len(burst)))


def test_a_cough_or_an_offset_costs_neither_the_tail_nor_the_errors():
    truth = hall(1, 100)
    for played in (white(15), np.tile(np.pad(log_sweep(4), (0, RATE)), 3)):
        heard = signal.oaconvolve(played, truth)
        write_pair(played, heard)
        sysident(*FILES, "--table", "spectrum.csv")
        clean_error = np.median(read_table("spectrum.csv")[:, 4])
        for disturbed in (cough(heard, 8), heard + 0.05):
            write_pair(played, disturbed)
            done = sysident(*FILES, "--table", "spectrum.csv")
            assert misalignment(read_audio("path.wav")[1], truth) < -55
            assert abs(np.median(read_table("spectrum.csv")[:, 4]) - clean_error) < 2
            assert "ch1: 1.0" in done.stdout or "ch1: 0.99" in done.stdout
            assert not done.stderr


def test_a_cough_in_a_single_sweep_is_named_and_shows_in_the_table():
    truth, played = hall(0.5, 100), log_sweep(15)
    write_pair(played, cough(signal.oaconvolve(played, truth), 10))
    assert "was disturbed while" in sysident(*FILES, "--table", "spectrum.csv").stderr
    hertz, error, _ = table_errors(truth)
    assert error[(hertz > 500) & (hertz < 600)].mean() > np.median(error) + 40
    found = read_audio("path.wav")[1]
    assert len(found) < 1.5 * len(truth) and misalignment(found, truth) < -20
    assert "cut off" not in sysident(*FILES, "--length", 1).stderr


def test_a_cough_does_not_hide_a_room_from_a_sound_with_weak_bands():
    truth = hall(0.4, 100)
    played = signal.sosfilt(signal.butter(2, 100, fs=RATE, output="sos"), white(20))
    heard = signal.oaconvolve(played, truth)
    burst = np.pad(white(0.5, 9), (8 * RATE, 20 * RATE))[:len(heard)]
    write_pair(played, heard + burst)
    sysident(*FILES)
    made = through(read_audio("path.wav")[1], played)
    assert decibels(made - heard[:len(made)]) < decibels(heard) - 45


def test_a_faint_late_echo_is_found_in_noise():
    truth = np.zeros(6000)
    truth[[100, -1]] = 0.5, 0.03
    heard = signal.oaconvolve(white(5), truth)
    write_pair(white(5), heard + 0.1 * white(6, 5)[:len(heard)])
    sysident(*FILES)
    assert abs(read_audio("path.wav")[1][len(truth) - 1] - 0.03) < 0.005


def test_a_lone_echo_is_found_after_seconds():
    truth = np.zeros(5 * RATE)
    truth[[100, -1]] = 0.5, 0.03
    heard = signal.oaconvolve(white(8), truth)
    write_pair(white(8), heard + 0.01 * white(13, 5)[:len(heard)])
    sysident(*FILES)
    assert abs(read_audio("path.wav")[1][len(truth) - 1] - 0.03) < 0.001


def test_a_sound_that_repeats_does_not_repeat_the_response():
    truth, played = hall(0.1, 100), np.tile(np.pad(log_sweep(2), (0, RATE)), 3)
    write_pair(played, np.pad(signal.oaconvolve(played, truth), (0, RATE)))
    assert report(*FILES)["taps"] < 2 * len(truth)


def test_a_hum_does_not_empty_the_frequencies_beside_it():
    truth = signal.lfilter([0.3], [1, -0.7], hall(1, 100))
    played = signal.lfilter([0.3], [1, -0.9], white(15))
    heard = signal.oaconvolve(played, truth)
    hum = 0.03 * np.sin(2 * np.pi * 50.3 / RATE * np.arange(len(heard)))
    write_pair(played, heard + 0.03 * white(17, 5)[:len(heard)] + hum)
    taps = report(*FILES)["taps"]
    found = read_audio("path.wav")[1]
    sysident(*FILES, "--taps", taps)
    plain = read_audio("path.wav")[1]
    beside = np.r_[40:46:0.5, 55:61:0.5]
    ours, theirs, true = (signal.freqz(h, 1, beside, fs=RATE)[1] for h in (found, plain, truth))
    assert decibels(abs(ours - true)) < decibels(abs(theirs - true)) + 6


def test_a_hum_neither_lengthens_the_response_nor_escapes_the_table():
    truth = hall(0.2, 100)
    heard = signal.oaconvolve(white(15), truth)
    write_pair(white(15), heard + 0.03 * np.sin(2 * np.pi * 50.3 / RATE * np.arange(len(heard))))
    assert report(*FILES, "--table", "spectrum.csv")["taps"] < 2 * len(truth)
    assert table_errors(truth)[2].mean() > 0.9


def test_a_rumble_does_not_shrink_the_bands_that_were_played_softly():
    truth, played = hall(0.2, 100), signal.lfilter([0.01], [1, -1.8, 0.81], white(10))
    heard = signal.oaconvolve(played, truth)
    rumble = signal.lfilter([1e-3], [1, -1.98, 0.9801], white(11, 5))
    write_audio("played.wav", RATE, played)
    write_audio("heard.wav", RATE, heard + 0.01 * rumble[:len(heard)])
    sysident(*FILES)
    assert misalignment(read_audio("path.wav")[1], truth) < -30


def test_lags_that_hold_only_noise_are_emptied():
    truth = signal.lfilter([0.3], [1, -0.7], hall(1, 100))
    played = signal.lfilter([0.3], [1, -0.9], white(15))
    heard = signal.oaconvolve(played, truth)
    write_pair(played, heard + 0.01 * white(17, 5)[:len(heard)])
    taps = report(*FILES)["taps"]
    found = misalignment(read_audio("path.wav")[1], truth)
    sysident(*FILES, "--taps", taps)
    assert found < misalignment(read_audio("path.wav")[1], truth) - 2


def test_the_table_is_the_spectrum():
    truth = room(30, 700)
    write_pair(white(3), through(truth, white(3)))
    sysident(*FILES, "--table", "spectrum.csv")
    hertz, gain, phase = read_table("spectrum.csv").T[:3]
    assert hertz[0] == 0 and hertz[-1] == RATE / 2
    found = 10**(gain / 20) * np.exp(1j * np.radians(phase))
    error = found - signal.freqz(truth, 1, hertz, fs=RATE)[1]
    assert decibels(abs(error)) < -60


def test_the_table_says_how_far_each_frequency_holds():
    truth, played = hall(0.3, 0), signal.lfilter([1], [1, 0.8], white(10))
    rumble = signal.lfilter([0.01], [1, -0.95], white(11, 5))
    heard = signal.oaconvolve(played, truth)
    write_pair(played, heard + rumble[:len(heard)])
    sysident(*FILES, "--length", len(truth) / RATE, "--table", "spectrum.csv", "--plot", "room.png")
    hertz, _, covered = table_errors(truth)
    coherence = read_table("spectrum.csv")[:, 3]
    assert 0.92 < covered.mean() < 0.98 and covered[hertz < 400].mean() > 0.85
    assert coherence[hertz < 50].mean() < 0.85 and coherence[hertz > 2000].mean() > 0.99
    panel = imread("room.png")[445:560, 545:945]
    rows, columns = (panel[:, :, 2] - panel[:, :, 0] > 0.3).nonzero()
    assert rows[columns < 20].mean() > rows[columns > 380].mean() + 10, "no coherence is drawn"


def test_causes_are_named():
    frames = harness.played_and_recorded(SHORT)
    harness.write_wav("mono.wav", frames[:, :1])
    harness.write_wav("swapped.wav", frames[:, ::-1])
    harness.write_wav("twice.wav", frames[:, [0, 0]])
    write_pair(white(2), white(2, 1))
    for files, cause in ((["mono.wav"], "channel"), (["swapped.wav"], "swapped"),
                         (["twice.wav"], "identical"), (FILES[1:3], "explains nothing")):
        assert cause in refusal("response", *files)
    assert "--iq" in refusal("response", "mono.wav", "--iq", 1000000, status=2)
    sysident("response", "swapped.wav", "--set", "input-channels=<1>")


def test_the_picture_shows_the_response():
    harness.write_wav("probe.wav", harness.played_and_recorded(SHORT))
    sysident("response", "probe.wav", "--taps", 64, "--set", "delay=1", "--plot", "path.png")
    pixels = imread("path.png")
    assert pixels.shape[:2] == (600, 960)
    rows, columns = colour_mask(pixels[68:275, :480], "0072b2").nonzero()
    assert columns[rows.argmin()] - columns.min() < 5, "the first tap is not the highest"


def test_the_heading_counts_the_recorded_frames():
    played = noise(8000, 1)
    write_audio("played.wav", 8000, played)
    write_audio("recorded.wav", 8000, through([0.5, 0.2], played))
    text = sysident("response", "played.wav", "recorded.wav", "--taps", 100).stdout
    assert text.startswith("The response after 8000 frames"), text


harness.main(globals())
