"""Streams with values missing, and streams from which nothing can be learnt."""

import re
from pathlib import Path

import harness
import numpy
from numpy.testing import assert_allclose, assert_array_equal

ELEMENTS = ("rlsident", "jmlsident")
ARX = "taps=2 feedback=1 intercept=true"
TABLE = "filesrc location=log.csv ! csvparse columns=drive,level"
RAW = "filesrc location=log.raw ! rawaudioparse pcm-format=f32le sample-rate=1 num-channels=2"
NOISE = 0.02


def simulated(seed, length=600):
    drive, noise = numpy.random.default_rng(seed).normal(size=(2, length))
    level = numpy.full(length, 50.0)
    for t in range(1, length):
        level[t] = 25 + 0.5 * level[t - 1] + drive[t] - 0.3 * drive[t - 1] + NOISE * noise[t]
    return numpy.column_stack([drive, level])


def filtered(seed):
    drive = simulated(seed)[:, 0]
    return numpy.column_stack([drive, numpy.convolve(drive, [2, -1])[:len(drive)]])


def write(rows):
    lines = [",".join("" if numpy.isnan(cell) else repr(cell) for cell in row)
             for row in rows.tolist()]
    Path("log.csv").write_text("\n".join(["drive,level", *lines, ""]))
    rows.astype("<f4").tofile("log.raw")


def store_model(element):
    write(simulated(1))
    harness.launch(f"{TABLE} ! {element} {ARX} ! identlog location=model.jsonl ! fakesink")


def with_blanks():
    """The rows that then lack a prediction are 0, 251, 400 and 401."""
    rows = simulated(2)
    rows[250, 1] = rows[400, 0] = numpy.nan
    write(rows)
    return rows


def frozen(element, properties=""):
    return f"{element} model-location=model.jsonl adapt=false {properties}"


def test_rows_without_history_are_not_scored():
    for element in ELEMENTS:
        store_model(element)
        with_blanks()
        summary = harness.launch(f"{TABLE} ! {frozen(element)} ! identlog "
                                 "! identlog location=check.jsonl ! fakesink")
        reports = harness.read_reports("check.jsonl")
        assert [report["scored"][0] for report in reports] == [99, 100, 98, 100, 98, 100]
        assert_allclose([report["residual-rms"][0] for report in reports], NOISE, rtol=0.3)
        assert_allclose([report["output-rms"][0] for report in reports], 50, rtol=0.02)
        fit = re.search(r"last 500 frames.*\n.*residual rms (\S+), in the 496 that", summary)
        assert fit, summary
        assert_allclose(float(fit[1]), NOISE, rtol=0.15)


def test_a_table_gets_nan_where_there_is_no_prediction():
    for element in ELEMENTS:
        store_model(element)
        with_blanks()
        for output, empty in (("prediction", [0, 251, 400, 401]),
                              ("residual", [0, 250, 251, 400, 401])):
            run = frozen(element, f"output={output}")
            harness.launch(f"{TABLE} ! queue ! {run} ! filesink location=from.raw")
            harness.launch(f"{RAW} ! {run} ! queue ! csvenc ! filesink location=to.csv")
            wanted = simulated(2)[:, 1] if output == "prediction" else numpy.zeros(600)
            wanted[empty] = numpy.nan
            for found in (numpy.fromfile("from.raw"),
                          numpy.genfromtxt("to.csv", delimiter=",")[-600:]):
                assert_allclose(found, wanted, atol=5 * NOISE)


def test_audio_gets_no_nan():
    store_model("rlsident")
    with_blanks()
    for output in ("prediction", "residual"):
        harness.launch(f"{RAW} ! audioconvert ! audio/x-raw,format=F64LE "
                       f"! {frozen('rlsident', 'output=' + output)} ! filesink location=out.raw")
        found = numpy.fromfile("out.raw")
        assert len(found) == 600 and numpy.isfinite(found).all() and found[400] == 0


def test_inputs_alone_are_enough_to_predict():
    rows = filtered(1) + [0, 7]
    write(rows)
    harness.launch(f"{TABLE} ! rlsident taps=2 intercept=true ! identlog location=model.jsonl "
                   "! fakesink")
    for blank in (slice(None), slice(10)):
        partial = rows[100:].copy()
        partial[blank, 1] = numpy.nan
        write(partial)
        harness.launch(f"{TABLE} ! {frozen('rlsident', 'output=prediction')} "
                       "! filesink location=out.raw")
        assert_allclose(numpy.fromfile("out.raw"), [numpy.nan, *rows[101:, 1]], atol=1e-6)


def useless_streams():
    rows = filtered(3)
    gappy = rows.copy()
    gappy[::2, 0] = numpy.nan
    return [(rows[:3], "too short. It has 3 frames"),
            (rows * [numpy.nan, 1], "channel 0 is missing"),
            (rows * [1, numpy.nan], "channel 1 is missing"),
            (gappy, "300 of the 600 frames have a missing value"),
            (rows * [0, 1], "input is silent"),
            (rows[:550] * 0, "input is silent")]


def test_a_useless_stream_is_an_error_and_replaces_no_model():
    for element in ELEMENTS:
        write(filtered(1))
        harness.launch(f"{TABLE} ! {element} taps=4 ! identlog location=model.jsonl ! fakesink")
        stored = Path("model.jsonl").read_bytes()
        for rows, cause in useless_streams():
            write(rows)
            for start in ("taps=4", "model-location=model.jsonl"):
                errors = harness.run("gst-launch-1.0", "-q", *f"{TABLE} ! {element} {start} "
                                     "! identlog location=model.jsonl ! fakesink".split(),
                                     fails=True)
                assert cause in errors and errors.count("ERROR: from") == 1, errors
                assert Path("model.jsonl").read_bytes() == stored, cause
            harness.launch(f"{TABLE} ! {frozen(element)} ! identlog ! fakesink")


def test_reports_from_before_the_signal_are_kept():
    store_model("rlsident")
    rows = simulated(1)
    rows[:250] = 0
    write(rows)
    harness.launch(f"{TABLE} ! rlsident taps=2 ! identlog location=model.jsonl ! fakesink")
    reports = harness.read_reports("model.jsonl")
    assert_array_equal([report["offset"] for report in reports], range(100, 700, 100))
    assert [report["idle"] for report in reports] == [True] * 2 + [False] * 4


harness.main(globals())
