"""sysident fit, on logs with the faults of real ones. The plant has a gain of 2 and a lag of 20."""

import harness
import numpy as np
from command import lag, report, steps, sysident, write_log
from numpy.testing import assert_allclose

FIT = ("fit", "log.csv", "--input", "u", "--output", "y")
ROWS = np.arange(2000)


def plant(seed, hold=30, noise=0.05):
    random = np.random.default_rng(seed)
    u = steps(random, len(ROWS), hold)
    return 20 + u, 50 + lag(u, 2, 20, 5) + noise * random.normal(size=len(ROWS))


def check(u, y, kept=ROWS, tolerance=0.01, says=None):
    write_log("log.csv", "time (s),u,y", ROWS[kept], u[kept], y[kept])
    found = report(*FIT)
    gain, error = found["gain"][0][0], found["gain-errors"][0][0]
    assert found["gain-determined"] == [True] and abs(gain - 2) < 4 * error, (gain, error)
    assert_allclose([gain, found["time-constants"][0][0]], [2, 20], rtol=tolerance)
    assert says is None or says in sysident(*FIT).stderr
    return found


def test_hum_and_drift_are_no_poles_of_the_plant():
    for seed, disturbance in enumerate((0.3 * np.sin(1.3 * ROWS), ROWS / 2000, np.sin(ROWS / 300))):
        u, y = plant(seed)
        assert check(u, y + disturbance, tolerance=0.05)["order"] == 1


def test_a_slow_tail_is_a_pole_of_the_plant():
    for seed in range(4):
        random = np.random.default_rng(seed)
        u = steps(random, 4000, 100)
        y = lag(u, 1.6, 10) + lag(u, 0.4, 250) + 0.01 * random.normal(size=4000)
        write_log("log.csv", "u,y", u[2000:], y[2000:])
        assert_allclose(report(*FIT)["gain"][0][0], 2, rtol=0.02)


def test_the_free_run_stays_on_a_drifting_output():
    for seed in range(4):
        u, y = plant(seed)
        drift = np.cumsum(0.02 * np.random.default_rng(10 + seed).normal(size=len(ROWS)))
        found = check(u, y + drift, tolerance=0.1)
        assert found["simulation-fit"][0] > 100 * (1 - 1.15 * drift.std() / (y + drift).std())


def test_noise_that_changes_in_the_last_rows_widens_the_error():
    u, y = plant(3)
    calm = check(u, y)["gain-errors"][0][0]
    late = check(u, y + lag(1.0 * (ROWS > 1900), 0.3, 50), tolerance=0.05)
    assert late["gain-errors"][0][0] > 2 * calm


def test_failed_readings_are_left_out():
    u, y = plant(4)
    bad = (ROWS % 97 == 3) | (abs(ROWS - 900) < 20)
    for columns in ((np.where(bad, -9999, u), y), (u, np.where(bad, -127, y)),
                    (np.where(bad, 0, u), np.where(bad, 0, y)),
                    (np.select([ROWS < 9, bad], [-9999, 9999], u), y)):
        assert check(*columns, says="failed reading")["simulation-fit"][0] > 95


def test_a_pulse_is_no_failed_reading():
    pulses = ([700], 1), ([700, 701, 702], 30), (ROWS[99::200], 1)
    for seed, (rows, dead_time) in enumerate(pulses):
        random = np.random.default_rng(seed)
        u = 0.01 * random.normal(size=len(ROWS))
        u[rows] = 5
        found = check(u, lag(u, 2, 20, dead_time) + 0.003 * random.normal(size=len(ROWS)))
        assert found["gain-errors"][0][0] < 0.01


def test_a_random_walk_as_large_as_the_response_gives_no_false_gain():
    for seed in (1, 3, 13, 21):
        random = np.random.default_rng(seed)
        u = np.repeat(random.choice([0, 1], 30), 100)
        walk = np.cumsum(random.normal(size=3000))
        y = lag(u, 2, 49.5) + walk / walk.std() + 0.05 * random.normal(size=3000)
        write_log("log.csv", "u,y", u, y)
        found = report("fit", "log.csv", "--input", "u", "--output", "y")
        gain, error = found["gain"][0][0], found["gain-errors"][0][0]
        assert found["gain-determined"] == [False] or abs(gain - 2) < 2 * error, (seed, gain, error)


def test_a_sensor_that_is_slower_than_the_logger():
    u, y = plant(5)
    check(u, y[ROWS - ROWS % 7], tolerance=0.02, says="less often")


def test_a_log_that_is_written_on_change():
    u, y = plant(6, hold=130, noise=0.002)
    y = np.round(y / 0.05) * 0.05
    changes = np.r_[True, (np.diff(u) != 0) | (np.diff(y) != 0)]
    assert check(u, y, changes, tolerance=0.02, says="only where")["dead-time"] == [5]


def test_lost_rows_do_not_move_the_steps():
    u, y = plant(7, hold=10, noise=0.01)
    found = check(u, y, np.random.default_rng(0).random(len(ROWS)) > 0.2, tolerance=0.003)
    assert found["order"] == 1 and abs(found["dead-time"][0] - 5) <= 1


def test_a_step_test_whose_input_is_measured():
    for before in (1, 4):
        noise = np.random.default_rng(before).normal(size=(2, 200))
        u = 1.0 * (ROWS[:200] >= before)
        check(30 + u + 0.002 * noise[0], lag(u, 2, 20, 5) + 0.01 * noise[1], ROWS[:200], 0.03,
              "step test")


def test_a_quiet_sensors_steps_add_no_poles():
    u = 1.0 * (ROWS[:200] >= 5)
    for step in (0.04, 0.07, 0.11):
        y = np.round(lag(u, 2, 20, 5) / step) * step
        write_log("log.csv", "u,y", u, y)
        found = report(*FIT)
        assert found["order"] == 1
        assert_allclose([found["gain"][0][0], found["time-constants"][0][0]], [2, 20], rtol=0.05)


def check_no_gain(cause):
    assert report(*FIT)["gain-determined"] == [False]
    assert cause in sysident(*FIT).stderr


def test_one_sine_wave_gives_no_gain():
    u = np.sin(ROWS / 15)
    noise = 0.02 * np.random.default_rng(8).normal(size=len(ROWS))
    write_log("log.csv", "u,y", u, lag(u, 2, 20, 5) + noise)
    check_no_gain("one sine wave")


def test_a_controller_is_not_taken_for_the_plant():
    disturbance = lag(np.random.default_rng(9).normal(size=len(ROWS)), 10, 50)
    u, y, state, integral = np.zeros(len(ROWS)), np.zeros(len(ROWS)), 0, 0
    for t in ROWS:
        state += 0.05 * (2 * u[t - 5] - state)
        y[t] = state + disturbance[t]
        integral += y[t] / 20
        u[t] = -0.7 * (y[t] + integral)
    write_log("log.csv", "u,y", u, y, fmt="%.3f")
    check_no_gain("set point")
    assert report(*FIT)["closed-loop"]


harness.main(globals())
