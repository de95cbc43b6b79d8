"""Fits that are stored by identlog and taken up again through model-location.

The files in released/ were written by release 0.1.0, and must load whole in every later one:

    identtestsrc plant=sparse seed=1 num-buffers=2 ! rlsident taps=15 feedback=1 intercept=true
    identtestsrc plant=jmls seed=1 num-buffers=3 ! jmlsident taps=1 state-channels="<0,1>"

each with report-every=1500.
"""

import json
from pathlib import Path

import harness
import numpy
from numpy.testing import assert_allclose

RELEASED = Path(__file__).resolve().parent / "released"
EXACT = 0.01  # standard errors
ARX = "taps=3 delay=2 feedback=2"
DEPTH = 4
SETTINGS = ["", "robust=false", "intercept=true", "intercept=true robust=false lambda=1",
            "intercept=true prune=true"]


def simulated(seed=1, length=1000):
    drive, noise = numpy.random.default_rng(seed).normal(size=(2, length + 50))
    level = numpy.zeros_like(drive)
    for t in range(3, len(drive)):
        level[t] = 1.2 * level[t - 1] - 0.4 * level[t - 2] + 0.5 * drive[t - 3] + 0.01 * noise[t]
    return numpy.column_stack([drive, level])[50:]


def fit(rows, element, log="fit.jsonl"):
    """The reports on these rows."""
    rows.astype("<f8").tofile("rows.raw")
    harness.launch("filesrc location=rows.raw ! rawaudioparse pcm-format=f64le sample-rate=1 "
                   f"num-channels=2 ! {element} ! identlog location={log} ! fakesink")
    return harness.read_reports(log)


def assert_same_fit(found, wanted, tolerance, what):
    for field in ("coefficients", "std-errors"):
        gap = numpy.abs(numpy.subtract(found[field], wanted[field]))
        assert (gap <= tolerance * numpy.array(wanted["std-errors"])).all(), (what, field, gap)


def check_cuts(rows):
    for element in ("rlsident", "jmlsident"):
        for settings in SETTINGS:
            whole = fit(rows, f"{element} {ARX} {settings}")[-1]
            for cut in (500, 980):  # the first is on a report
                fit(rows[:cut], f"{element} {ARX} {settings}", "first.jsonl")
                for repeated in (0, DEPTH):
                    resumed = fit(rows[cut - repeated:],
                                  f"{element} model-location=first.jsonl {settings}")[-1]
                    assert_same_fit(resumed, whole, EXACT, (element, settings, cut, repeated))


def test_a_simulated_log_in_two_parts():
    check_cuts(simulated())


def test_the_dryer_log_in_two_parts():
    check_cuts(numpy.loadtxt(harness.data_file("sensor/daisy/dryer.dat")))


def test_a_log_in_many_parts_through_one_file():
    rows = simulated()
    whole = fit(rows, f"rlsident {ARX}")[-1]
    fit(rows[:700], f"rlsident {ARX}")
    for part in numpy.split(rows[700:], [1, 3, 20, 120]):
        last = fit(part, "rlsident model-location=fit.jsonl")[-1]
        assert last["offset"] == last["updates"] == len(part), last
    assert_same_fit(last, whole, EXACT, "five parts")


def test_only_the_last_report_can_resume():
    for length, offsets in ((250, [100, 200, 250]), (300, [100, 200, 300])):
        reports = fit(simulated(length=length), f"rlsident {ARX}")
        assert [report["offset"] for report in reports] == offsets
        for field in ("covariance", "state"):
            assert [field in report for report in reports] == [False, False, True]
        assert numpy.shape(reports[-1]["covariance"]) == (5, 5)
        assert reports[-1]["duration"] > 0 and reports[-1]["residual-rms"][0] > 0.005
    assert "state" not in fit(simulated(), "rlsident taps=257")[-1]


def test_another_recording_is_not_joined():
    fit(simulated(), f"rlsident {ARX} robust=false", "first.jsonl")
    last = fit(simulated(2, 50), "rlsident model-location=first.jsonl robust=false")[-1]
    assert last["updates"] == 50 - DEPTH and last["noise-rms"][0] < 0.011, last


def resume_edited(rows, stored, **changes):
    edited = {name: value for name, value in {**stored, **changes}.items() if value is not None}
    Path("edited.jsonl").write_text(json.dumps(edited, indent=1))
    return fit(rows, "rlsident model-location=edited.jsonl")[-1]


def test_what_cannot_be_used_is_passed_over():
    rows = simulated()
    whole = fit(rows, f"rlsident {ARX}")[-1]
    stored = fit(rows[:980], f"rlsident {ARX}")[-1]
    rest = rows[980 - DEPTH:]
    assert_same_fit(resume_edited(rest, stored), whole, EXACT, "saved again")

    by_covariance = resume_edited(rest, stored, state=None)
    assert_same_fit(by_covariance, whole, 0.5, "by the covariance")  # it learns the noise anew
    for state in (stored["state"][:-40], "A" + stored["state"], "?", 7):
        assert_same_fit(resume_edited(rest, stored, state=state), by_covariance, 0, state)

    by_errors = resume_edited(rest, stored, state=None, covariance=None)
    assert by_errors["std-errors"] != by_covariance["std-errors"]
    for covariance in ([[1]], "P", [[None] * 5] * 5):
        found = resume_edited(rest, stored, state=None, covariance=covariance)
        assert_same_fit(found, by_errors, 0, covariance)


def test_edited_coefficients_overrule_the_state():
    stored = fit(simulated(), f"rlsident {ARX}")[-1]
    stored["coefficients"][0][0] = 0.25
    Path("edited.jsonl").write_text(json.dumps(stored))
    last = fit(simulated(), "rlsident model-location=edited.jsonl adapt=false")[-1]
    assert last["coefficients"] == stored["coefficients"]


def check_released(element, plant, fields):
    path = RELEASED / f"{element}.jsonl"
    stored = harness.read_reports(path)[-1]
    Path("model.jsonl").write_bytes(path.read_bytes())
    harness.launch(f"identtestsrc plant={plant} num-buffers=1 samplesperbuffer=1 ! {element} "
                   "model-location=model.jsonl adapt=false ! identlog location=back.jsonl "
                   "! fakesink")
    back = harness.read_reports("back.jsonl")[-1]
    assert set(stored) <= set(back), set(stored) - set(back)
    for field in ("channels", "input-channels", "output-channels", "state-channels", "taps",
                  "delay", "feedback", "intercept"):
        assert back[field] == stored[field], field
    assert_allclose(back["coefficients"], stored["coefficients"], rtol=1e-9)
    for field in fields:
        assert_allclose(back[field], stored[field], rtol=1e-6, err_msg=field)


def test_a_released_rlsident_file_loads_whole():
    check_released("rlsident", "sparse", ("std-errors", "noise-rms"))


def test_a_released_jmlsident_file_loads_whole():
    check_released("jmlsident", "jmls", ("std-errors", "noise-rms", "occupancy", "transition"))


harness.main(globals())
