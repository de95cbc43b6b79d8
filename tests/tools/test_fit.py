"""sysident fit, on logs of known plants."""

import re
from pathlib import Path

import harness
import numpy as np
from command import (colour_mask, lag, read_table, refusal, report, steps, sysident, write_log)
from matplotlib.image import imread
from numpy.testing import assert_allclose
from scipy import signal

FIT = ("fit", "log.csv", "--input", "u", "--output", "y")


def heater(seed, rows=500):
    """y[t] = 0.5 u[t-1] + 0.8 y[t-1] + 3, with noise of 0.01."""
    random = np.random.default_rng(seed)
    u = random.normal(size=rows + 100)
    drive = 0.5 * np.r_[0, u[:-1]] + 3 + 0.01 * random.normal(size=len(u))
    return u[100:], signal.lfilter([1], [1, -0.8], drive)[100:]


def test_a_flow_that_is_switched_off_keeps_its_zeros():
    random = np.random.default_rng(0)
    u = np.repeat(random.integers(2, size=100), 10)
    write_log("log.csv", "u,y", u, np.r_[0, u[:-1]] * (2 + 0.03 * random.normal(size=len(u))))
    result = sysident(*FIT)
    assert "failed reading" not in result.stdout + result.stderr
    assert_allclose(float(re.search(r"u\[t-1\] +(\S+)", result.stdout)[1]), 2, rtol=0.02)


def test_it_prints_and_saves_the_named_model():
    log, model = harness.AWKWARD_NAME + ".csv", "-" + harness.AWKWARD_NAME + ".jsonl"
    write_log(log, "time;valve (%);level °", range(500), *heater(1), delimiter=";",
              encoding="utf-16")
    summary = sysident("fit", log, "--input", "valve (%)", "--output", "level °", f"--save={model}",
                       "--set", "encoding=UTF-16").stdout
    assert "valve (%)[t-1]" in summary and "level °[t-1]" in summary, summary
    saved = harness.read_reports(model)[-1]
    assert saved["offset"] == 500 and saved["channel-names"] == ["valve (%)", "level °"]
    assert_allclose(saved["coefficients"][0], [0.5, 0.8, 3], rtol=0.01)


def test_order_and_each_dead_time_are_found():
    random = np.random.default_rng(2)
    u, v = steps(random, 2000, 7), steps(random, 2000, 11)
    y = lag(lag(u, 2, 20, 12) + lag(v, -1, 20, 3), 1, 4, 0) + 1e-5 * random.normal(size=2000)
    write_log("log.csv", "time (ms),u,v,y", 250 * np.arange(2000), u, v, y)
    found = report("fit", "log.csv", "--input", "u,v", "--output", "y", "--save", "model.jsonl")
    assert found["order"] == 2 and found["sample-period"] == 0.25
    assert_allclose(found["dead-time"], [3, 0.75])
    assert_allclose(found["gain"], [[2, -1]], rtol=0.002)
    assert_allclose(found["time-constants"], [[5, 1]], rtol=0.005)
    harness.launch("filesrc location=log.csv ! csvparse columns=u,v,y ! rlsident adapt=false"
                   " model-location=model.jsonl ! csvenc ! filesink location=residual.csv")
    assert np.nanstd(read_table("residual.csv")) < 1e-4, "the elements read the saved model wrongly"


def test_what_is_given_is_kept():
    write_log("log.csv", "u,y", *heater(3))
    for words, layout in ((["--order", 3, "--dead-time", 0], (3, 0, 3)), (["--static"], (1, 0, 0)),
                          (["--dead-time", 1], (1, 1, 1)),
                          (["--set", "taps=5", "--set", "delay=1"], (5, 1, 0))):
        found = report(*FIT, *words)
        assert (found["taps"], found["delay"], found["feedback"]) == layout


def test_a_static_law_and_a_series_with_no_input():
    u, y = heater(4, 3000)
    write_log("log.csv", "u,y", u, 2 * u + 20 + 0.01 * np.random.default_rng(0).normal(size=3000))
    found = report(*FIT)
    assert found["order"] == 0 and found["dead-time"] == [0]
    assert_allclose(found["coefficients"], [[2, 20]], rtol=0.001)
    write_log("log.csv", "y", y)
    assert_allclose(report("fit", "log.csv", "--output", "y")["coefficients"][0][0], 0.8, atol=0.03)


