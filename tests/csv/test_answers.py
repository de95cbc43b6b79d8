"""Answers that others certified, from the file to the report: csvparse ! rlsident ! identlog."""

import harness
import numpy
from numpy.testing import assert_allclose

LEAST_SQUARES = "lambda=1 robust=false"

# NIST's Statistical Reference Datasets: each coefficient and its standard error, the constant last.
LONGLEY = [
    (15.0618722713733, 84.9149257747669),
    (-0.358191792925910e-01, 0.334910077722432e-01),
    (-2.02022980381683, 0.488399681651699),
    (-1.03322686717359, 0.214274163161675),
    (-0.511041056535807e-01, 0.226073200069370),
    (1829.15146461355, 455.478499142212),
    (-3482258.63459582, 890420.383607373),
]
NORRIS = [(1.00211681802045, 0.429796848199937e-03), (-0.262323073774029, 0.232818234301152)]

# File, columns, lines above the samples, taps, delay and feedback.
PLANTS = [
    ("daisy/dryer.dat", (0, 1), 0, 2, 3, 2),
    ("daisy/ballbeam.dat", (0, 1), 0, 2, 1, 2),
    ("daisy/heating_system.dat", (1, 2), 0, 2, 1, 2),
    ("daisy/robot_arm.dat", (0, 1), 0, 4, 1, 4),
    ("daisy/dryer2.dat", (1, 2, 3, 4), 0, 2, 1, 2),
    ("plant/gas_furnace.csv", (0, 1), 1, 3, 3, 2),
    ("plant/tclab_step.csv", (6, 4), 1, 1, 1, 2),
    ("daisy/flutter.dat", (0, 1), 0, 4, 1, 4),
]


def fit(name, columns, settings):
    harness.launch(f"filesrc location={harness.data_file('sensor') / name} ! csvparse "
                   f"columns={columns} ! rlsident intercept=true {settings} "
                   "! identlog location=fit.jsonl ! fakesink")
    return harness.read_reports("fit.jsonl")


def assert_digits(report, certified, digits):
    found = numpy.transpose([report["coefficients"][0], report["std-errors"][0]])
    print("# digits of the coefficients and of their errors:",
          -numpy.log10(abs(found / certified - 1).max(axis=0)).round(16))
    assert_allclose(found, certified, rtol=10.0 ** -digits)


def test_longley():
    columns = "GNPDEFL,GNP,UNEMP,ARMED,POP,YEAR,TOTEMP"
    report = fit("reference/longley.csv", columns, f"taps=1 {LEAST_SQUARES}")[-1]
    assert_digits(report, LONGLEY, 7)
    assert report["channel-names"] == columns.split(",")


def test_norris():
    assert_digits(fit("reference/norris.csv", "x,y", f"taps=1 {LEAST_SQUARES}")[-1], NORRIS, 10)


def test_recursive_coefficients_at_every_step():
    reports = fit("reference/macrodata.csv", "m1,cpi", f"taps=1 report-every=1 {LEAST_SQUARES}")
    from_r = numpy.loadtxt(harness.data_file("sensor/reference/rls_R.csv"), delimiter=",",
                           skiprows=1, usecols=(1, 0))
    found = numpy.array([report["coefficients"][0] for report in reports if report["offset"] >= 3])
    print("# largest relative difference:", abs(found / from_r - 1).max())
    assert_allclose(found, from_r, rtol=1e-7)


def test_hair_dryer():
    report = fit("daisy/dryer.dat", "#0,#1", f"taps=2 delay=3 feedback=2 {LEAST_SQUARES}")[-1]
    assert_allclose(report["coefficients"][0], [0.0655, 0.0438, 1.2887, -0.4067, 0.0305],
                    rtol=0, atol=0.5e-4)


def test_the_row_before_a_step_survives():
    settings = "taps=1 delay=1 feedback=1"
    timed = fit("plant/tclab_step.csv", "Q1,T1", settings)[-1]
    untimed = fit("plant/tclab_step.csv", "Q1,T1 time-column=none", settings)[-1]
    assert timed["coefficients"] == untimed["coefficients"]


def fit_rows(table, reading, settings):
    numpy.savetxt("log.csv", table, delimiter=",", header="time,u,y", comments="")
    harness.launch(f"filesrc location=log.csv ! csvparse columns=u,y {reading} "
                   f"! rlsident {settings} ! identlog location=fit.jsonl ! fakesink")
    return harness.read_reports("fit.jsonl")[-1]["coefficients"][0]


def test_only_lagged_fits_feel_lost_rows():
    random = numpy.random.default_rng(0)
    u, y = random.normal(size=400), numpy.zeros(400)
    for t in range(1, 400):
        y[t] = 0.2 * u[t - 1] + 0.9 * y[t - 1]
    table = numpy.column_stack([range(400), u, y + 1e-3 * random.normal(size=400)])
    thinned = table[random.random(400) > 0.4]
    assert_allclose(fit_rows(thinned, "", "taps=1 delay=1 feedback=1"), [0.2, 0.9], rtol=0.01)
    for rows in thinned, table[::-1], table.repeat(2, axis=0):
        assert_allclose(fit_rows(rows, "", "taps=1 intercept=true"),
                        fit_rows(rows, "time-column=none", "taps=1 intercept=true"), rtol=1e-9)


def regression(table, taps, delay, feedback):
    times = numpy.arange(max(delay + taps - 1, feedback), len(table))
    inputs = [table[times - delay - lag, column]
              for column in range(table.shape[1] - 1) for lag in range(taps)]
    outputs = [table[times - 1 - lag, -1] for lag in range(feedback)]
    return numpy.column_stack([*inputs, *outputs, numpy.ones(len(times))]), table[times, -1]


def worst_ratio_to_batch_fit(settings):
    """Of the residual, which on the same rows nothing can make smaller than the batch fit does."""
    ratios = {}
    for name, columns, skip, taps, delay, feedback in PLANTS:
        table = numpy.loadtxt(harness.data_file("sensor") / name, skiprows=skip, usecols=columns,
                              delimiter="," if name.endswith(".csv") else None)
        regressors, outputs = regression(table, taps, delay, feedback)
        best = numpy.linalg.lstsq(regressors, outputs, rcond=None)[0]
        report = fit(name, ",".join(f"#{column}" for column in columns),
                     f"taps={taps} delay={delay} feedback={feedback} noise-model=none "
                     + settings)[-1]
        ratios[name] = (numpy.linalg.norm(outputs - regressors @ report["coefficients"][0])
                        / numpy.linalg.norm(outputs - regressors @ best))
        print(f"# {name}: {ratios[name]:.4f} of it, with {report['outliers']} outliers")
    return max(ratios.values())


def test_defaults_predict_as_well_as_least_squares():
    assert worst_ratio_to_batch_fit("") < 1.05
    assert worst_ratio_to_batch_fit("lambda=1") < 1.03


harness.main(globals())
