"""log-fit.sh and log-validate.sh, on logs of a known plant."""

from pathlib import Path

import harness
import numpy
from numpy.testing import assert_allclose

PLANT = [0.5, 0.8, 3]  # level[t] from valve[t-1], level[t-1] and a constant
NOISE = 0.01
ORDERS = ["delay=1", "feedback=1"]


def write_log(path, seed, header="time,valve,level", **options):
    random = numpy.random.default_rng(seed)
    valve = random.normal(size=500)
    level = numpy.full(500, 15.0)
    for t in range(1, 500):
        level[t] = numpy.dot(PLANT, [valve[t - 1], level[t - 1], 1]) + NOISE * random.normal()
    numpy.savetxt(path, numpy.column_stack([range(500), valve, level]), header=header, comments="",
                  **{"delimiter": ",", **options})
    return valve, level


def test_fit_prints_and_saves_the_named_model():
    log, model = harness.AWKWARD_NAME + ".csv", "-" + harness.AWKWARD_NAME + ".jsonl"
    write_log(log, 1, header="time;valve (%);level °", delimiter=";", encoding="utf-16")
    summary = harness.script("log-fit.sh", log, "valve (%),level °", model, "encoding=UTF-16",
                             *ORDERS)
    assert "valve (%)[t-1]" in summary and "level °[t-1]" in summary, summary
    report = harness.read_reports(model)[-1]
    assert report["offset"] == 500 and report["channel-names"] == ["valve (%)", "level °"]
    assert_allclose(report["coefficients"][0], PLANT, rtol=0.01)


def test_validate_predicts_with_the_saved_model():
    write_log("first.csv", 1)
    valve, level = write_log("second.csv", 2)
    harness.script("log-fit.sh", "first.csv", "valve,level", "model.jsonl", *ORDERS)
    summary = harness.script("log-validate.sh", "second.csv", "valve,level", "model.jsonl", "p.csv")
    assert "0 learnt from" in summary, summary
    saved = harness.read_reports("model.jsonl")[-1]["coefficients"][0]
    predicted = numpy.loadtxt("p.csv", skiprows=1)[1:]
    assert_allclose(predicted, saved[0] * valve[:-1] + saved[1] * level[:-1] + saved[2], rtol=1e-12)
    assert numpy.std(predicted - level[1:]) < 1.2 * NOISE


def test_a_faulty_log_leaves_earlier_results_alone():
    write_log("log.csv", 1)
    harness.script("log-fit.sh", "log.csv", "valve,level", "model.jsonl")
    model = Path("model.jsonl").read_bytes()
    with open("log.csv", "a") as log:
        log.write("500,stuck,15\n")
    for name, *outputs in [("log-fit.sh",), ("log-validate.sh", "p.csv")]:
        error = harness.script(name, "log.csv", "valve,level", "model.jsonl", *outputs, fails=True)
        assert 'Line 502: "stuck"' in error, error
    assert Path("model.jsonl").read_bytes() == model and not Path("p.csv").exists()


def test_no_input_is_written_over():
    write_log("log.csv", 1)
    Path("model.jsonl").touch()
    for arguments in [("log-fit.sh", "log.csv", "valve,level", "./log.csv"),
                      ("log-validate.sh", "log.csv", "valve,level", "model.jsonl", "model.jsonl")]:
        assert "also an input" in harness.script(*arguments, fails=True)


harness.main(globals())
