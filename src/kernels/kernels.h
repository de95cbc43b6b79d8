/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The arithmetic of the estimator, as one table of functions for each instruction set. */
#pragma once

#include "kernels/tiles.h"
#include "util/isa.h"

#include <math.h>

/* One update may shrink P by no more than this along its regressor. A larger step would leave
 * fewer than six digits, and the next few could make P indefinite. */
#define SI_LEAST_SHRINKAGE 1e-10

/* The largest leverage, over its variance, of a frame that is learnt in a tile. */
#define SI_LARGEST_BLOCK_STEP 1e9

/* What S-RLS leaves of a discarded term. */
#define SI_DISCARD_FLOOR 0x1p-5

/* A frame is surprising if it has this many times the usual measurement variance. */
#define SI_SURPRISING 2.0

/* 1 / weight for a frame with errors e and leverage q: max(base, sum of gains[o] e[o]^2 - q),
 * or with eta above 0, |e| + eta. */
typedef struct {
  double eta;
  double base;
  const double *gains;     /* [m]; NULL for none */
  const double *variances; /* if not NULL, 1 / weight is given: [the frame's place in the epoch] */
} si_weights;

/* The innovations of an epoch, one entry for each frame. P is stored
 * multiplied by `decay`, the product of all forgetting so far; `variance` and `leverage` share its
 * unit.
 */
typedef struct {
  unsigned count;
  double *errors; /* [m][SI_ERROR_STRIDE]: a priori */
  double *decay;
  double *variance; /* of the measurement: decay / weight; infinite if it was not learnt from */
  double *leverage; /* x'Px */
  double *slopes;   /* [m][SI_ERROR_STRIDE]: x'psi, if the sensitivity is tracked */
} si_innovations;

enum {
  SI_ERROR_STRIDE = SI_BLOCK + SI_TILE,
  SI_FEW_VALUES = 2 * SI_TILE,
  SI_NOISE_LAGS = SI_TILE, /* of the autocorrelation of the errors */
};

/* The least-squares recursion, as the block kernel sees it. */
typedef struct {
  const si_shape *shape;
  si_symmetric *p;
  double *coefficients; /* [m][padded] */
  double *sensitivity;  /* psi (robust/memory.h): [m][padded], or NULL */

  double lambda;
  double decay;
  si_weights weights;
  si_innovations *innovations;
  bool dry_run;     /* learn nothing, and only write the errors of one tile */
  bool pauses;      /* return after the first tile that sets this: */
  bool lost_weight; /* some frame may have had a surprising variance */
} si_recursion;

/* What one target's innovations are measured against. */
typedef struct {
  double usual;    /* 1 / weight for an ordinary error; a frame's own if that is less */
  double variance; /* of the noise, as it now is */
  double outlier;  /* z from here up is an outlier */
  double diffuse;  /* a frame whose leverage is above this many variances meets a diffuse prior */
  double clip;     /* the square of the largest standardised error */
} si_limits;

/* Sums over an epoch, for one target. z = e^2 / (1 + leverage / usual) is the noise's share of a
 * squared error, and v a frame's measurement variance. */
typedef struct {
  double count;         /* frames that say something about the noise */
  double inliers;       /* those that are no outliers */
  double inlier_sum;    /* of their z */
  double response;      /* of their z / v */
  double weight;        /* of 1 / v */
  double residual;      /* of e^2 / (v + leverage): the growth of the weighted sum of squares */
  double score_squares; /* of the same over v: the middle of the sandwich variance */
  double step;    /* of leverage / (v + leverage), the share of each error that is corrected */
  double diffuse; /* frames that met a diffuse prior */
} si_innovation_sums;

/* The same epoch, frame by frame: [SI_ERROR_STRIDE] each. */
typedef struct {
  double *squares; /* z; 0 for a frame that says nothing about the noise */

  double *errors; /* over their deviation, and clipped */
  double *slopes; /* scaled likewise; NULL if they are not wanted */
} si_standardised;

/* Of a linear regression of errors on slopes, after both have been whitened. */
typedef struct {
  double score, information;
} si_score;

/* Of one target's errors and values in a block. */
typedef struct {
  double error_energy, energy; /* the values' with their origin added */
  double error_peak, peak;     /* the largest squares */
} si_levels;

