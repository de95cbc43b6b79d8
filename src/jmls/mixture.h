/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The probability model of the likelihood rule: a Markov mixture of linear regressions.
 *
 * Two independent Markov chains run side by side: one picks the mode k, the other says whether the
 * frame is an outlier. So the mode is remembered across an outlier, and outliers may come in
 * bursts. The error e = y - H_k x then has a Student density with nu degrees of freedom:
 *
 *   inlier:   e ~ t(0, diag variance_k)          outlier:  e ~ t(0, diag outlier_variance)
 *
 * A state is a mode as an inlier, 0 ... count - 1, or as an outlier, count ... 2 count - 1.
 *
 * Each density is proportional to cost^-p, where
 *
 *   cost = (1 + r / nu) normaliser        r = sum e^2 / variance, the squared Mahalanobis distance
 *   p = (nu + targets) / 2                normaliser = (product of the variances)^(1 / 2p)
 *
 * nu is chosen to make p whole, so that a frame needs neither exp() nor log(). */
#pragma once

#include "kernels/simd.h"
#include "sysident-ident.h"
#include "util/archive.h"
#include "util/arena.h"

/* nu, or one more. Tails this heavy forgive real noise and cost Gaussian noise 2% in variance. */
#define SI_FREEDOM 12
#define SI_NO_INDEX (-1)
/* A mode needs this many frames beyond its rank to have a variance at all. */
#define SI_SPARE_FRAMES 2
/* A mode is young while the sample holds this share of its frames, and so nearly all the evidence.
 */
#define SI_YOUNG_SHARE 0.8
/* Leaves room to multiply a variance by a distance. */
#define SI_LARGEST_VARIANCE 1e150
/* A frame's misfit is r over the number of targets, up to this, which is also an outlier's. */
#define SI_WORST_MISFIT 9.0

/* One mode. "The sample" is the frames that it is being fitted to. */
typedef struct {
  int index;              /* as users know it; SI_NO_INDEX for a new mode */
  bool free_coefficients; /* EM may change them; otherwise the mode is fixed */
  bool free_variance;     /* the sample shows enough of it to estimate that */
  unsigned rank;          /* directions of x that its frames excite */
  double frames;          /* that it explains in the sample */
  double total_frames;    /* frames that it has been given in all */
  double *coefficients;   /* [target][regressor] */
  double *variance;       /* [target] */
} si_component;

static inline bool si_mode_is_fitted(const si_component *mode) {
  return mode->frames >= mode->rank + SI_SPARE_FRAMES;
}

static inline bool si_mode_is_young(const si_component *mode) {
  return mode->frames >= SI_YOUNG_SHARE * mode->total_frames;
}

typedef struct {
  unsigned regressors, targets;
  unsigned capacity, count; /* of modes */
  si_component modes[SYSIDENT_MAX_MODES];
  double transition[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* [from][to] */
  double correlation_time;  /* frames that are worth one independent frame */
  double outlier_onset;     /* chance of an outlier after an inlier */
  double outlier_persist;   /* and after an outlier */
  double *outlier_variance; /* [target] */
} si_mixture;

/* The three sizes must be set. */
void si_mixture_place(si_mixture *mixture, si_arena *arena);
void si_mixture_copy(si_mixture *to, const si_mixture *from);
void si_mixture_copy_mode(const si_mixture *sizes, si_component *to, const si_component *from);

/* A load fails without a mode, or with one that has no index if they must be `indexed`. */
void si_mixture_archive(si_mixture *mixture, bool indexed, si_archive *archive);

/* Appends a free mode that is entered with probability `enter` and kept with `stay`. */
si_component *si_mixture_add(si_mixture *mixture, double enter, double stay);
void si_mixture_remove(si_mixture *mixture, unsigned mode);

/* Removes a mode, and gives its transitions to another. */
void si_mixture_merge(si_mixture *mixture, unsigned kept, unsigned merged);

/* The mean of the modes' variances, by their frames. */
double si_mixture_pooled_variance(const si_mixture *mixture, unsigned target);

/* Scales each row of transitions to a sum of 1. */
void si_mixture_normalise(si_mixture *mixture);

/* One bit for each index that a mode holds. */
uint32_t si_mixture_indices(const si_mixture *mixture, bool only_free);

double si_mixture_normaliser(const si_mixture *mixture, const double *variance);

/* belief[state], before any frame. */
void si_mixture_start(const si_mixture *mixture, double *belief);

static inline const double *si_mixture_variance(const si_mixture *mixture, size_t state) {
  return state < mixture->count ? mixture->modes[state].variance : mixture->outlier_variance;
}

static inline unsigned si_mixture_power(const si_mixture *mixture) {
  return (mixture->targets + SI_FREEDOM + 1) / 2;
}

static inline double si_mixture_freedom(const si_mixture *mixture) {
  return 2.0 * si_mixture_power(mixture) - mixture->targets;
}

/* Raises a double, or a vector of them, to a whole power above 0. */
#define SI_RAISE(value, power)                                                                     \
  do {                                                                                             \
    const __typeof__(value) base = (value);                                                        \
    for (unsigned bit = (1U << (31 - __builtin_clz(power))) >> 1; bit; bit >>= 1)                  \
      (value) = (power)&bit ? (value) * (value)*base : (value) * (value);                          \
  } while (0)

/* One step of the forward filter over beliefs [state], which may be the same array. The likelihoods
 * of the states lie `stride` apart. Returns 1 over the frame's likelihood. */
SI_INLINE double si_mixture_filter(const si_mixture *mixture, size_t count,
                                   const double *likelihood, size_t stride, const double *before,
                                   double *after) {
  const double onset = mixture->outlier_onset, persist = mixture->outlier_persist;
  double inlier[SYSIDENT_MAX_MODES], outlier[SYSIDENT_MAX_MODES], total = 0;
  for (size_t to = 0; to < count; to++) {
    double clean = 0, gross = 0;
    for (size_t from = 0; from < count; from++) {
      clean += before[from] * mixture->transition[from][to];
      gross += before[count + from] * mixture->transition[from][to];
    }
    inlier[to] = (clean * (1 - onset) + gross * (1 - persist)) * likelihood[to * stride];
    outlier[to] = (clean * onset + gross * persist) * likelihood[(count + to) * stride];
    total += inlier[to] + outlier[to];
  }
  const double scale = 1 / total;
  for (size_t k = 0; k < count; k++) {
    after[k] = inlier[k] * scale;
    after[count + k] = outlier[k] * scale;
  }
  return scale;
}

/* The likeliest state, from probabilities that lie `stride` apart: an outlier's only if outliers
 * hold most of the weight. */
SI_INLINE size_t si_likeliest_state(const double *probability, size_t stride, size_t count) {
  double outlier = 0;
  for (size_t k = 0; k < count; k++)
    outlier += probability[(count + k) * stride];
  const size_t first = outlier > 0.5 ? count : 0;
  size_t best = first;
  for (size_t state = first + 1; state < first + count; state++)
    best = probability[state * stride] > probability[best * stride] ? state : best;
  return best;
}