def test_each_output_has_its_own_poles_and_dead_times():
    random = np.random.default_rng(5)
    u, v = steps(random, 900, 4), steps(random, 900, 7)
    clean = np.c_[lag(u, 2, 12, 2) + lag(v, 1, 12, 9), lag(u, -3, 3, 20)]
    write_log("log.csv", "u,v,y,z", u, v, clean + 0.01 * random.normal(size=clean.shape))
    words = ("fit", "log.csv", "--input", "u,v", "--output", "y,z")
    found = report(*words, "--validate", "log.csv", "--save", "model.jsonl", "--track", "track.csv")
    assert_allclose(found["gain"], [[2, 1], [-3, 0]], atol=0.01)
    assert_allclose(found["time-constants"], [[12, 0], [3, 0]], rtol=0.01)
    assert found["dead-time"] == [2, 9] and found["dead-times"][1][0] == 20
    assert found["order"] == 1 and min(found["validation-fit"]) > 98
    assert_allclose(read_table("track.csv")[-1, [3, 7]], np.exp([-1 / 12, -1 / 3]), atol=0.002)
    sysident("apply", "model.jsonl", "log.csv", "--save", "out.csv")
    assert_allclose(read_table("out.csv")[30:], clean[30:], atol=0.02)
    summary = sysident(*words).stdout
    assert summary.count("control.tf") == 4 and "u[t-5]" not in summary, summary
    coupled = report(*words, "--set", "feedback=1")
    assert coupled["time-constants"][0] == coupled["time-constants"][1]


def test_the_bode_plot_has_its_band_with_several_dead_times():
    random = np.random.default_rng(12)
    u, v = steps(random, 300, 9), steps(random, 300, 7)
    write_log("log.csv", "u,v,y", u, v,
              lag(u, 2, 8, 2) + lag(v, 0.3, 8, 6) + 0.3 * random.normal(size=300))
    sysident("fit", "log.csv", "--input", "u,v", "--output", "y", "--plot", "fit.png")
    magnitude = np.array_split(imread("fit.png"), 7)[5]
    tinted = magnitude[:, :, 2] - magnitude[:, :, 0] > 0.1
    assert np.median(tinted.sum(axis=0)) > 4, "the curve has no band"


def test_validation_is_a_free_run_from_a_fitted_state():
    write_log("log.csv", "u,y", *heater(6))
    u, y = heater(7, 80)
    y[40] = np.nan
    write_log("other.csv", "y,u", y, u)
    found = report(*FIT, "--validate", "other.csv")
    b, a, c = found["coefficients"][0]
    forced, free = signal.lfilter([1], [1, -a], b * u[:-1] + c), a**np.arange(79)
    kept = np.isfinite(y[1:])
    error = np.linalg.lstsq(free[kept, None], (y[1:] - forced)[kept], rcond=None)[1][0]**0.5
    spread = np.nanstd(y[1:]) * kept.sum()**0.5
    assert_allclose(found["validation-fit"], [100 * (1 - error / spread)], rtol=1e-6)
    assert 0.008 < found["validation-rms"][0] < 0.012


def test_a_drift_is_tracked_and_shows_beside_a_large_constant():
    random = np.random.default_rng(8)
    u, slope = random.normal(size=20000), np.linspace(1, 1.4, 20000)
    write_log("log.csv", "time,u,y", np.arange(20000) / 2, u,
              slope * u + 500 + 0.01 * random.normal(size=20000))
    sysident(*FIT, "--static", "--track", "track.csv", "--plot", "fit.png")
    assert Path("track.csv").read_text(encoding="utf-8").startswith("time,u[t],constant,")
    time, found = read_table("track.csv")[100:, :2].T
    assert time[-1] == 9999.5
    assert_allclose(found, slope[(2 * time).astype(int)], atol=0.03)
    rows = colour_mask(imread("fit.png")[200:400], "d55e00").nonzero()[0]
    assert np.ptp(rows) > 100, "the slope's panel does not show its drift"


def test_causes_are_named():
    u, y = heater(9)
    for columns, cause in (((u, np.full(500, np.nan)), "Nothing was learnt"),
                           ((u, u), "identical")):
        write_log("log.csv", "u,y", *columns)
        assert cause in refusal(*FIT)
    write_log("log.csv", "u,y", y, u)
    assert "swapped" in sysident(*FIT).stderr
    write_log("log.csv", "u,y", u, np.cumsum(u + 0.5) * 1.0001**np.arange(500))
    assert "undetermined" in sysident(*FIT).stderr