struct si_kernels {
  /* out[i] = (A - V V') vectors[i]. Returns vectors[0]' out[0]. */
  double (*multiply)(const si_symmetric *a, const double *vectors, unsigned count, double *out);
  /* out -= one column of V V' */
  void (*subtract_waiting)(const si_symmetric *a, size_t column, double *out);
  /* V = [V, scale v] */
  void (*append)(si_symmetric *a, const double *v, double scale);
  /* A -= weight v v', for a real matrix */
  void (*downdate)(si_symmetric *a, const double *v, double weight);
  /* A -= V V'; V = [] */
  void (*flush)(si_symmetric *a);
  /* Writes A X, without V's share, to the free columns of the panel. They must be enough. */
  void (*multiply_block)(si_symmetric *a, const si_shape *shape, si_block block);
  /* Learns from whole tiles of frames exactly as one by one, and records them. Returns the number
   * of leading block-safe frames. Of the tile in which they end, it writes only the errors. */
  unsigned (*learn_block)(si_recursion *recursion, si_block block);
  /* errors[o][k] = y[o][k] - coefficients[o] x[k]; rows lie SI_ERROR_STRIDE apart */
  void (*block_errors)(const si_shape *shape, const double *coefficients, si_block block,
                       double *errors);
  /* to[k] = from[k stride] - origin. Returns whether all were smaller than the limit. */
  bool (*copy_channel)(double *to, const double *from, size_t stride, unsigned count, double origin,
                       double limit);
  /* The same for SI_TILE neighbouring channels, into lines that lie `apart`. */
  bool (*copy_channels)(double *to, size_t apart, const double *from, size_t stride, unsigned count,
                        const double *origins, double limit);
  /* x[padded], y[m] = one frame of a block */
  void (*gather)(const si_shape *shape, const double *frame, double *x, double *y);
  /* errors[o] = y[o] - coefficients[o] x */
  void (*row_errors)(const si_shape *shape, const double *coefficients, const double *x,
                     const double *y, double *errors);
  /* coefficients[o] += scale steps[o] v, and if complex, the same for J steps and J v */
  void (*add_outer)(const si_shape *shape, double *coefficients, const double *steps, double scale,
                    const double *v);
  /* out[padded] = F x, for coefficients[m][padded] (sparse/sparsity.h) */
  void (*discard)(const si_shape *shape, const double *coefficients, double epsilon,
                  const double *x, double *out);
  /* out[m][padded] = g, likewise */
  void (*penalty_gradient)(const si_shape *shape, const double *coefficients, double beta,
                           double *out);
  /* out = a x + b y, over whole tiles */
  void (*combine)(double *out, double a, const double *x, double b, const double *y,
                  unsigned padded);
  /* a'b, likewise */
  double (*dot)(const double *a, const double *b, unsigned padded);
  /* The sum of squares. These two read on to a whole tile. */
  double (*energy)(const double *values, unsigned count);
  si_levels (*levels)(const double *errors, const double *values, unsigned count, double origin);
  /* squares[signal][(phase + k) % SI_TILE] += the square of each run's first lag, then of each
   * target. Reads `phase` frames back. */
  void (*add_squares)(const si_shape *shape, si_block block, unsigned phase, double *squares);
  /* Whether no term has a square above limits[its run]; and with `dropouts`, whether each frame has
   * a target that neither repeats its value nor is the user's 0. */
  bool (*are_ordinary)(const si_shape *shape, si_block tiles, const double *limits, bool dropouts);
  /* The least of `least` and the squares of the differences from each value to the one before,
   * zeros left out. */
  double (*least_step)(const double *values, unsigned count, double least);
  si_innovation_sums (*sum_innovations)(const si_innovations *innovations, unsigned target,
                                        const si_limits *limits, const si_standardised *out);
  /* sums[lag - 1] += values[k] values[k - lag], for SI_NOISE_LAGS lags. Returns the sum for lag 0.
   */
  double (*autocorrelate)(const double *values, unsigned count, double *sums);
  /* Whitens by v[k] - the sum of predictor[lag - 1] v[k - lag]. */
  si_score (*score)(const si_standardised *frames, unsigned count, const double *predictor);
  /* The sum of the values up to the limit. Writes how many they are. Reads on to a whole tile. */
  double (*sum_within)(const double *values, size_t count, double limit, size_t *kept);
  /* The value, above 0, with `rank` smaller ones before it, of up to SI_FEW_VALUES. Reads on
   * likewise. */
  double (*select)(const double *values, unsigned count, unsigned rank);
  /* The epoch's frames whose sum of gains[o] z[o] exceeds the limit. */
  unsigned (*count_beyond)(const si_innovations *innovations, const double *gains, unsigned targets,
                           double usual, double limit);
};

