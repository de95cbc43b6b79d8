/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "rls/error-bars.h"

#include <string.h>

/* With these, about a dozen batches count.
 */
#define BATCHES_PER_MEMORY 5.0
#define FADING 0.85
#define SHORTEST_BATCH 16.0
/* Ending a batch costs about one frame's update, and an O(n) pass over memory. */
#define BATCH_PER_TERM 2.0
/* A white residual keeps the textbook variance, unless the moves are this many deviations larger.
 */
#define CLEAR_EXCESS 3.0
/* Coloured noise spares a term by no more than this. */
#define LEAST_RATIO 0.01
/* Under eta, V averages over this many epochs at least. It is never below this share of the
 * textbook variance, which alone knows of directions that the input leaves open. */
#define LEAST_EPOCHS 4.0
#define LEAST_TEXTBOOK_SHARE 0.5
/* The first fit is worse than the textbook says by about this times ln(1 + deviation / eta).
 * Measured. */
#define FIRST_ERROR 0.5
/* Outliers, beyond four deviations, do not pull an error back. */
#define INLIER_LIMIT 16.0

void si_error_bars_place(si_error_bars *bars, const si_shape *shape, si_arena *arena) {
  const size_t m = shape->targets, n = shape->terms;
  *bars = (si_error_bars){.shape = shape};
  bars->coefficients = si_arena_take(arena, m * n, sizeof(double));
  bars->diagonal = si_arena_take(arena, n, sizeof(double));
  bars->factors = si_arena_take(arena, m, sizeof(double));
  bars->moves = si_arena_take(arena, m * n, sizeof(double));
  bars->products = si_arena_take(arena, m * n, sizeof(double));
  bars->latest = si_arena_take(arena, m * n, sizeof(double));
  bars->expected = si_arena_take(arena, n, sizeof(double));
  bars->expected_squares = si_arena_take(arena, n, sizeof(double));
  bars->variances = si_arena_take(arena, m * n, sizeof(double));
  bars->scratch = si_arena_take(arena, 3 * (size_t)shape->padded, sizeof(double));
}

void si_error_bars_reset(si_error_bars *bars) {
  const size_t m = bars->shape->targets, n = bars->shape->terms;
  memset(bars->moves, 0, m * n * sizeof(double));
  memset(bars->products, 0, m * n * sizeof(double));
  memset(bars->latest, 0, m * n * sizeof(double));
  memset(bars->expected, 0, n * sizeof(double));
  memset(bars->expected_squares, 0, n * sizeof(double));
  bars->follows_eta = false;
  bars->weight = bars->frames = 0;
}

void si_error_bars_archive(si_error_bars *bars, si_archive *archive) {
  const size_t m = bars->shape->targets, n = bars->shape->terms;
  si_archive_reals(archive, bars->coefficients, m * n);
  si_archive_reals(archive, bars->diagonal, n);
  si_archive_reals(archive, bars->factors, m);
  si_archive_real(archive, &bars->weight);
  si_archive_real(archive, &bars->frames);
  si_archive_reals(archive, bars->moves, m * n);
  si_archive_reals(archive, bars->products, m * n);
  si_archive_reals(archive, bars->latest, m * n);
  si_archive_reals(archive, bars->expected, n);
  si_archive_reals(archive, bars->expected_squares, n);
  si_archive_flag(archive, &bars->follows_eta);
  si_archive_reals(archive, bars->variances, bars->follows_eta ? m * n : 0);
}

bool si_error_bars_count(si_error_bars *bars, unsigned frames, double span) {
  bars->frames += frames;
  return bars->frames >=
         si_greater(span / BATCHES_PER_MEMORY,
                    si_greater(SHORTEST_BATCH, BATCH_PER_TERM * si_unknowns(bars->shape)));
}

/* The share r of a term's variance that the batch has left; 1 if it says nothing of the term. A
 * batch counts by r (1 - r), so the one that first meets a diffuse prior counts for nothing. */
static double share_left(const si_error_bars *bars, const double *diagonal, size_t term) {
  return bars->weight > 0 && bars->diagonal[term] > 0
             ? si_lesser(diagonal[term] / bars->diagonal[term], 1)
             : 1;
}

/* `growth` is the factor's over the batch, and `left` the share r for all terms together. */
static void add_moves(si_error_bars *bars, size_t o, const double *h, const double *diagonal,
                      double growth, double left) {
  const size_t n = bars->shape->terms;
  const double unit = bars->factors[o] * si_greater((growth * left + 1 - 2 * left) / (1 - left), 1);
  for (size_t j = 0; j < n; j++) {
    const double share = share_left(bars, diagonal, j), move = h[j] - bars->coefficients[o * n + j];
    if (share < 1) {
      const double standard = si_finite_or_zero(move * sqrt(share / (unit * bars->diagonal[j])));
      bars->moves[o * n + j] = FADING * bars->moves[o * n + j] + standard * standard;
      bars->products[o * n + j] =
          FADING * bars->products[o * n + j] + standard * bars->latest[o * n + j];
      bars->latest[o * n + j] = standard;
    }
    bars->coefficients[o * n + j] = h[j];
  }
}

