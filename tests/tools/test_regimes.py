"""sysident regimes."""

import harness
import numpy as np
from command import colour_mask, read_table, refusal, report, sysident, write_log
from matplotlib.image import imread
from numpy.testing import assert_allclose

REGIME = np.arange(2000) // 250 % 2
JOB = ("regimes", "log.csv", "--input", "u", "--output", "y", "--save", "labels.csv")


def valve(noise=1.0):
    random = np.random.default_rng(1)
    u = random.uniform(0, 100, len(REGIME))
    return u, np.where(REGIME, 300 - u, 20 + 2 * u) + noise * random.normal(size=len(u))


def agreement(labels, truth):
    return max((labels == truth).mean(), (labels == 1 - truth).mean())


def test_every_row_is_labelled_from_the_first():
    u, y = valve()
    y[[100, 300]] = 9999, np.nan
    write_log(harness.AWKWARD_NAME, "it's ! pressure,valve (°)", y, u, encoding="latin1")
    found = report("regimes", harness.AWKWARD_NAME, "--input", "valve (°)", "--output",
                   "it's ! pressure", "--save", "labels.csv", "--set", "encoding=latin1",
                   "--set", "max-modes=4")
    assert_allclose([mode[0][0] for mode in found["coefficients"]], [2, -1], atol=0.01)
    table = read_table("labels.csv")
    assert table.shape == (2000, 3) and (table[:, 0] == REGIME).mean() > 0.998
    assert (table[[100, 300], 0] == [0, 1]).all()
    assert_allclose(table[:, 1:].sum(axis=1), 1)
    assert (table[:, 1:].argmax(axis=1) == table[:, 0]).all()


def test_labels_keep_the_files_order_and_dwell_is_in_seconds():
    u, y = valve()
    rows = np.repeat(np.arange(2000), 2)[::-1]
    write_log("log.csv", "time (s),u,y", 0.1 * rows, u[rows], y[rows])
    assert_allclose(report(*JOB)["dwell-time"], [25, 25], rtol=0.01)
    assert agreement(read_table("labels.csv")[:, 0], REGIME[rows]) > 0.998


def test_a_row_with_no_time_has_no_mode():
    write_log("log.csv", "time (s),u,y", np.r_[np.arange(1999), np.nan], *valve())
    sysident(*JOB)
    table = read_table("labels.csv")
    assert table[-1, 0] == -1 and np.isnan(table[-1, 1:]).all() and np.isfinite(table[:-1]).all()


def test_faint_levels_get_honest_probabilities():
    write_log("log.csv", "y", 1.5 * REGIME + np.random.default_rng(2).normal(size=2000))
    sysident("regimes", "log.csv", "--output", "y", "--modes", 2, "--save", "labels.csv",
             "--plot", "modes.png")
    table = read_table("labels.csv")
    assert agreement(table[:, 0], REGIME) > 0.98
    assert 3 < (table[:, 1:].max(axis=1) < 0.9).sum() < 100
    top = imread("modes.png")[45:200]
    heights = [colour_mask(top, colour).nonzero()[0].mean() for colour in ("0072b2", "d55e00")]
    assert abs(heights[0] - heights[1]) > 10


def test_outliers_do_not_set_the_scale_of_the_picture():
    y = 6.0 * REGIME + np.random.default_rng(2).normal(size=2000)
    y[[100, 700, 701, 1999]] = 900, -700, -800, 400
    write_log("log.csv", "y", y)
    sysident("regimes", "log.csv", "--output", "y", "--plot", "modes.png")
    top = imread("modes.png")[45:200]
    heights = [colour_mask(top, colour).nonzero()[0].mean() for colour in ("0072b2", "d55e00")]
    assert abs(heights[0] - heights[1]) > 30


def test_a_code_is_no_regime_unless_it_stays():
    u, y = valve()
    y[57::100] = -9999
    write_log("log.csv", "u,y", u, y)
    assert_allclose(report(*JOB)["dwell-time"], [250, 250], rtol=0.35)
    assert agreement(read_table("labels.csv")[:, 0], REGIME) > 0.99
    write_log("log.csv", "u,y", u, np.where(np.arange(2000) // 300 == 3, 0, 5000 + valve()[1]))
    assert len(report(*JOB)["dwell-time"]) == 3


def test_modes_with_memory():
    random = np.random.default_rng(3)
    u, y = random.normal(size=2000), np.zeros(2000)
    for t in range(1, 2000):
        y[t] = (0.3 if REGIME[t] else 0.9) * y[t - 1] + u[t - 1] + 0.05 * random.normal()
    write_log("log.csv", "u,y", u, y)
    assert len(report(*JOB, "--order", 1)["occupancy"]) == 2
    assert agreement(read_table("labels.csv")[:, 0], REGIME) > 0.99


def test_the_evidence_chooses_the_variance_unless_the_user_does():
    noise = np.random.default_rng(4).normal(size=2000)
    write_log("log.csv", "same,apart", 3 * REGIME + noise, (1 + 2 * REGIME) * noise)
    job = ("regimes", "log.csv", "--modes", 2, "--output")
    assert report(*job, "same")["shared-variance"]
    assert not report(*job, "same", "--variance", "separate")["shared-variance"]
    assert_allclose(report(*job, "apart")["noise-rms"], [[1], [3]], rtol=0.1)
    assert np.ptp(report(*job, "apart", "--variance", "shared")["noise-rms"]) == 0
    assert len(report("regimes", "log.csv", "--output", "apart")["occupancy"]) == 1
    assert "shared, separate" in refusal(*job, "same", "--variance", "own", status=2)


def test_outliers_are_counted_unless_the_fit_is_not_robust():
    u, y = valve()
    y[::100] += 20
    write_log("log.csv", "u,y", u, y)
    assert report(*JOB)["outliers"] == 20
    assert report(*JOB, "--set", "robust=false")["outliers"] == 0
    assert "whole log" in refusal(*JOB, "--set", "lambda=0.99", status=2)


harness.main(globals())
