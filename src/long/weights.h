/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives frames their weights, and corrects the gradient for them.
 *
 * With s the error power that is expected, p a cell's trimmed mean square error (robust/scale.h),
 * and g(v, limit) = (v / s) max(0, 1 - limit / v)^2,
 *
 *   1 / weight = 1 + g(p, 3 s) + g(e^2, 25 max(p, s)).
 *
 * So a noisy stretch, or one wild sample, is weighed by its inverse power, as in the exact engine,
 * and steady noise keeps all of its weight. Frequent impulses would raise s until they passed, so
 * in a cell that has one the last s is at most 4 p.
 *
 * Weights cannot enter R, which would lose its structure.
 * Instead a frame's target is moved towards the prediction. Judging it again as the model improves
 * is a step of expectation-maximisation, whose fixed point is weighted least squares. */
#pragma once

#include "long/fit.h"

/* Adds the tasks that find the window's spectra for the frames before `to`. */
void si_add_window(si_workspace *work, uint64_t to);

/* Adds the tasks that leave, at the end of `out`, what taps[input][n] predict for those frames. */
void si_add_prediction(si_workspace *work, double *out, const double *taps);

/* A step: judges the frames of work->judgement for a target of the fit in hand. It needs their
 * window, and leaves at the end of `line` the change of their weighted errors. */
si_step si_judge;
