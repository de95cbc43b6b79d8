"""sysident apply."""

from pathlib import Path

import harness
import numpy as np
from command import (decibels, lag, noise, read_audio, read_table, refusal, room, steps, sysident,
                     through, write_audio, write_log)
from numpy.testing import assert_allclose
from scipy import signal

ON_LOG = ("apply", "model.jsonl", "other.csv", "--save", "out.csv")
ON_AUDIO = ("apply", "path.wav", "in.wav", "--save", "out.wav")


def fit_plant(*words):
    """Returns another run of the plant, which starts away from rest."""
    random = np.random.default_rng(1)
    u = steps(random, 900, 5)
    y = 20 + lag(u, 2, 10) + 0.001 * random.normal(size=900)
    write_log("log.csv", 'time,"u, in V",y', range(500), u[:500], y[:500])
    sysident("fit", "log.csv", "--input", '"u, in V"', "--output", "y", "--order=1",
             "--save", "model.jsonl", "--dead-time=1", *words)
    return u[500:], y[500:]


def test_a_log_is_simulated_in_its_own_order_and_across_a_blank():
    u, y = fit_plant()
    write_log("other.csv", 'y,"u, in V",time', np.where(np.arange(400) == 99, np.nan, y)[::-1],
              u[::-1], range(399, -1, -1))
    sysident(*ON_LOG, "--plot", "out.png")
    out = read_table("out.csv")[::-1, 0]
    assert np.isnan(out[0]) and Path("out.png").stat().st_size > 10000
    assert_allclose(out[1:], y[1:], atol=0.006)


def test_a_log_of_inputs_alone_starts_at_rest():
    fit_plant()
    u = np.repeat([1.0, 3.0], 100)
    write_log("other.csv", "plan", u)
    sysident(*ON_LOG, "--input", "plan")
    assert_allclose(read_table("out.csv")[1:, 0], 22 + lag(u - 1, 2, 10)[1:], atol=0.005)
    assert "no column" in refusal(*ON_LOG)


def test_a_log_at_another_period_is_resampled():
    fit_plant()
    u = np.repeat([0.0, 1.0], 200)
    write_log("other.csv", 'time,"u, in V"', np.arange(400) / 4, u)
    assert "resampled" in sysident(*ON_LOG).stderr
    assert_allclose(read_table("out.csv")[4::4, 0], 20 + lag(u, 2, 40)[4::4], atol=0.005)


def test_predictions_one_row_ahead():
    u, y = fit_plant("--set", "noise-model=none")
    write_log("other.csv", '"u, in V",y', u, y)
    sysident(*ON_LOG, "--set", "output=prediction")
    b, a, c = harness.read_reports("model.jsonl")[-1]["coefficients"][0]
    assert_allclose(read_table("out.csv")[:, 0], np.r_[np.nan, b * u[:-1] + a * y[:-1] + c],
                    rtol=1e-9)


def test_a_long_response_filters_each_channel():
    path, sound = room(30000, 100), np.column_stack([noise(16000, 6, seed) for seed in (1, 2)])
    write_audio("path.wav", 16000, path)
    write_audio("in.wav", 16000, sound)
    sysident(*ON_AUDIO, "--plot", "out.png")
    assert_allclose(read_audio("out.wav")[1].T, [through(path, one) for one in sound.T], atol=1e-6)


def test_audio_at_another_rate_keeps_it_and_the_true_gain():
    write_audio("path.wav", 16000, [0.5] + [0] * 15 + [0.25])
    sound = noise(48000, 1)[:-1]
    write_audio("in.wav", 48000, sound)
    sysident(*ON_AUDIO)
    rate, out = read_audio("out.wav")
    assert rate == 48000 and len(out) == len(sound)
    assert decibels(out - through([0.5] + [0] * 47 + [0.25], sound)) < decibels(sound) - 40


def test_depth_is_kept_to_the_bit_unless_it_would_clip():
    harness.write_wav("in.wav", noise(8000, 1)[:, None])
    sound = read_audio("in.wav")[1]
    for gain, bits in ((1, 16), (8, 32)):
        write_audio("path.wav", 8000, [gain])
        sysident(*ON_AUDIO)
        assert int(harness.run("soxi", "-b", "out.wav")) == bits
        assert_allclose(read_audio("out.wav")[1], gain * sound, atol=5e-6)


def test_an_identlog_model_with_feedback_filters_audio():
    sound = noise(8000, 3)
    heard = signal.lfilter([0, 0, 0.2], [1, -0.7], sound)
    write_audio("both.wav", 8000, np.column_stack([sound, heard]))
    harness.launch("filesrc location=both.wav ! wavparse ! rlsident taps=1 delay=2 feedback=1"
                   " ! identlog location=model.jsonl ! fakesink")
    write_audio("in.wav", 8000, sound)
    sysident("apply", "model.jsonl", "in.wav", "--save", "out.wav")
    assert_allclose(read_audio("out.wav")[1], heard, atol=1e-6)
    sysident("apply", "model.jsonl", "both.wav", "--save", "out.wav", "--set", "output=residual")
    assert decibels(read_audio("out.wav")[1]) < -120


def test_a_response_filters_a_log():
    write_audio("path.wav", 8000, [0.5, 0.25])
    write_log("other.csv", "a,b", range(20), np.arange(20) % 3)
    sysident("apply", "path.wav", "other.csv", "--input", "b", "--save", "out.csv")
    assert_allclose(read_table("out.csv")[:, 0], through([0.5, 0.25], np.arange(20) % 3), atol=1e-6)


harness.main(globals())
