/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a run has gathered from its frames. */
#pragma once

#include "plant/form.h"

enum {
  SI_WATCHES = 4 /* short memories, against which the whole is tested for a change */
};

/* Frames. */
static inline double si_watch_memory(unsigned watch) {
  const double shortest = 64;
  return shortest * (1 << 3 * watch);
}

/* Of one output, over the frames that were scored. */
typedef struct {
  double frames;
  double cost;                                 /* the criterion's squared errors */
  double noise[SYSIDENT_NOISE_LAGS + 1];       /* the autocorrelation of v, from lag 0 */
  double innovations[SYSIDENT_NOISE_LAGS + 1]; /* and of e */
} si_tally;

/* How much is gathered. Each level includes those before it. */
typedef enum {
  SI_GATHER_NOTHING,
  SI_GATHER_NORMAL,       /* the normal equations and the cost */
  SI_GATHER_CORRELATIONS, /* and the meat */
  SI_GATHER_WATCHES,
} si_gathering;

typedef struct {
  double *gram;      /* see normal.h */
  double *meat;      /* for output error: the covariance of the gradient under coloured noise */
  double *watches;   /* [SI_WATCHES] more Gram matrices */
  si_tally *tallies; /* [output] */
  double watched[SI_WATCHES]; /* the errors in each */
  double fitted;              /* degrees of freedom that went to the states of earlier segments */
} si_sums;

static inline double *si_sums_watch(const si_form *form, const si_sums *sums, size_t watch) {
  return sums->watches + watch * form->stride * form->stride;
}

void si_sums_place(si_sums *sums, const si_form *form, si_arena *arena);
void si_sums_clear(const si_form *form, si_sums *sums, si_gathering level);
void si_sums_copy(const si_form *form, si_sums *to, const si_sums *from, si_gathering level);
void si_sums_archive(const si_form *form, si_sums *sums, si_archive *archive);

/* Keeps this share of all but the watches. */
void si_sums_forget(const si_form *form, si_sums *sums, double kept);

/* Adds the Gram matrix of `errors` errors in `frames` frames. */
void si_sums_add_watched(const si_form *form, si_sums *sums, const double *gram, unsigned frames,
                         double errors);

/* As in normal.h. */
void si_sums_shift(const si_form *form, si_sums *sums, const double *step, si_gathering level);
void si_sums_drop_state(const si_form *form, si_sums *sums, si_gathering level);

/* The errors that were scored, over all outputs. */
double si_sums_errors(const si_form *form, const si_sums *sums);

/* Tests one of a tally's autocorrelations. */
bool si_is_white(const double *correlation, double frames);
