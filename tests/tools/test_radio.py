"""sysident response --iq, and sysident apply --iq."""

from pathlib import Path

import harness
import iq
import numpy as np
from command import read_audio, read_table, refusal, report, sysident, write_audio, write_log
from iq import CHANNEL, NOISE, RATE, qpsk, receive
from scipy import signal

FILES = ("--iq", RATE, "sent.cf32", "received.cf32")
FIT = 20 * np.log10(np.linalg.norm(CHANNEL) / NOISE)


def measure(sent, received, *words):
    iq.write("sent.cf32", sent)
    iq.write("received.cf32", received)
    return report("response", *FILES, *words)


def expect(found, lag, offset, tap_error=0.01, offset_error=1e-5):
    first = round(found["origin"] * RATE) + found["delay"]
    assert lag - 3 <= first <= lag and found["taps"] < 10, (first, found["taps"])
    assert iq.distance(iq.taps_of(found), np.r_[np.zeros(lag - first), CHANNEL]) < tap_error
    assert abs(found["carrier-offset"] / RATE - offset) < offset_error, found["carrier-offset"]


def test_either_file_may_start_first_at_any_offset():
    sent = qpsk(6000)
    for lag, offset in (0, 0), (17, 0.01), (9000, -0.0043), (-2500, -0.01):
        found = measure(sent, receive(np.r_[np.zeros(max(lag, 0)), sent][max(-lag, 0):], offset))
        expect(found, lag, offset, offset_error=1e-6)
        assert abs(found["fit"][0] - FIT) < 0.3, found["fit"]


def test_a_drifting_offset():
    sent = qpsk(20000)
    found = measure(sent, receive(sent, np.linspace(0.004, 0.006, len(sent))))
    expect(found, 0, 0.006)
    assert abs(found["fit"][0] - FIT) < 1, found["fit"]


def test_the_fit_of_bursts():
    for on, period, offset in (200, 1000, 0.004), (1000, 4000, 0), (8, 40, -0.0073):
        sent = qpsk(20000) * (np.arange(20000) % period < on)
        found = measure(sent, receive(sent, offset))
        assert abs(found["fit"][0] - FIT - 10 * np.log10(on / period)) < 0.5, found["fit"]


def bursts(on, period, seed=0):
    return qpsk(20000, seed) * (np.arange(20000) % period < on)


def test_sparse_bursts_give_the_offset_and_not_one_a_burst_rate_away():
    once = bursts(64, 20000)
    for sent, offset in ((bursts(100, 2000), 0.0043), (bursts(32, 2000, 1), -0.0091),
                         (np.tile(once[:2500], 8), 0.0007)):
        expect(measure(sent, receive(sent, offset)), 0, offset, offset_error=1e-6)
    expect(measure(once, receive(once, 0.002)), 0, 0.002, 0.02, 1e-4)
    sent = bursts(100, 2000)
    expect(measure(sent, receive(sent[5000:], 0.0043)), -5000, 0.0043, offset_error=1e-6)
    iq.write("received.cf32", receive(bursts(100, 2000, 1), 0))
    assert "No response" in refusal("response", *FILES)


def test_bursts_with_their_own_phases_and_offsets():
    sent, which = bursts(100, 2000), np.arange(20000) // 2000
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(10))[which]
    for offsets in np.full(10, 0.004), 0.004 + 5e-4 * np.sin(np.arange(10)):
        found = measure(sent, receive(sent * phases, offsets[which]))
        expect(found, 0, offsets[-1], offset_error=5e-5)
        assert abs(found["fit"][0] - FIT - 10 * np.log10(100 / 2000)) < 0.5, found["fit"]


def test_echoes_far_from_the_strongest_path():
    sent = qpsk(12000)
    for channel in np.r_[1, np.zeros(700), 0.2], np.r_[0.3, np.zeros(600), 1j]:
        found = measure(sent, receive(sent, 0.003, channel))
        assert found["delay"] == 0 and iq.distance(iq.taps_of(found), channel) < 0.02


def test_the_long_engine_may_be_chosen():
    sent = qpsk(6000)
    expect(measure(sent, receive(sent, 0.004), "--set", "engine=long"), 0, 0.004)


def test_a_receivers_constant_is_left_out():
    sent = qpsk(1500)
    found = measure(sent, receive(sent, 0.003) + 0.2 - 0.1j)
    expect(found, 0, 0.003)
    assert abs(found["fit"][0] - FIT) < 0.5, found["fit"]


def test_a_short_preamble_before_a_payload_in_a_long_capture():
    for length, noise in (32, NOISE), (127, 0.3):
        sent = qpsk(length, 1)
        air = np.r_[np.zeros(70001), sent, qpsk(500, 2), np.zeros(30000)]
        found = measure(sent, receive(air, 0.008, noise=noise))
        expect(found, 70001, 0.008, 0.04 + noise / 2, 4e-4)


