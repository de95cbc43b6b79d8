"""sysident_fit_regimes() beside statsmodels' MarkovRegression, both told the count.

    regimes.py LIBRARY [RUNS]

Labels are shares of the rows. "True" smooths with the true model on the log without its outliers.
Times are CPU times of the fit alone.
"""

import ctypes
import sys
import time
import warnings

import numpy as np
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

FIRST_SEED = 20000  # no constant was tuned on these
STAY = 0.98
# For each mode: the coefficients of u[t], y[t-1] and 1, and the deviation of the noise.
PLANTS = {
    "a shift of 1 deviation": ([[0, 0, 0], [0, 0, 1]], [1, 1]),
    "deviations of 1 and 2": ([[0, 0, 0], [0, 0, 0]], [1, 2]),
    "hybrid ARX": ([[1, 0.8, 0], [0.6, 0.5, 0.2]], [0.5, 0.5]),
}

library = ctypes.CDLL(sys.argv[1])


def simulate(plant, rows, random):
    coefficients, deviations = map(np.array, plant)
    modes = (np.cumsum(random.random(rows) > STAY) + random.integers(2)) % 2
    u, own = random.standard_normal(rows), coefficients[modes]
    y = own[:, 0] * u + own[:, 2] + deviations[modes] * random.standard_normal(rows)
    for t in range(1, rows if own[:, 1].any() else 0):
        y[t] += own[t, 1] * y[t - 1]
    return u, y, modes


def ours(u, y, arx):
    frames, second = np.column_stack([u, y]), np.empty(len(y))
    start = time.process_time()
    assert library.fit_two_modes(ctypes.c_void_p(frames.ctypes.data), ctypes.c_size_t(len(y)), arx,
                                 ctypes.c_void_p(second.ctypes.data)) == 0
    return second[1:], time.process_time() - start


def peer_model(u, y, arx, separate):
    inputs = np.column_stack([u[1:], y[:-1]]) if arx else None
    return MarkovRegression(y[1:], 2, exog=inputs, switching_variance=separate)


def peer(u, y, arx, separate):
    start = time.process_time()
    try:
        second = peer_model(u, y, arx, separate).fit().smoothed_marginal_probabilities[:, 1]
    except (np.linalg.LinAlgError, RuntimeError):
        second = np.zeros(len(y) - 1)
    return second, time.process_time() - start


def truth(u, y, arx, plant):
    coefficients, deviations = map(np.array, plant)
    terms = coefficients.T[[2, 0, 1] if arx else [2]]
    parameters = [STAY, 1 - STAY, *terms.ravel(), *deviations**2]
    return peer_model(u, y, arx, True).smooth(parameters).smoothed_marginal_probabilities[:, 1]


def agreement(second, modes):
    share = np.mean((second > 0.5) == modes[1:])
    return 100 * max(share, 1 - share)


def trial(plant, rows, outliers, seed):
    random = np.random.default_rng(seed)
    u, clean, modes = simulate(plant, rows, random)
    y = clean + (random.random(rows) < outliers) * 10 * clean.std() * random.standard_normal(rows)
    arx, separate = bool(plant[0][0][0]), plant[1][0] != plant[1][1]
    fits = ours(u, y, arx), peer(u, y, arx, separate)
    return [agreement(truth(u, clean, arx, plant), modes),
            *(agreement(second, modes) for second, _ in fits), *(1e3 * cpu for _, cpu in fits)]


def main():
    warnings.simplefilter("ignore")
    runs = int(sys.argv[2]) if len(sys.argv) > 2 else 20
    print(f"{'':24} {'rows':>7} outliers  true  here  peer  here ms  peer ms  ratio")
    for name, plant in PLANTS.items():
        for rows, outliers, count in ((2000, 0, runs), (2000, 0.05, runs), (50000, 0, 1)):
            means = np.mean([trial(plant, rows, outliers, FIRST_SEED + i) for i in range(count)], 0)
            print(f"{name:24} {rows:7} {outliers:8.0%}", *(f"{share:5.1f}" for share in means[:3]),
                  f"{means[3]:8.1f} {means[4]:8.0f} {means[4] / means[3]:6.0f}", flush=True)
        for rows in (250000, 1000000):
            u, y, modes = simulate(plant, rows, np.random.default_rng(FIRST_SEED))
            second, cpu = ours(u, y, bool(plant[0][0][0]))
            print(f"{name:24} {rows:7} {'':14} {agreement(second, modes):5.1f} {1e3 * cpu:14.1f}")


main()