SI_DECLARE_KERNELS(si_kernels, si_kernels);

/* The sum of squares of all values that a run reads in these frames. */
static inline double si_run_energy(const si_kernels *kernels, const si_shape *shape, si_run run,
                                   si_block frames) {
  double energy = 0;
  for (unsigned oldest = run.first + run.count - si_parts(shape); oldest < run.first + run.count;
       oldest++)
    energy += kernels->energy(frames.base + shape->term_at[oldest],
                              frames.count + si_lags(shape, run) - 1);
  return energy;
}

/* Doubles that multiply_block needs: a block of terms, and nine sequences of a quarter of the
 * terms, with margins. */
static inline size_t si_product_scratch(unsigned padded) {
  return (SI_BLOCK + 5) * (size_t)padded;
}

/* A frame's measurement variance, decay / weight, is fixed + max(0, surprise - leverage). */
typedef struct {
  double fixed, surprise;
} si_variance_terms;

/* For the epoch's frame `index`. Its errors lie `stride` apart, and `first` is the first. */
static inline __attribute__((always_inline)) si_variance_terms
si_frame_variance_terms(const si_weights *weights, size_t index, double decay, double first,
                        const double *errors, size_t stride, unsigned targets) {
  if (weights->variances)
    return (si_variance_terms){decay * weights->variances[index], 0};
  if (weights->eta > 0) {
    double squared = first * first;
    for (size_t o = 1; o < targets; o++)
      squared += errors[o * stride] * errors[o * stride];
    return (si_variance_terms){
        decay * ((targets == 1 ? fabs(first) : sqrt(squared)) + weights->eta), 0};
  }
  si_variance_terms terms = {decay * weights->base, 0};
  if (weights->gains) {
    terms.surprise = decay * weights->gains[0] * first * first - terms.fixed;
    for (size_t o = 1; o < targets; o++)
      terms.surprise += decay * weights->gains[o] * (errors[o * stride] * errors[o * stride]);
  }
  return terms;
}

static inline double si_variance_of(si_variance_terms terms, double leverage) {
  return terms.fixed + (si_greater(terms.surprise, leverage) - leverage);
}

/* The measurement variance of a frame that is learnt on its own. */
static inline double si_frame_variance(const si_weights *weights, size_t index, double decay,
                                       const double *errors, unsigned targets, double leverage) {
  return si_variance_of(
      si_frame_variance_terms(weights, index, decay, errors[0], errors, 1, targets),
      si_greater(leverage, 0));
}

/* 1 / weight for the epoch's frame k. One that data selection left out counts as ordinary. */
static inline double si_frame_variance_as_learnt(const si_innovations *innovations, size_t k) {
  return innovations->variance[k] < INFINITY ? innovations->variance[k] / innovations->decay[k] : 1;
}

/* The denominator of the gain. */
static inline double si_pivot(double leverage, double variance) {
  return si_greater(leverage + variance, leverage * (1 + SI_LEAST_SHRINKAGE));
}

/* Whether the default weight rejects a frame that lies far from the others in x. The fault may be
 * the model's or the input's, which only the frame-by-frame form can tell. */
static inline bool si_frame_is_leverage_outlier(const si_weights *weights, double leverage,
                                                double variance, double decay) {
  const double usual = decay * weights->base;
  return weights->gains && leverage > usual && variance > SI_SURPRISING * usual;
}

/* Whether a frame can be learnt in a tile. One that is a leverage outlier, shrinks P by more than
 * nine digits, or finds it broken, is left to the frame-by-frame form. False for NaN too. */
static inline bool si_frame_is_block_safe(const si_weights *weights, double leverage,
                                          double variance, double decay) {
  return leverage >= 0 && leverage <= SI_LARGEST_BLOCK_STEP * variance &&
         !si_frame_is_leverage_outlier(weights, leverage, variance, decay);
}

/* x'Px cannot be negative by more than rounding unless P is broken. False for NaN too. */
static inline bool si_leverage_is_sound(double leverage, double variance) {
  const double rounding = 0.01;
  return leverage >= -rounding * variance && leverage < INFINITY;
}