def test_a_step_test_with_one_row_before_its_step():
    found = report("fit", harness.data_file("sensor/plant/tclab_step.csv"), "--input", "Q1",
                   "--output", "T1")
    assert_allclose(found["gain"][0][0], 0.70, rtol=0.03)
    assert_allclose(found["time-constants"][0][0], 147, rtol=0.1)
    assert found["at-rest"] and found["skipped"] == 0 and found["simulation-fit"][0] > 93.2


def test_public_logs_run_free_as_well_as_a_batch_reference():
    """Each is the file, its columns, the rows that are fitted, and the reference's fit."""
    for name, columns, rows, wanted in (("daisy/dryer.dat", (0, 1), 500, 85.9),
                                        ("daisy/robot_arm.dat", (0, 1), 512, 97.5),
                                        ("plant/gas_furnace.csv", (0, 1), 200, 43.8),
                                        ("daisy/flutter.dat", (0, 1), None, 87.3),
                                        ("daisy/heating_system.dat", (1, 2), None, 93)):
        is_csv = name.endswith(".csv")
        table = np.loadtxt(harness.data_file("sensor") / name, usecols=columns, skiprows=+is_csv,
                           delimiter="," if is_csv else None)
        write_log("log.csv", "u,y", table[:rows])
        write_log("other.csv", "u,y", table[rows:])
        found = report(*FIT, "--validate", "other.csv")
        print(f"# {name}: {found['validation-fit'][0]:.1f}% at order {found['order']}")
        assert found["validation-fit"][0] > wanted - 1 and not found["closed-loop"]


def test_a_sweep_is_fitted_up_to_its_last_rows():
    table = np.loadtxt(harness.data_file("sensor/daisy/flutter.dat"))
    write_log("log.csv", "u,y", table[:600])
    assert report(*FIT)["simulation-fit"][0] > 80


def test_a_sweep_is_fitted_in_any_units():
    """At order 10, rounding picks the path. These units have led to a noise model that diverges, an
    unstable start, marks on nearly all rows, a poor minimum, and a sweep taken for a fault."""
    table = np.loadtxt(harness.data_file("sensor/daisy/flutter.dat"))
    for rows, seed, draw in ((1024, 0, 6), (600, 0, 15), (600, 7, 2), (1024, 8, 44),
                             (1024, 9, 77)):
        scales = np.exp(np.random.default_rng(seed).normal(size=(draw + 1, 2))[-1])
        write_log("log.csv", "u,y", table[:rows] * scales)
        assert report(*FIT)["simulation-fit"][0] > 85


def test_a_plant_that_runs_away_is_unstable():
    random = np.random.default_rng(15)
    u, noise = random.normal(size=(2, 400))
    for y in (signal.lfilter([0, 1], [1, -1.02], u + 0.1 * noise),
              signal.lfilter([0, 1], [1, -1.02], u) + noise):
        write_log("log.csv", "u,y", u, y)
        found = report(*FIT)
        assert found["order"] == 1 and not found["stable"] and not found["closed-loop"]
        assert_allclose(found["time-constants"][0][0], -1 / np.log(1.02), rtol=0.01)


def noisy_lag(seed):
    random = np.random.default_rng(seed)
    u = steps(random, 3000, 100)
    return u, 20 + lag(u, 2, 50, 5) + 0.1 * random.normal(size=3000)


def test_the_printed_transfer_functions_are_the_plant():
    write_log("log.csv", "time (s),u,y", np.arange(3000) / 4, *noisy_lag(10))
    summary = sysident(*FIT, "--plot", "fit.png").stdout
    wanted = lag(np.ones(300), 2, 50, 5)
    above, below, period = eval(re.search(r"control\.tf(.*)", summary)[1])
    assert period == 0.25
    assert_allclose(signal.dstep((above, below, period), n=300)[1][0][:, 0], wanted, atol=0.045)
    matlab = re.sub(r"zeros\(1, (\d+)\)", r"*[0] * \1", re.search(r" tf(.*)", summary)[1])
    assert eval(matlab) == (above, below, period)
    assert "* 0" not in summary and "(1, 0)" not in summary, summary
    assert re.search(r"Gain from u to y: (1\.99|2\.00)\d* \+- 0\.00", summary), summary
    curves = colour_mask(imread("fit.png"), "0072b2").any(axis=1)
    assert all(panel.any() for panel in np.array_split(curves, 4)), "a panel is empty"