void si_error_bars_end_batch(si_error_bars *bars, si_covariance *p, const double *coefficients,
                             const si_noise *noise, const si_params *params) {
  const si_shape *shape = bars->shape;
  double *diagonal = bars->scratch, *column = diagonal + shape->padded, *h = column + shape->padded;
  si_covariance_export_diagonal(p, diagonal, column);
  for (unsigned o = 0; o < shape->targets; o++) {
    const si_noise_estimate estimate = si_noise_estimate_of(noise, params, NULL, o);
    const double factor = estimate.factor / estimate.inflation; /* moves know nothing of that */
    si_export_coefficients(shape, coefficients + (size_t)o * shape->padded, o, h);
    add_moves(bars, o, h, diagonal, factor / bars->factors[o], bars->weight / noise->weight);
    bars->factors[o] = factor;
  }
  for (size_t j = 0; j < shape->terms; j++) {
    const double share = share_left(bars, diagonal, j), expected = share * (1 - share);
    if (share < 1) {
      bars->expected[j] = FADING * bars->expected[j] + expected;
      bars->expected_squares[j] = FADING * FADING * bars->expected_squares[j] + expected * expected;
    }
    bars->diagonal[j] = diagonal[j];
  }
  bars->weight = si_noise_known(noise) ? noise->weight : 0;
  bars->frames = 0;
}

/* Student's t over the normal deviate, at 97.5%: within 3% from two degrees of freedom up. */
static double widening(double freedom) {
  return 1 + (1.2 + 2.4 / freedom) / freedom;
}

static double inflation(const si_error_bars *bars, size_t target, size_t term, bool white) {
  if (!(bars->expected_squares[term] > 0))
    return 1;
  const double freedom = bars->expected[term] * bars->expected[term] / bars->expected_squares[term];
  const size_t at = target * bars->shape->terms + term;
  double ratio = bars->moves[at] / bars->expected[term];
  if (white && ratio < 1 + CLEAR_EXCESS * sqrt(2 / freedom))
    return 1;
  /* Noise that is not short beside a batch makes neighbouring moves alike. */
  ratio += 2 * si_greater(bars->products[at], 0) / bars->expected[term];
  return si_greater(ratio, LEAST_RATIO) * widening(freedom) * widening(freedom);
}

/* 2 (1 - r) */
static double renewed_share(const si_target_noise *target, const double *errors,
                            const si_innovations *innovations, double terms) {
  const double variance = target->inlier_sum / target->inliers;
  double corrected = 0;
  for (size_t k = 0; k < innovations->count; k++) {
    const double share =
        innovations->leverage[k] / (innovations->leverage[k] + innovations->variance[k]);
    corrected +=
        errors[k] * errors[k] < INLIER_LIMIT * variance ? share * errors[k] * errors[k] : 0;
  }
  return si_finite_or_zero(-2 * expm1(-corrected / (variance * terms)));
}

static void begin_following(si_error_bars *bars, si_covariance *p, const si_noise *noise,
                            const si_params *params) {
  const si_shape *shape = bars->shape;
  double *diagonal = bars->scratch;
  si_covariance_export_diagonal(p, diagonal, diagonal + shape->padded);
  for (unsigned o = 0; o < shape->targets; o++) {
    const double factor = si_noise_estimate_of(noise, params, NULL, o).factor;
    for (size_t j = 0; j < shape->terms; j++)
      bars->variances[(size_t)o * shape->terms + j] =
          (FIRST_ERROR * log1p(sqrt(noise->targets[o].fast) / params->eta)) * factor * diagonal[j];
  }
}

void si_error_bars_follow_eta(si_error_bars *bars, si_covariance *p, const double *coefficients,
                              const si_noise *noise, const si_params *params,
                              const si_innovations *innovations) {
  const si_shape *shape = bars->shape;
  const size_t n = shape->terms;
  if (!si_noise_known(noise))
    return;
  if (!bars->follows_eta)
    begin_following(bars, p, noise, params);
  double *h = bars->scratch;
  for (size_t o = 0; o < shape->targets; o++) {
    const double renewed =
        renewed_share(&noise->targets[o], innovations->errors + o * SI_ERROR_STRIDE, innovations,
                      si_unknowns(shape));
    const double pace = si_lesser(1 / (LEAST_EPOCHS * renewed), 1);
    double *variances = bars->variances + o * n, *before = bars->coefficients + o * n;
    si_export_coefficients(shape, coefficients + o * shape->padded, o, h);
    for (size_t j = 0; bars->follows_eta && j < n; j++)
      variances[j] += pace * ((h[j] - before[j]) * (h[j] - before[j]) - renewed * variances[j]);
    memcpy(before, h, n * sizeof(double));
  }
  bars->follows_eta = true;
  si_error_bars_skip_batch(bars);
}

double si_error_bars_variance(const si_error_bars *bars, size_t target, size_t term,
                              double textbook, bool white) {
  if (bars->follows_eta)
    return si_greater(bars->variances[target * bars->shape->terms + term],
                      LEAST_TEXTBOOK_SHARE * textbook);
  return textbook * inflation(bars, target, term, white);
}
