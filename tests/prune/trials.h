/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Systems for the tests of `prune`, and the fits that it is held against. */
#pragma once

#include "signals.h"

/* `active` taps of like size at random lags, with unit energy. The caller frees it. */
double *sparse_response(size_t taps, size_t active, si_random *random);

/* A random response of unit energy that falls by `fall_db` along its length. The caller frees it.
 */
double *fading_response(size_t taps, double fall_db, si_random *random);

/* AR(1) input of unit power through the response, plus white noise of this deviation. */
stream coloured_stream(size_t length, const double *response, size_t taps, double pole,
                       double noise, si_random *random);

/* Default settings for one input and one output, with this lambda and `prune`. */
sysident_settings pruned_settings(unsigned taps, double lambda);

size_t count_nonzero(const double *values, size_t count);

/* Sums of squared coefficient errors. */
typedef struct {
  double pruned;
  double dense; /* the same settings without `prune` */
  double told;  /* the plain recursion on the true taps alone; 0 if none is zero */
} misfits;

/* Adds the three fits' errors at moments spread over the last quarter of the stream. */
void add_misfits(misfits *sums, sysident_settings settings, stream s, const double *response);

static inline double ratio_db(double a, double b) {
  return 10 * log10(a / b);
}