def test_a_response_as_long_as_a_short_preamble_allows():
    sent = qpsk(24, 4)
    for channel in np.r_[CHANNEL[1:], CHANNEL / 2, 0.2], np.r_[0.2, CHANNEL / 2, CHANNEL[1:]]:
        found = measure(sent, receive(sent, 0.005, channel), "--taps", 8)
        assert found["origin"] == found["delay"] == 0
        assert iq.distance(iq.taps_of(found), channel) < 2 * NOISE


def test_a_chirp_gets_the_smallest_offset_that_fits():
    sent = np.exp(-1j * np.pi * np.arange(353) * np.arange(1, 354) / 353)
    expect(measure(sent, receive(np.r_[np.zeros(90), np.tile(sent, 9)], 2e-4)), 90, 2e-4)


def test_one_slow_chirp_is_fitted_over_its_whole_band():
    sent = np.exp(0.95j * np.pi * np.arange(-20000, 20000)**2 / 40000)
    found = measure(sent, receive(np.r_[np.zeros(50), sent], 0))
    expect(found, 50, 0, offset_error=1e-9)
    assert abs(found["fit"][0] - FIT) < 0.5, found["fit"]


def test_an_oversampled_signal():
    sent = signal.upfirdn(signal.firwin(65, 0.25) * 4, qpsk(1500), 4)
    channel = np.r_[np.zeros(40), 0.8j, np.zeros(6), 0.4]
    found = measure(sent, receive(sent, -0.007, channel), "--table", "table.csv")
    assert abs(found["carrier-offset"] / RATE + 0.007) < 1e-6 and found["taps"] < 16
    hertz, gain, _, coherence, error = read_table("table.csv").T
    inside = np.abs(hertz) < 0.09 * RATE
    wanted = 20 * np.log10(np.abs(signal.freqz(channel, worN=hertz, fs=RATE)[1]))
    assert np.abs(gain - wanted)[inside].max() < 0.2
    assert coherence[inside].min() > 0.99 and coherence[:100].mean() < 0.1
    assert error[inside].max() < error[:100].min() - 30


