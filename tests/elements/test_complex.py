"""rlsident complex=true, on I/Q files."""

import re
from pathlib import Path

import harness
import iq
import numpy as np
from iq import CHANNEL, NOISE, RATE, qpsk, receive


def source(name, *signals, form="f32le"):
    """Writes the signals as the channels of one raw file."""
    frames = np.column_stack(signals).view(float)
    bits = int(form[1:3])
    scale, kind = (2**(bits - 1), "i") if form[0] == "s" else (1, "f")
    (frames * scale).astype(f"<{kind}{bits // 8}").tofile(name)
    return (f"filesrc location={name} ! rawaudioparse pcm-format={form} sample-rate={RATE} "
            f"num-channels={frames.shape[1]}")


def fit(start, settings, log="fit.jsonl"):
    harness.launch(f"{start} ! rlsident {settings} ! identlog location={log} "
                   "! filesink location=out.raw")
    return harness.read_reports(log)[-1]


def test_every_format():
    sent = qpsk(4000)
    for form, kind, scale in (("s16le", "<i2", 2**15), ("s32le", "<i4", 2**31), ("f32le", "<f4", 1),
                              ("f64le", "<f8", 1)):
        found = fit(source("in.raw", sent / 4, receive(sent, 0.004) / 4, form=form),
                    "complex=true taps=6")
        assert iq.distance(iq.taps_of(found), CHANNEL) < 0.01
        assert abs(found["carrier-offset"] - 0.004 * RATE) < 3
        residual = np.fromfile("out.raw", kind).reshape(len(sent), 2) @ [4, 4j] / scale
        assert abs(np.std(residual[2000:]) / NOISE - 1) < 0.1, form


def test_a_table_and_the_summary():
    sent = qpsk(2000)
    np.savetxt("in.csv", np.column_stack([sent, receive(sent, 0.002, noise=1e-3)]).view(float),
               delimiter=",", header="ti,tq,ri,rq", comments="")
    for taps in 4, 50:
        text = harness.launch(f"filesrc location=in.csv ! csvparse rate=1000 "
                              f"! rlsident complex=true taps={taps} ! identlog ! csvenc "
                              "! filesink location=out.csv")
        real, imag, size, angle = map(float, re.search(
            r"\(ti, tq\)\[t-1\] +(\S+) +(\S+)j .*\((\S+) at (\S+) degrees", text).groups())
        assert abs(real + 1j * imag - CHANNEL[1]) < 0.01, text
        assert abs(size * np.exp(1j * np.radians(angle)) - CHANNEL[1]) < 0.01, text
        assert abs(float(re.search(r"Carrier offset: (\S+) Hz", text)[1]) - 2) < 1e-3, text
    assert "50 taps from lag 0" in text and "lags 0 to 3" in text, text
    assert Path("out.csv").read_text().startswith('"ri residual","rq residual"\n')


def test_a_fit_in_two_parts():
    for settings, length, tolerance in (("taps=6", 6000, 1e-7),
                                        ("taps=6 target-delay=1", 6000, 1e-7),
                                        ("taps=4100", 60000, 1e-3)):
        sent = qpsk(length)
        received, cut = receive(sent, 1e-3), length * 3 // 4 + 5
        whole = fit(source("in.raw", sent, received), f"complex=true {settings}")
        fit(source("in.raw", sent[:cut], received[:cut]), f"complex=true {settings}", "first.jsonl")
        resumed = fit(source("in.raw", sent[cut:], received[cut:]), "model-location=first.jsonl")
        gap = np.abs(iq.taps_of(resumed) - iq.taps_of(whole)).max()
        assert gap < tolerance, (settings, gap)
        assert abs(resumed["carrier-offset"] - whole["carrier-offset"]) < 1000 * tolerance
        wanted = np.r_[[0] * whole["target-delay"], CHANNEL]
        assert iq.distance(iq.taps_of(whole)[:6], wanted) < 0.02


def test_an_equaliser_in_two_pipelines():
    """The lines of docs/radio.md."""
    symbols = qpsk(4000)
    received = receive(symbols, 0.006)
    iq.write("training.cf32", symbols[:1000])
    iq.write("received.cf32", received[:1000])
    iq.write("payload.cf32", received[1000:])
    page = (harness.CHECKOUT / "docs/radio.md").read_text(encoding="utf-8")
    harness.run("bash", "-e", "-c", re.search(r"^iq=.*?(?=^```)", page, re.M | re.S)[0])
    assert iq.symbol_errors(iq.read("symbols.cf32")[10:], symbols[1000:-10]) == 0


def test_a_model_without_its_imaginary_parts_is_refused():
    start = source("in.raw", qpsk(200), receive(qpsk(200), 0))
    fit(start, "complex=true taps=4")
    Path("cut.jsonl").write_text(Path("fit.jsonl").read_text().replace("coefficients-imag", "gone"))
    assert "coefficients-imag" in harness.run(
        "gst-launch-1.0", "-q", *f"{start} ! rlsident model-location=cut.jsonl ! fakesink".split(),
        fails=True)


harness.main(globals())