def test_the_element_simulates_a_stream_of_inputs_alone():
    u, y = noisy_lag(11)
    write_log("log.csv", "time (s),u,y", np.arange(3000) * 2.5, u, y)
    harness.launch("filesrc location=log.csv ! csvparse columns=u,y ! rlsident taps=1 delay=5 "
                   "feedback=1 intercept=true ! identlog location=model.jsonl ! fakesink")
    found = harness.read_reports("model.jsonl")[-1]
    assert found["sample-period"] == 2.5 and found["stable"] is True
    assert_allclose([found["gain"][0][0], found["time-constants"][0][0]], [2, 125], rtol=0.02)
    plan = np.repeat([1.0, 3.0], 200)
    write_log("plan.csv", "u", plan)
    harness.launch("filesrc location=plan.csv ! csvparse ! rlsident model-location=model.jsonl "
                   "adapt=false output=simulation ! csvenc ! filesink location=out.csv")
    assert_allclose(read_table("out.csv")[:, 0], 22 + lag(plan - 1, 2, 50, 5), atol=0.05)


def test_a_noisy_step_test_gets_an_honest_gain():
    misses = []
    for seed in range(8):
        u = np.r_[0, np.ones(599)]
        write_log("log.csv", "u,y", u,
                  7 + lag(u, 2, 80, 15) + 0.03 * np.random.default_rng(seed).normal(size=600))
        found = report(*FIT)
        misses.append((found["gain"][0][0] - 2) / found["gain-errors"][0][0])
        assert found["gain-errors"][0][0] < 0.015
    assert np.max(np.abs(misses)) < 4, misses


def test_settings_do_not_change_a_step_test():
    u = np.r_[0, np.ones(599)]
    write_log("log.csv", "u,y", u,
              7 + lag(u, 2, 80, 15) + 0.03 * np.random.default_rng(0).normal(size=600))
    assert report(*FIT, "--set", "encoding=UTF-8")["gain"] == report(*FIT)["gain"]


def test_wild_outputs_are_left_out():
    u, y = noisy_lag(13)
    write_log("log.csv", "u,y", u, np.where(np.arange(3000) % 97, y, y - 147))
    assert_allclose(report(*FIT)["gain"][0][0], 2, rtol=0.005)
    told = sysident(*FIT).stderr
    assert "the scores count them" in told and "warning" not in told, told


def test_a_faulty_sensor_is_left_out_of_the_model_and_its_score():
    random = np.random.default_rng(15)
    u = random.normal(size=3000)
    y = lag(u, 2, 10, 7) + 0.04 * random.normal(size=3000)
    draw, wild = random.random(3000), random.normal(size=3000)
    for columns in ((np.where(draw < 0.01, 100 * wild, u), y),
                    (np.where(abs(np.arange(3000) - 1000) < 200, 1e6 * wild, u), y),
                    (u, np.where(draw < 0.3, 0, y))):
        write_log("log.csv", "u,y", *columns)
        found = report(*FIT)
        assert found["order"] > 0 and abs(found["dead-time"][0] - 7) <= 1
        assert_allclose(found["gain"][0][0], 2, rtol=0.02)
        assert found["simulation-fit"][0] > 75


def test_pulses_that_alone_show_the_dead_time_are_no_faults():
    for seed in (100, 101, 102):
        random = np.random.default_rng(seed)
        u = 0.01 * random.normal(size=4000)
        u += 5 * (random.random(4000) < 0.003)
        write_log("log.csv", "u,y", u, lag(u, 2, 10) + 0.02 * random.normal(size=4000))
        assert_allclose(report(*FIT)["gain"][0][0], 2, rtol=0.02)


def test_an_output_that_is_sampled_more_slowly():
    u, y = noisy_lag(14)
    write_log("log.csv", "u,y", u, np.where(np.arange(3000) % 5, np.nan, y))
    found = report(*FIT)
    assert_allclose([found["gain"][0][0], found["time-constants"][0][0]], [2, 50], rtol=0.02)


def test_a_log_above_the_limit_is_refused():
    names = ",".join(f"c{i}" for i in range(999))
    with open("log.csv", "w", encoding="ascii") as log:
        log.write(f"{names}\n")
        log.writelines(["1," * 998 + "2\n"] * 50001)
    assert "more than 50000000 values" in refusal("fit", "log.csv", "--input", names[3:],
                                                  "--output", "c0")


harness.main(globals())
