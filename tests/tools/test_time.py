"""What sysident fit makes of a log's clock. The plant has a gain of 2 and a lag of 10 rows."""

import harness
import numpy as np
from command import lag, report, steps, sysident, write_log
from numpy.testing import assert_allclose

FIT = ("fit", "log.csv", "--input", "u", "--output", "y")
ROWS = 900


def plant(seed=0, hold=5, dead_time=1):
    random = np.random.default_rng(seed)
    u = steps(random, ROWS, hold)
    return u, lag(u, 2, 10, dead_time) + 0.002 * random.standard_normal(ROWS)


def check(times, u, y, says, period=1.0, tolerance=0.01):
    write_log("log.csv", "time (s),u,y", times, u, y)
    found = report(*FIT)
    assert_allclose([found["gain"][0][0], found["time-constants"][0][0]], [2, 10 * period],
                    rtol=tolerance)
    told = sysident(*FIT).stderr
    assert says in told and bool(says) == bool(told), told


def check_rows(rows, says, **options):
    u, y = plant(**options)
    check(rows, u[rows], y[rows], says, tolerance=0.05 if "lacks" in says else 0.01)


def test_results_are_in_seconds_at_any_period():
    for period in (2e-6, 0.37, 900):
        check(period * np.arange(ROWS), *plant(), "", period)


def test_rows_out_of_order():
    rows = np.arange(ROWS)
    check_rows(rows[::-1], "newest row first")
    check_rows(np.random.default_rng(1).permutation(rows), "sorted")
    check_rows(np.roll(rows, 300), "sorted")


def test_repeated_rows():
    rows = np.arange(ROWS)
    for repeated in (np.repeat(rows, 2), np.tile(rows, 2), np.r_[rows[:600], rows[400:]]):
        check_rows(repeated, "repeated time")


def test_thinned_logs():
    for seed, (hold, dead_time) in enumerate([(5, 1), (1, 1), (3, 6), (30, 2)]):
        kept = np.flatnonzero(np.random.default_rng(50 + seed).random(ROWS) > 0.4)
        check_rows(kept, "lacks", seed=seed, hold=hold, dead_time=dead_time)


def test_nothing_is_learnt_across_a_gap_or_a_restart():
    runs = [plant(seed, dead_time=4) for seed in range(9)]
    u, y = (np.concatenate([run[i][-100:] for run in runs]) for i in (0, 1))
    within = np.arange(ROWS) % 100
    for times, says in ((within + 1000 * (np.arange(ROWS) // 100), "8 long gaps"),
                        (within, "starts again at 8 rows")):
        check(times, u, y, says)
        assert report(*FIT, "--order=1", "--set", "robust=false")["noise-rms"][0] < 0.004


def test_stamps_that_are_rounded_or_shared():
    check(np.round(np.arange(ROWS) / 400, 3), *plant(), "", 1 / 400)
    check((3 + np.arange(ROWS)) // 10, *plant(), "share each time", 0.1)


def test_uneven_steps_are_resampled():
    random = np.random.default_rng(2)
    fine = steps(random, 40000, 1500)
    rows = np.cumsum(random.integers(4, 37, 1900))
    check(rows / 50, fine[rows], lag(fine, 2, 500)[rows], "resampled", tolerance=0.05)


def test_sensors_with_rows_of_their_own_are_merged():
    u, y = plant()
    empty = np.full(ROWS, np.nan)
    for later in (0, 0.004):
        columns = [np.column_stack(pair).ravel() for pair in
                   ((np.arange(ROWS), np.arange(ROWS) + later), (u, empty), (empty, y))]
        for way in (1, -1):
            check(*(column[::way] for column in columns), "rows of their own")
            assert_allclose(report(*FIT)["sample-period"], 1)
            assert "repeated" not in sysident(*FIT).stderr
            assert_allclose(report(*FIT)["dead-time"], 1)
            assert report(*FIT, "--static")["updates"] == ROWS


def test_an_input_that_is_logged_on_change_is_held():
    for hold in (4, 60):
        u, y = plant(hold=hold, dead_time=3)
        times, changes = np.arange(ROWS), np.diff(u, prepend=np.nan) != 0
        beside = (times, np.where(changes, u, np.nan), y)
        apart = np.r_[np.c_[times - 0.3, u, y * np.nan][changes], np.c_[times, u * np.nan, y]]
        for columns in (beside, apart[np.argsort(apart[:, 0])].T):
            for way in (1, -1):
                check(*(column[::way] for column in columns), "was held")
                found = report(*FIT, "--validate", "log.csv")
                assert found["dead-time"] == [3] and found["validation-fit"][0] > 99


def test_a_smooth_input_that_is_sampled_slowly_is_interpolated():
    times = np.arange(ROWS + 1)
    u = np.interp(times, times[::20], np.sin(times[::20] / 70) + np.sin(times[::20] / 45))
    check(times, np.where(times % 20, np.nan, u), lag(u, 2, 10), "interpolated")


def test_unix_time_shows_its_unit():
    for per_second, unit in ((1, "seconds"), (1e3, "milli"), (1e6, "micro"), (1e9, "nano")):
        write_log("log.csv", "timestamp,u,y", per_second * (1.7e9 + 5 * np.arange(ROWS)), *plant())
        assert_allclose(report(*FIT)["time-constants"][0][0], 50, rtol=0.01)
        assert f"to be in {unit}" in sysident(*FIT).stderr


def test_a_second_log_is_brought_to_the_first_ones_period():
    u = steps(np.random.default_rng(3), 8000, 200)
    y = lag(u, 2, 80)
    write_log("log.csv", "time,u,y", np.arange(8000)[::4], u[::4], y[::4])
    write_log("fast.csv", "time,u,y", np.arange(8000), u, y)
    assert report(*FIT, "--validate", "fast.csv")["validation-fit"][0] > 99


def test_a_static_fit_takes_the_rows_as_they_come():
    u, y = plant()
    write_log("log.csv", "time,u,y", np.arange(ROWS)[::-1] // 3, u, y)
    found = report(*FIT, "--static", "--set", "robust=false")
    assert found["updates"] == ROWS
    assert_allclose(found["coefficients"][0], np.polyfit(u, y, 1), rtol=1e-8)


def test_the_time_column_can_be_named_or_ignored():
    write_log("log.csv", "u,y,clock face", *plant(), 3 * np.arange(ROWS))
    assert report(*FIT, "--time", "clock face")["sample-period"] == 3
    assert report(*FIT, "--time", "none", "--set", "rate=4")["sample-period"] == 0.25


harness.main(globals())