def test_a_sequence_that_is_sent_over_and_over():
    for period in 63, 500, 3000:
        once = qpsk(period, 3)
        air = np.tile(once, 9000 // period)
        received = receive(np.r_[np.zeros(777), air, np.zeros(3000)], 0.009)
        for sent in once, air:
            found = measure(sent, received)
            expect(found, 777, 0.009, offset_error=1e-6)
            assert found["updates"] > 8500
        found = measure(once, received[777 + period + 20:7000])
        expect(found, period - 20 if found["delay"] else -20, 0.009)
        assert found["updates"] > 6000 - period


def test_repeats_that_are_faint_or_shaped():
    once = qpsk(31, 3)
    found = measure(once, receive(np.tile(once, 200), -0.005, noise=1.5))
    assert found["updates"] > 6000 and abs(found["carrier-offset"] / RATE + 0.005) < 1e-4
    sent = signal.upfirdn(signal.firwin(25, 0.5) * 2, np.tile(qpsk(127), 20), 2)
    found = measure(sent, receive(np.r_[np.zeros(3000), sent, np.zeros(3000)], 0.004))
    expect(found, 3000, 0.004, tap_error=0.1)


def test_what_it_prints_and_saves():
    sent = qpsk(3000)
    received = receive(np.r_[0, 0, sent], 0.002)
    found = measure(sent, received, "--taps", 8, "--save", "taps.wav", "--table", "table.csv",
                    "--plot", "picture.png")
    wanted = np.r_[0, 0, CHANNEL, 0, 0]
    assert found["delay"] == 0 and np.abs(iq.taps_of(found) - wanted).max() < 0.01
    assert np.allclose(read_audio("taps.wav")[1] @ [1, 1j], iq.taps_of(found), atol=1e-6)
    hertz, gain, phase = read_table("table.csv").T[:3]
    assert hertz[0] == -RATE / 2 and np.allclose(
        10**(gain / 20) * np.exp(1j * np.radians(phase)),
        signal.freqz(iq.taps_of(found), worN=hertz, fs=RATE)[1], atol=1e-5)
    text = sysident("response", *FILES, "--length", 8 / RATE, "--save", "taps.cf32").stdout
    assert "Carrier offset: 2000" in text or "Carrier offset: 1999" in text, text
    assert "(0.85" in text and "Fit:" in text, text
    assert np.allclose(iq.read("taps.cf32"), iq.taps_of(found), atol=1e-6)

    sysident("response", *FILES, "--save", "model.jsonl")
    for model, made in ("model.jsonl", received), ("taps.wav", np.convolve(sent, wanted)):
        sysident("apply", "--iq", RATE, model, "sent.cf32", "--save", "out.cf32", "--plot", "a.png")
        assert np.std(iq.read("out.cf32") - made[:len(sent)]) < 1.1 * NOISE


def equalise(name):
    sysident("apply", "--iq", RATE, "equaliser.jsonl", name, "--save", "symbols.cf32")
    assert Path("symbols.cf32").stat().st_size == Path(name).stat().st_size
    return iq.read("symbols.cf32")


def test_an_equaliser_puts_each_symbol_in_its_place():
    training, payload = qpsk(1000), qpsk(3000, 1)
    air = np.r_[training, payload, np.zeros(50)]
    for lag, cut, words in (0, 1000, ()), (4321, 5321, ("--taps", 31)), (7, 1000, ()):
        capture = receive(np.r_[np.zeros(lag), air], 0.006)
        iq.write("payload.cf32", capture[cut:])
        found = measure(training, capture[:cut], "--equaliser", "--save", "equaliser.jsonl", *words)
        assert found["fit"][0] > 24
        assert iq.symbol_errors(equalise("payload.cf32")[:3000], payload) == 0
    for lag in 4321, -300:
        capture = receive(np.r_[np.zeros(max(lag, 0)), air, np.zeros(300)][max(-lag, 0):], -0.01)
        measure(training, capture, "--equaliser", "--save", "equaliser.jsonl")
        assert iq.symbol_errors(equalise("received.cf32")[400:4000], air[400:4000]) == 0


def test_an_equaliser_is_as_good_at_the_start_of_a_payload():
    air = qpsk(4000)
    capture = receive(air, 0.004, np.r_[1, np.zeros(15), 0.5], noise=0.01)
    iq.write("payload.cf32", capture[3000:])
    measure(air[:3000], capture[:3000], "--equaliser", "--save", "equaliser.jsonl")
    assert np.abs(equalise("payload.cf32") - air[3000:])[:100].max() < 0.1


def test_an_equaliser_prints_the_received_offset_and_stores_its_own():
    sent = qpsk(3000)
    found = measure(sent, receive(sent, 0.0045), "--equaliser")
    assert abs(found["carrier-offset"] + 4500) < 10, found["carrier-offset"]
    text = sysident("response", *FILES, "--equaliser").stdout
    assert abs(float(text.split("Carrier offset:")[1].split()[0]) - 4500) < 10, text


def test_files_that_are_no_capture_of_what_was_sent():
    sent = qpsk(2000)
    iq.write("sent.cf32", sent)
    parts = np.column_stack([sent.real, sent.imag])
    write_audio("sound.wav", 8000, parts)
    for content, cause in ((b"", "is empty"), (bytes(800), "is silent"),
                           (sent.astype("<c8").tobytes()[:-3], "no multiple of the 8"),
                           ((3000 * parts).astype("<i2").tobytes(), "integers or doubles"),
                           ((128 + 2 * parts).astype("u1").tobytes(), "integers or doubles"),
                           (receive(sent, 0).tobytes(), "integers or doubles"),
                           (b"0.7,0.7\n" * 50, "is text"),
                           (Path("sound.wav").read_bytes(), "is a WAV file"),
                           (qpsk(1).astype("<c8").tobytes(), "No response"),
                           (qpsk(9000, 1).astype("<c8").tobytes(), "No response")):
        Path("received.cf32").write_bytes(content)
        assert cause in refusal("response", *FILES), cause
    for name, seed in ("sent.cf32", 1), ("received.cf32", 2):
        iq.write(name, signal.upfirdn(signal.firwin(129, 0.125), qpsk(400, seed), 8))
    assert "No response" in refusal("response", *FILES)


def test_other_jobs_refuse_a_complex_model_by_name():
    sent = qpsk(500)
    measure(sent, receive(sent, 0), "--save", "model.jsonl")
    write_audio("both.wav", 8000, np.column_stack([sent.real, sent.imag]))
    write_log("log.csv", "u,y", sent.real, sent.imag)
    harness.launch("identtestsrc num-buffers=2 ! rlsident target-delay=2 "
                   "! identlog location=late.jsonl ! fakesink")
    columns = ("log.csv", "--input", "u", "--output", "y")
    for model, cause in ("model.jsonl", "is complex"), ("late.jsonl", "target-delay"):
        for name in "both.wav", "log.csv":
            assert cause in refusal("apply", model, name, "--save", "out")
        for job in ("fit", *columns), ("response", "both.wav"):
            assert cause in refusal(*job, "--set", f"model-location={model}")
    for job in ("fit", *columns), ("regimes", *columns), ("response", "both.wav"):
        for name, value in ("complex", "true"), ("target-delay", 2):
            assert name in refusal(*job, "--set", f"{name}={value}", status=2)
    assert "is real" in refusal("apply", "--iq", RATE, "late.jsonl", "sent.cf32", "--save", "out")


harness.main(globals())
