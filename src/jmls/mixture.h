/* The probability model of the likelihood rule.
 *
 * Two independent Markov chains run side by side: one picks the mode k, the other says whether the
 * frame is an outlier. So the mode is remembered across an outlier, and outliers may come in
 * bursts. The targets then follow a Student density with nu degrees of freedom:
 *
 *   inlier:   y ~ t(H_k x, diag variance_k)        outlier:  y ~ t(centre, diag spread)
 *
 * With r = sum e^2 / variance, each density is cost^-p for cost = (1 + r / nu) gauge,
 * gauge = (product of the variances)^(1 / 2p) and p = (nu + targets) / 2. nu is chosen to make p
 * whole, so that a frame needs neither exp() nor log(). */
#pragma once

#include "arena.h"
#include "kernels/simd.h"
#include "sysident-ident.h"

/* nu, or one more. Tails this heavy forgive real noise and cost Gaussian noise 2% in variance. */
#define SI_FREEDOM 12
#define SI_NO_INDEX (-1)

typedef struct {
  int index;            /* as users know it; SI_NO_INDEX for a newborn */
  bool open;            /* a fit may change or drop it; otherwise it is taken as known */
  unsigned rank;        /* directions of x that its frames excite */
  double frames;        /* that it explains in the sample */
  double *coefficients; /* [target][regressor] */
  double *variance;     /* [target] */
} si_component;

typedef struct {
  unsigned regressors, targets;
  unsigned capacity, count; /* of modes */
  si_component modes[SYSIDENT_MAX_MODES];
  double transition[SYSIDENT_MAX_MODES][SYSIDENT_MAX_MODES]; /* [from][to] */
  double outlier_onset;    /* chance of an outlier after an inlier */
  double outlier_persist;  /* and after an outlier */
  double *centre, *spread; /* [target], of outliers */
} si_mixture;

/* The joint probability of each mode and of the frame's being an inlier or an outlier. */
typedef struct {
  double *inlier, *outlier; /* [mode] */
} si_belief;

/* The three sizes must be set. */
void si_mixture_place(si_mixture *mixture, si_arena *arena);
void si_mixture_copy(si_mixture *to, const si_mixture *from);

/* Appends an open mode that is entered with probability `enter` and kept with `stay`. */
si_component *si_mixture_add(si_mixture *mixture, double enter, double stay);
void si_mixture_remove(si_mixture *mixture, unsigned mode);

/* Scales each row of transitions to a sum of 1. */
void si_mixture_normalise(si_mixture *mixture);

/* One bit for each index that a mode holds. */
uint32_t si_mixture_indices(const si_mixture *mixture, bool only_open);

double si_mixture_gauge(const si_mixture *mixture, const double *variance);

/* The belief before any frame. */
void si_mixture_start(const si_mixture *mixture, si_belief belief);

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

/* One step of the forward filter; `after` must not be `before`. likelihood[k * stride] is that of
 * mode k, and the outliers' follows the last. Returns the frame's likelihood. */
SI_INLINE double si_mixture_filter(const si_mixture *mixture, unsigned count,
                                   const double *likelihood, size_t stride, si_belief before,
                                   si_belief after) {
  const double onset = mixture->outlier_onset, persist = mixture->outlier_persist;
  double inlier[SYSIDENT_MAX_MODES], outlier[SYSIDENT_MAX_MODES], total = 0;
  for (unsigned to = 0; to < count; to++) {
    double clean = 0, gross = 0;
    for (unsigned from = 0; from < count; from++) {
      clean += before.inlier[from] * mixture->transition[from][to];
      gross += before.outlier[from] * mixture->transition[from][to];
    }
    inlier[to] = (clean * (1 - onset) + gross * (1 - persist)) * likelihood[to * stride];
    outlier[to] = (clean * onset + gross * persist) * likelihood[count * stride];
    total += inlier[to] + outlier[to];
  }
  const double scale = 1 / total;
  for (unsigned k = 0; k < count; k++) {
    after.inlier[k] = inlier[k] * scale;
    after.outlier[k] = outlier[k] * scale;
  }
  return total;
}
